"""Choosing what the trees split on, and binning the training rows so that none sees its own label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.learners.trees.boosting import BinnedRows
from discrimen.auto.learners.trees.encodings import EncodedClasses, Encoder, best_pairs
from discrimen.auto.screening.screened import Screened
from discrimen.classifier.codings import CALENDAR, SECONDS_A_DAY, CalendarPart, Coding, Day, Level, Presence
from discrimen.classifier.ranges import LARGEST
from discrimen.classifier.tree_inputs import Encoding, TreeInputs
from discrimen.classifier.trees import LAST_BIN, Bytes, bins_of
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.data.copies import z_scores
from discrimen.data.splits import Splits


@dataclass(frozen=True)
class Design:
    cases: Cases
    inputs: TreeInputs  # for new rows: first those that owe nothing to the labels, then the encoders'
    edges: Floats
    plain_bins: Bytes  # (n_plain, n_cases)
    encoders: Sequence[Encoder]
    n_columns: int

    @classmethod
    def of(cls, table: Screened, cells: Cells, cases: Cases) -> "Design | None":
        """None if there is nothing to split on, or no row to hold out."""
        numbers, folds = cases.rows.numbers, list(cases.splits)
        target = EncodedClasses.of(cases.codes, cases.rows.frequencies)
        varying = np.flatnonzero(np.fmin.reduce(numbers) < np.fmax.reduce(numbers))
        plain = [Encoding(Presence(j), np.eye(2)[:, 1:]) for j in table.informative.tolist()]
        singles, encoders = [], []
        for coding in _codings(table, cells):
            codes = coding(cells)
            if np.count_nonzero(np.bincount(codes + 1)[1:]) < 2:
                continue
            singles.append(Encoder.of(coding, codes, target, folds))
            if isinstance(coding, CalendarPart):
                plain.append(Encoding(coding, np.arange(float(coding.n_codes))[:, None]))
            elif coding.n_codes <= settings.MOST_INDICATORS:
                plain.append(Encoding(coding, np.eye(coding.n_codes)[:, int(coding.n_codes == 2) :]))
            else:
                plain.append(singles[-1].ranks())
                encoders.append(singles[-1])
        encoders += best_pairs(singles, folds)
        n_plain = len(TreeInputs(varying, tuple(plain)).columns)
        if not (n_plain or encoders) or not folds:
            return None
        inputs = TreeInputs(varying, (*plain, *(encoder.fitted(slice(None)) for encoder in encoders)))
        values = inputs(cells)
        # Fine bins let trees tell a level's folds apart, and so read its labels. Earlier rows tell nothing.
        sharing = target.width if cases.splits.time is None else 1
        n_edges = np.repeat(
            [LAST_BIN - 1, settings.ENCODING_EDGES // sharing], [n_plain, len(values) - n_plain]
        )
        if (time := cases.splits.time) is not None:
            correlations = np.array(
                [z_scores(np.c_[each, time]).prod(axis=1).mean() for each in values[: len(varying)]]
            )
            n_edges[np.flatnonzero(np.abs(correlations) > settings.FOLLOWS_TIME)] = settings.TIME_EDGES
        edges = np.array(list(map(_edges, values, n_edges)))
        bins = bins_of(values[:n_plain], edges[:n_plain])
        return cls(cases, inputs, edges, bins, encoders, table.features.n_columns)

    @cached_property
    def sources(self) -> Mask:
        """(n_inputs, n_columns) the columns that each input comes from."""
        found = np.zeros((len(self.edges), self.n_columns), bool)
        for row, columns in zip(found, self.inputs.columns, strict=True):
            row[list(columns)] = True
        return found

    def training(self, rows: Indices) -> BinnedRows:
        """Each row's encodings come from others of these rows: those that might predict it."""
        rows = rows[np.argsort(self.cases.keys[rows])]  # so that the table's own order changes nothing
        cases, splits = self.cases, self.cases.splits.take(rows)
        n_folds = settings.ENCODING_FOLDS
        fine = Splits.deal(cases.codes[rows], cases.keys[rows], n_folds, splits.units, splits.time)
        return self._binned(rows, [(rows[fit], rows[judged]) for fit, judged in fine])

    def judged(self, fitted: Indices, rows: Indices) -> BinnedRows:
        return self._binned(rows, [(fitted, rows)])

    def _binned(self, rows: Indices, folds: Sequence[tuple[Indices, Indices]]) -> BinnedRows:
        encoded = [encoder.out_of_fold(folds)[:, rows] for encoder in self.encoders]
        values = np.concatenate([np.empty((0, len(rows))), *encoded])
        bins = np.vstack([self.plain_bins[:, rows], bins_of(values, self.edges[len(self.plain_bins) :])])
        weights = self.cases.rows.frequencies
        return BinnedRows(bins, self.cases.codes[rows], weights[rows])


def _codings(table: Screened, cells: Cells) -> Iterator[Coding]:
    features, has_time = table.features, table.cases.splits.time is not None
    yield from (Level(features.n_numeric + j, len(features.levels[j])) for j in table.categories)
    for column in map(features.names.index, features.dates):
        # Later rows have other days, and in a short series a month only stands in for the instant.
        yield from (CalendarPart(column, part) for part in (("weekday", "hour") if has_time else CALENDAR))
        days = cells.numbers[:, column] // SECONDS_A_DAY
        first, last = np.fmin.reduce(days), np.fmax.reduce(days)
        if not has_time and last - first < settings.MOST_DAYS:
            yield Day(column, int(first), int(last - first) + 1)


def _edges(values: Floats, n_edges: int) -> Floats:
    """Halfway between neighbouring values: at quantiles, and across the widest voids.

    The voids set a far tail apart, however few rows it has.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    after = np.arange(max(len(distinct) - 1, 0))
    if len(after) > n_edges:
        voids = np.argsort(-np.diff(distinct / 2), kind="stable")[: n_edges // settings.EDGES_PER_VOID]
        # A value that many rows share takes no more than its own bin.
        ranks = np.cumsum(counts.clip(max=counts.sum() / max(n_edges, 1)))
        quantiles = ranks.searchsorted(np.linspace(0, ranks[-1], n_edges - len(voids) + 2)[1:-1])
        after = np.union1d(voids, quantiles.clip(max=after[-1]))
    edges = distinct[after] / 2 + distinct[after + 1] / 2
    return np.pad(edges, (0, LAST_BIN - 1 - len(edges)), constant_values=LARGEST)
