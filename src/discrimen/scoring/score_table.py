"""A table of another classifier's scores or probabilities: a column per class, or a single one for two."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from discrimen.bayes.calibration import Calibrator, calibrated_scores, fit_calibrator
from discrimen.bayes.posterior import add_priors, log_posterior, posterior
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import (
    PROBABILITY_OF,
    is_named_for_first,
    look_like_probabilities,
    read_probabilities,
    scores_of_log_odds,
)
from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.coded import encode
from discrimen.rows.target import are_integers, as_integers, row_counters
from discrimen.scoring.batch_scoring import PREDICTED, BatchScoring
from discrimen.table.batches import Batch
from discrimen.table.files import Table


class ScoreTable:
    """`columns` has one name for each of the `classes`.

    A single column is about the second of two classes, unless it is named after the first.
    """

    def __init__(self, classes: Labels, columns: Sequence[str], are_scores: bool) -> None:
        self.classes = classes
        self._columns = columns
        self._are_scores = are_scores
        self._is_about_first = len(columns) == 1 and is_named_for_first(columns[0], classes)
        self._is_checked = False
        self._calibrator: Calibrator | None = None
        self._new_priors: Floats | None = None
        self._held_priors: Floats | None = None

    @classmethod
    def of_table(cls, table: Table, are_scores: bool, others: Collection[str], pair: Sequence[str]) -> Self:
        """From all columns but the `others`. `pair` names the classes, if there is a single column."""
        columns, names = score_columns(table, others)
        if len(columns) > 1:
            classes, order = _sorted_classes(names)
            return cls(classes, [columns[at] for at in order], are_scores)
        if not columns or len(pair) != 2:
            raise InputError(
                f"{table.name} needs a column for each class, or a single one for the second of two. It has "
                f"{len(columns)}, and the classes are {listing(pair) or 'not named'}. Add the other columns."
            )
        return cls(_sorted_classes(pair)[0], columns, are_scores)

    def replace_priors(self, new: Floats | None, old: Floats | None) -> None:
        """`old` are those that the scores hold, if they hold any. Without `new`, each row has its own."""
        if old is not None and not old.all():
            raise InputError("--training-priors holds a zero, which cannot be undone. Give positive ones.")
        self._new_priors = new
        self._held_priors = old

    def calibrate(self, held_out: Table, target: str) -> tuple[Calibrator, int]:
        """Also gives the number of held-out rows."""
        uncalibrated = BatchScoring(
            self.classes, self.read, lambda cells, _: (log_posterior(self._given_scores(cells)), None)
        )
        logs, truth = uncalibrated.held_out(held_out, target)
        self._calibrator = fit_calibrator(logs, truth, self.classes)
        self._held_priors = self._calibrator.priors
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

    def posteriors(self, cells: Cells, row_priors: Floats | None = None) -> Floats:
        """(n_rows, n_classes). Probabilities that need no change keep their digits."""
        is_changed = self._calibrator or self._new_priors is not None or row_priors is not None
        if self._are_scores or is_changed:
            return posterior(self._scores(cells, row_priors))
        return self._given_probabilities(cells)

    def log_posteriors(self, cells: Cells) -> Floats:
        """(n_rows, n_classes), accurate past where the probabilities underflow."""
        return log_posterior(self._scores(cells, None))

    def _scores(self, cells: Cells, row_priors: Floats | None) -> Floats:
        scores = self._given_scores(cells)
        if self._calibrator is not None:
            scores = calibrated_scores(self._calibrator, scores)
        priors = self._new_priors if row_priors is None else row_priors
        if priors is None:
            return scores
        return add_priors(scores, priors if self._held_priors is None else priors / self._held_priors)

    def _given_probabilities(self, cells: Cells) -> Floats:
        probabilities = read_probabilities(cells.numbers)
        return probabilities[:, ::-1] if self._is_about_first else probabilities

    def _given_scores(self, cells: Cells) -> Floats:
        if not self._are_scores:
            return log_of(self._given_probabilities(cells))
        if not self._is_checked:
            self._question_scores(cells.numbers)
            self._is_checked = True
        if len(self._columns) > 1:
            return cells.numbers
        log_odds = cells.numbers[:, 0]
        return scores_of_log_odds(-log_odds if self._is_about_first else log_odds)

    def _question_scores(self, values: Floats) -> None:
        if look_like_probabilities(values):
            sign = "lie between 0 and 1" if len(self._columns) == 1 else "sum to 1 in each row"
            warn(f"These scores {sign}. If they are probabilities, pass --from probabilities.")
        if counters := row_counters(self._columns, values):
            warn(f"Column {listing(counters)} counts the rows, yet is read as a class. Pass it to --keep.")


def score_columns(table: Table, others: Collection[str]) -> tuple[list[str], list[str]]:
    """The columns that hold scores, and the class that each is named after."""
    columns = [name for name in table.columns if name not in others]
    names = columns
    prefixed = [name for name in columns if name.startswith(PROBABILITY_OF)]
    if PREDICTED in table.columns and prefixed:  # as predict writes it
        columns = prefixed
        names = [name.removeprefix(PROBABILITY_OF) for name in prefixed]
    if texts := [name for name in columns if not table.is_numeric(name)]:
        raise InputError(
            f"{table.name}: column {listing(texts)} holds text, not a number for a class. "
            "Pass it to --keep or --ignore."
        )
    return columns, names


def _sorted_classes(names: Sequence[str]) -> tuple[Labels, list[int]]:
    """The classes, which are whole numbers if all look it, and the position of each among the names."""
    labels = encode(np.array(names))
    classes, codes = as_integers(labels) if are_integers(labels) else labels
    return classes, codes.argsort().tolist()
