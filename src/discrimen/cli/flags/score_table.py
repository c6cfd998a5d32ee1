"""A table of another classifier's scores or probabilities, with one column per class."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from discrimen.bayes.calibration import Calibrator, fit_calibrator
from discrimen.bayes.posterior import log_posterior, posterior
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import read_probabilities
from discrimen.cli.display.messages import say
from discrimen.cli.display.results import PREDICTED, PROBABILITY_OF
from discrimen.cli.flags.batch_scoring import BatchScoring
from discrimen.cli.flags.files import Holds
from discrimen.cli.flags.lists import flag_priors
from discrimen.cli.flags.reading import Reading
from discrimen.data.arrays import Floats, Labels
from discrimen.data.cells import Cells
from discrimen.data.coded import encode
from discrimen.data.target import are_integers, as_integers, row_counters
from discrimen.errors import InputError, counted, listing, warn
from discrimen.io.tables import Batch, Table


class ScoreTable:
    """The columns of `table` but for `others` and `target`, in the order of their sorted `classes`."""

    def __init__(self, table: Table, holds: Holds, others: Collection[str], target: str | None) -> None:
        if target is not None:
            with suppress(InputError):  # Only held-out rows must have it.
                others = {*others, table.find(target)}
        self.classes, self._columns = _class_columns(table, others)
        self._holds, self._is_checked = holds, False
        self._calibrator: Calibrator | None = None
        self._priors: Floats | None = None  # to add to the scores, as logs

    def replace_priors(self, new: str | None, old: str | None, *, will_calibrate: bool) -> None:
        if old is not None and will_calibrate:
            raise InputError(
                "--calibrate replaces the training priors by the class shares of the held-out rows. "
                "Leave out --training-priors."
            )
        if new is None:
            if old is not None:
                raise InputError("--training-priors changes nothing alone. Give the new ones with --priors.")
            return
        self._priors = flag_priors(new, self.classes)
        if old is not None:
            self._take_out(flag_priors(old, self.classes, "--training-priors"))
        elif not will_calibrate:
            _question_adding_priors(self._holds)

    def calibrate(self, path: str, target: str, reading: Reading) -> None:
        logs, truth = BatchScoring(self.classes, self.read, self._logs).held_out(path, target, reading)
        self._calibrator = fit_calibrator(logs, truth, self.classes)
        self._take_out(self._calibrator.priors)
        say(f"Calibrated on {counted(len(truth), 'row')}: temperature {self._calibrator.temperature:.4g}.")

    @contextmanager
    def read(
        self,
        table: Table,
        *,
        labels: Sequence[str] = (),
        keep: Sequence[str] = (),
        amounts: Sequence[str] = (),
        doing: str,
    ) -> Iterator[Iterator[tuple[Batch, Cells]]]:
        unread = table.batches([*self._columns, *amounts], (), labels, keep, allow_infinite=True)
        with table.watch(unread, doing) as batches:
            yield ((batch, Cells(batch.numbers[:, : len(self._columns)])) for batch in batches)

    def posteriors(self, cells: Cells) -> Floats:
        if self._calibrator is not None:
            return posterior(self._calibrator._scores(self._scores(cells)), self._priors)
        if self._holds == Holds.PROBABILITIES and self._priors is None:
            return read_probabilities(cells.numbers)
        return posterior(self._scores(cells), self._priors)

    def _logs(self, cells: Cells) -> Floats:
        return log_posterior(self._scores(cells))

    def _scores(self, cells: Cells) -> Floats:
        if self._holds == Holds.PROBABILITIES:
            return log_of(read_probabilities(cells.numbers))
        if not self._is_checked:
            self._question_scores(cells.numbers)
            self._is_checked = True
        return cells.numbers

    def _take_out(self, held: Floats) -> None:
        """New priors replace those that the scores hold."""
        if not held.all():
            raise InputError("--training-priors holds a zero, which cannot be undone. Give positive ones.")
        if self._priors is not None:
            self._priors = self._priors / held / (self._priors / held).sum()

    def _question_scores(self, values: Floats) -> None:
        """Any numbers are valid scores, so the usual mistakes would otherwise pass in silence."""
        if (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=0.02):
            warn("These scores sum to 1 in each row. If they are probabilities, pass --from probabilities.")
        if counters := row_counters(self._columns, values):
            warn(f"Column {listing(counters)} counts the rows, yet is read as a class. Pass it to --keep.")


def _class_columns(table: Table, others: Collection[str]) -> tuple[Labels, list[str]]:
    columns = names = [name for name in table.columns if name not in others]
    ours = [name for name in columns if name.startswith(PROBABILITY_OF)]
    if PREDICTED in table.columns and ours:  # as predict writes it
        columns, names = ours, [name.removeprefix(PROBABILITY_OF) for name in ours]
    if texts := [name for name in columns if not table.is_numeric(name)]:
        raise InputError(
            f"{table.name}: column {listing(texts)} holds text, not a number for a class. "
            "Pass it to --keep or --ignore."
        )
    if len(columns) < 2:
        raise InputError(
            f"{table.name} needs a column for each of two or more classes, and has {len(columns)}. "
            "Beside a lone column of log odds put one of zeros; beside a lone probability p, put 1 − p."
        )
    labels = encode(np.array(names))
    classes, codes = as_integers(labels) if are_integers(labels) else labels
    return classes, [columns[at] for at in codes.argsort()]


def _question_adding_priors(holds: Holds) -> None:
    if holds == Holds.PROBABILITIES:
        raise InputError(
            "Probabilities already hold priors, so --priors would count them twice. Give the ones to "
            "replace, usually each class's share of the training rows, with --training-priors."
        )
    say("Priors are added as logs. If the scores already hold some, as logits do, pass --training-priors.")
