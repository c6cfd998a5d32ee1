"""A table of another classifier's scores or probabilities, with one column per class."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from discrimen.bayes.calibration import Calibrator, fit_calibrator
from discrimen.bayes.posterior import log_posterior, posterior
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import look_like_probabilities, read_probabilities
from discrimen.data.arrays import Floats, Labels
from discrimen.data.cells import Cells
from discrimen.data.coded import encode
from discrimen.data.target import are_integers, as_integers, row_counters
from discrimen.errors import InputError, listing, warn
from discrimen.io.scoring.batch_scoring import PREDICTED, PROBABILITY_OF, BatchScoring
from discrimen.io.tables import Batch, Table


class ScoreTable:
    """The columns of `table` but for `others` and `target`, in the order of their sorted `classes`."""

    def __init__(self, table: Table, are_scores: bool, others: Collection[str], target: str | None) -> None:
        if target is not None:
            with suppress(InputError):  # Only held-out rows must have it.
                others = {*others, table.find(target)}
        self.classes, self._columns = _class_columns(table, others)
        self._are_scores, self._is_checked = are_scores, False
        self._calibrator: Calibrator | None = None
        self._priors: Floats | None = None  # to add to the scores, as logs

    def replace_priors(self, new: Floats, old: Floats | None) -> None:
        """`old` are those that the scores hold, if they hold any."""
        self._priors = new
        if old is not None:
            self._take_out(old)

    def calibrate(self, held_out: Table, target: str) -> tuple[Calibrator, int]:
        """Also gives the number of held-out rows."""
        logs, truth = BatchScoring(self.classes, self.read, self._logs).held_out(held_out, target)
        self._calibrator = fit_calibrator(logs, truth, self.classes)
        self._take_out(self._calibrator.priors)
        return self._calibrator, len(truth)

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
        if not self._are_scores and self._priors is None:
            return read_probabilities(cells.numbers)
        return posterior(self._scores(cells), self._priors)

    def _logs(self, cells: Cells) -> Floats:
        return log_posterior(self._scores(cells))

    def _scores(self, cells: Cells) -> Floats:
        if not self._are_scores:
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
        if look_like_probabilities(values):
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
