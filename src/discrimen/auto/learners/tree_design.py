"""Choosing what the trees split on, and binning the training rows so that none sees its own label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.learners.boosting import BinnedRows
from discrimen.auto.learners.target_encoding import EncodingTarget, Folds, TargetEncoder, best_pairs
from discrimen.auto.learners.value_runs import SortedValues
from discrimen.auto.screening.screened import Screened
from discrimen.classifier.codings import CALENDAR, SECONDS_A_DAY, CalendarPart, Coding, Day, Level, Presence
from discrimen.classifier.ranges import LARGEST
from discrimen.classifier.tree_inputs import Encoding, TreeInputs
from discrimen.classifier.trees import Forest, Trees
from discrimen.kernels.tree_sums import LAST_BIN, Bytes, bins_of
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.copies import z_scores
from discrimen.rows.splits import Splits

_MOST_EDGES = LAST_BIN - 1
_DAYS_A_YEAR = 365


@dataclass(frozen=True)
class TreeDesign:
    """The trees' inputs, and their bins.

    Trees draw inputs and cuts at random. So that neither the order of the columns nor their signs matter,
    they are grown on *arranged* bins: the inputs are put in an order that their contents decide, and each
    runs from its crowded end.
    """

    cases: Cases
    inputs: TreeInputs  # for new rows: first those that owe nothing to the labels, then the encoders'
    encoders: Sequence[TargetEncoder]
    edges: Floats  # (n_inputs, 254)
    plain_bins: Bytes  # (n_plain, n_rows) of the inputs that owe nothing to the labels
    # (n_inputs,) for each arranged input, its position in `inputs`, plus n_inputs if it is mirrored
    arrangement: Indices
    column_order: Indices

    @classmethod
    def of(cls, table: Screened, cells: Cells, cases: Cases) -> "TreeDesign | None":
        """None if there is nothing to split on, or no row to hold out."""
        target = EncodingTarget(cases)
        if not target.folds:
            return None
        numbers = cases.rows.numbers
        varying = np.flatnonzero(np.fmin.reduce(numbers) < np.fmax.reduce(numbers))
        plain, encoders = _encodings(table, cells, target)
        inputs = TreeInputs(varying, (*plain, *(encoder.fitted(slice(None)) for encoder in encoders)))
        n_inputs = len(inputs.columns)
        if not n_inputs:
            return None

        values = inputs(cells)
        n_plain = n_inputs - len(encoders) * target.width
        n_edges = np.full(n_inputs, _MOST_EDGES)
        if cases.splits.time is None:
            # Fine bins would let trees tell a level's folds apart, and so read its labels.
            n_edges[n_plain:] = settings.ENCODING_EDGES // target.width
        else:
            n_edges[n_plain:] = settings.ENCODING_EDGES
            for j in range(len(varying)):
                if abs(_correlation(values[j], cases.splits.time)) > settings.FOLLOWS_TIME:
                    n_edges[j] = settings.TIME_EDGES

        edges = np.full((n_inputs, _MOST_EDGES), LARGEST)
        positions = np.arange(n_inputs)
        seed = int(cases.keys.sum())
        for j in range(n_inputs):
            column = SortedValues.of(values[j], cases)
            own_edges = bin_edges(column, n_edges[j], seed)
            edges[j, : len(own_edges)] = own_edges
            if column.sign < 0:
                positions[j] += n_inputs

        # The encodings were made in the columns' order by content already.
        place_of_column = np.argsort(table.column_order)
        positions[: len(varying)] = positions[np.argsort(place_of_column[varying])]
        plain_bins = bins_of(values[:n_plain], edges[:n_plain])
        return cls(cases, inputs, encoders, edges, plain_bins, positions, table.column_order)

    @property
    def n_inputs(self) -> int:
        return len(self.edges)

    @cached_property
    def reads_column(self) -> Mask:
        """(n_inputs, n_columns) whether each arranged input comes from each column."""
        found = np.zeros((self.n_inputs, len(self.column_order)), bool)
        for row, columns in zip(found, self.inputs.columns, strict=True):
            row[list(columns)] = True
        return found[self.arrangement % self.n_inputs]

    def training_rows(self, rows: Indices) -> BinnedRows:
        """Each row's encodings come from others of these rows: those that might predict it."""
        cases = self.cases
        rows = rows[np.argsort(cases.keys[rows])]  # so that the table's own order changes nothing
        folds = []
        if self.encoders:
            splits = cases.splits.take(rows)
            n_folds = settings.ENCODING_FOLDS
            finer = Splits.deal(cases.codes[rows], cases.keys[rows], n_folds, splits.units, splits.time)
            folds = [(rows[fitted], rows[judged]) for fitted, judged in finer]
        return self._binned(rows, folds)

    def judged_rows(self, fitted: Indices, judged: Indices) -> BinnedRows:
        """The judged rows, with encodings from the fitted ones."""
        return self._binned(judged, [(fitted, judged)])

    def _binned(self, rows: Indices, folds: Folds) -> BinnedRows:
        bins = self.plain_bins[:, rows]
        if self.encoders:
            values = np.concatenate([encoder.out_of_fold(folds)[:, rows] for encoder in self.encoders])
            bins = np.vstack([bins, bins_of(values, self.edges[len(bins) :])])
        mirrors = -bins  # In bytes this is 256 − bin, and still 0 for a missing value.
        arranged = np.vstack([bins, mirrors])[self.arrangement]
        return BinnedRows(arranged, self.cases.codes[rows], self.cases.rows.frequencies[rows])

    def scorer(self, forest: Forest) -> Trees:
        """For new rows, from trees that were grown on arranged bins. It has only the inputs that they use."""
        n_inputs = self.n_inputs
        mirrors = (self.arrangement + n_inputs) % (2 * n_inputs)
        split_on = np.append(self.arrangement, mirrors)[forest.inputs]
        is_used = np.isin(np.arange(n_inputs), split_on % n_inputs)

        # An encoding is kept whole or not at all.
        widths = [1] * len(self.inputs.numeric) + [each.table.shape[1] for each in self.inputs.encodings]
        is_kept = np.logical_or.reduceat(is_used, np.cumsum(widths) - widths)
        keeps_number, keeps_encoding = np.split(is_kept, [len(self.inputs.numeric)])
        inputs = TreeInputs(
            self.inputs.numeric[keeps_number], tuple(compress(self.inputs.encodings, keeps_encoding))
        )
        keeps_input = is_kept.repeat(widths)
        new_positions = np.cumsum(np.tile(keeps_input, 2)) - 1

        edges = self.edges[keeps_input]
        n_edges = max(1, (edges < LARGEST).sum(axis=1).max())
        forest = replace(forest, inputs=new_positions[split_on])
        return Trees(inputs, edges[:, :n_edges].copy(), forest, len(self.cases.priors))


def _encodings(
    table: Screened, cells: Cells, target: EncodingTarget
) -> tuple[list[Encoding], list[TargetEncoder]]:
    """The encodings that owe nothing to the labels, and encoders for those that do."""
    plain = []
    singles = []
    encoders = []
    for coding in _codings(table, cells):
        codes = coding(cells)
        n_codes = coding.n_codes
        if np.count_nonzero(np.bincount(codes[codes >= 0])) < 2:
            continue
        if isinstance(coding, Presence):
            plain.append(_indicators(coding))
            continue
        encoder = TargetEncoder.of(coding, codes, target)
        singles.append(encoder)
        if isinstance(coding, CalendarPart):
            plain.append(Encoding(coding, np.arange(float(n_codes))[:, None]))
        elif n_codes <= settings.MOST_INDICATORS:
            plain.append(_indicators(coding))
        else:
            plain.append(encoder.ranks())
            encoders.append(encoder)
    return plain, encoders + best_pairs(singles)


def _indicators(coding: Coding) -> Encoding:
    """One for each code, but only one for two codes."""
    table = np.eye(coding.n_codes)
    return Encoding(coding, table[:, 1:] if coding.n_codes == 2 else table)


def _codings(table: Screened, cells: Cells) -> Iterator[Coding]:
    features = table.features
    categories = set(table.categories)
    for column in table.column_order.tolist():
        if column in table.informative:
            yield Presence(column)
        category = column - features.n_numeric
        if category in categories:
            yield Level(column, len(features.levels[category]))
        name = features.columns[column]
        if name in features.dates and name not in features.unused:
            yield from _date_codings(column, cells.numbers[:, column], table.cases.splits.time is not None)


def _date_codings(column: int, seconds: Floats, has_time: bool) -> Iterator[Coding]:
    # Later rows have other days, and in a short series a month only stands in for the instant.
    for part in ("weekday", "hour") if has_time else CALENDAR:
        yield CalendarPart(column, part)
    # The days come in whole years, so that the model does not hold the earliest row's or the latest's.
    years = seconds // SECONDS_A_DAY // _DAYS_A_YEAR
    first_year = np.fmin.reduce(years)
    n_days = (np.fmax.reduce(years) - first_year + 1) * _DAYS_A_YEAR
    if not has_time and n_days <= settings.MOST_DAYS:
        yield Day(column, int(first_year * _DAYS_A_YEAR), int(n_days))


def _correlation(values: Floats, time: Floats) -> float:
    both = z_scores(np.column_stack([values, time]))
    return float(both.prod(axis=1).mean())


def bin_edges(column: SortedValues, n_edges: int, seed: int) -> Floats:
    """Up to so many, ascending, and each between two runs of values.

    Most are at quantiles. Some are in the widest gaps, which set a small far tail apart.
    """
    n_gaps = n_edges // settings.EDGES_PER_GAP
    shares = np.linspace(0, 1, n_edges - n_gaps + 2)[1:-1]
    starts = np.union1d(column.at_quantiles(shares), column.after_widest_gaps(n_gaps))
    starts = column.with_enough_cases(starts)

    # Exactly halfway from a known value, such as 0, an edge would give away the case on its other side.
    is_shared = column.n_cases >= settings.FEWEST_SHARING
    at_random = np.random.default_rng(seed).uniform(0.25, 0.75, len(starts))
    along = np.where(is_shared[starts - 1] & is_shared[starts], 0.5, at_random)
    edges = (1 - along) * column.values[starts - 1] + along * column.values[starts]
    return np.sort(column.sign * edges)
