"""Fitting a scorecard.

1. The automatic model's screening leaves out identifiers, and deals the rows to folds.
2. Each column is cut into narrow bins, whose points are expected to change smoothly.
3. Held-out rows choose how strongly to shrink the points. A short card takes its columns one at a time.
4. The points are fitted jointly, and neighbouring bins with like points are merged.
5. A last pass counts the rows in each bin, and each column's points are centred on their mean.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from discrimen.auto.learners.gaussians.learn_gaussians import typicality_alone
from discrimen.auto.screening.leaks import warn_of_leaks
from discrimen.auto.screening.screen import screen
from discrimen.auto.screening.screened import Screened
from discrimen.auto.screening.unused import without_unused
from discrimen.auto.survey import Survey
from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Bins, Intervals, Points
from discrimen.classifier.ranges import Ranges
from discrimen.errors import counted, listing
from discrimen.gaussian.fitting.gaussian_fit import check_classes, class_priors
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.rows import Rows, Source
from discrimen.scorecard.bins import Binned, bin_levels, bin_numbers, merge_bins
from discrimen.scorecard.constraints import read_directions, read_special, warn_of_direction
from discrimen.scorecard.edges import Distribution, roundest_date, roundest_duration, roundest_number
from discrimen.scorecard.regression import Regression
from discrimen.scorecard.tuning import Tuning
from discrimen.table.fields import DATE, DURATION
from discrimen.table.schema import Schema

_LOST = 0.01  # by merging a column's bins, as a share of the average column's variance in points
_BLOCK_ROWS = 8192
_ROUNDINGS = {DATE.name: roundest_date, DURATION.name: roundest_duration}


def fit_scorecard(
    source: Source,
    features: Schema,
    priors: Priors | None,
    monotone: Mapping[Any, Any],
    max_features: int | None,
    special: Mapping[Any, Any] | None = None,
    not_identifiers: Iterable[Any] = (),
) -> Classifier:
    """A classifier whose scorer is `Points`. The options are those of the estimator `Scorecard`."""
    check_classes(source, features)
    special_codes = read_special(special or {}, features)
    survey = source.summarise(partial(Survey.of, categorical=features.categorical))
    classes = survey.totals.classes
    shares = class_priors(classes, survey.totals.weight, priors, features.has_declared_classes)
    directions = read_directions(monotone, features, classes)
    table = screen(
        survey, source, features, keeps_outliers=True, not_identifiers=not_identifiers, special=special_codes
    )

    # An order that follows from the columns' content, so that their order in the table breaks no tie.
    turn = np.argsort(table.column_order)
    narrow = sorted(_narrow_bins(table, directions, special_codes), key=lambda each: turn[each.bins.column])
    tuning = Tuning(narrow, table)
    for column in tuning.contradicted():
        warn_of_direction(column, directions, features, classes)
    bins, tables, base = _fit_points(*tuning.choose(max_features), table)

    counts = source.summarise(partial(_BinCounts.of, bins, table.features, features.categorical)).counts
    tables, base = _centred(tables, base, counts)
    pairs = [(column, code) for column, codes in sorted(special_codes.items()) for code in codes]
    special_pairs = np.array(pairs, np.float64).reshape(-1, 2)
    is_on_card = np.isin(np.arange(table.features.n_columns), [each.column for each in bins])
    ranges = _ranges_to_watch(table, is_on_card, special_pairs)
    points = Points(bins, tables, counts, base, directions, max_features, ranges, special_pairs)

    unused = tuple(compress(table.features.columns, ~is_on_card))
    warn_of_leaks(points, table.cells.without(~is_on_card), table.cases, table.features)
    classifier = Classifier(
        classes,
        shares,
        table.features.with_unused(unused),
        points,
        typicality_alone(table, is_on_card),
        survey.totals.weight,
        tuple(_notes(survey, table, len(bins), unused)),
    )
    return without_unused(classifier)


def _narrow_bins(table: Screened, directions: Floats, special: Mapping[int, Floats]) -> Iterator[Binned]:
    features = table.features
    weights = table.cases.rows.frequencies
    for j, name in enumerate(features.names):
        if name in features.unused:
            continue
        uncut = Intervals(j, np.empty(0), special.get(j, np.empty(0)))
        numbers = table.cells.numbers[:, j].astype(np.float64)
        is_measured = ~(np.isnan(numbers) | uncut.are_special(numbers))
        column = Distribution.of(numbers, table.cases, is_measured)
        roundest = _ROUNDINGS.get(features.kind_of(name).name, roundest_number)
        yield bin_numbers(uncut, column, roundest, directions[j])
    for j in table.categories:
        codes = table.cells.categories[j].codes
        yield bin_levels(features.n_numeric + j, codes, len(features.levels[j]), weights)


def _fit_points(
    columns: Sequence[Binned], deviation: float, table: Screened
) -> tuple[tuple[Bins, ...], tuple[Floats, ...], Floats]:
    """The merged bins in the order of the table's columns, their points, and the base."""
    codes = table.cases.codes
    weights = table.cases.rows.frequencies
    regression = Regression(columns, table.cells, codes, weights)
    z = regression.fit(weights[:, None], deviation, np.ones((len(columns), 1), bool))
    intercepts, *tables = regression.tables(z)
    _, *curvatures = regression.curvatures(z, weights[:, None])

    variance = sum((weight @ points**2).sum() for points, weight in zip(tables, curvatures, strict=True))
    allowance = _LOST * variance / max(len(tables), 1)
    merged = [
        merge_bins(column, points, weight, allowance)
        for column, points, weight in zip(columns, tables, curvatures, strict=True)
    ]
    merged.sort(key=lambda pair: pair[0].column)
    # The priors are added in scoring. So a sample that is rich in rare classes changes nothing.
    base = intercepts[0] - np.log(np.bincount(codes, weights) / weights.sum())
    return tuple(bins for bins, _ in merged), tuple(points for _, points in merged), base


def _centred(
    tables: Sequence[Floats], base: Floats, counts: Sequence[Floats]
) -> tuple[tuple[Floats, ...], Floats]:
    """The tables with their means moved into the base. A bin without rows gets no points."""
    centred = []
    for points, n_rows in zip(tables, counts, strict=True):
        mean = n_rows @ points / n_rows.sum()
        base = base + mean
        centred.append(np.where(n_rows[:, None] > 0, points - mean, 0))
    return tuple(centred), base


def _ranges_to_watch(table: Screened, is_on_card: Mask, special: Floats) -> Ranges:
    """The ranges past which a new value gets a warning. A special code, like a sentinel, never does."""
    ranges = table.ranges
    columns, codes = special.T
    # A card's points for a missing value hold even where a whole column is empty.
    is_evidence = is_on_card & np.isin(np.arange(len(is_on_card)), table.informative)
    return replace(
        ranges,
        missing_shares=is_evidence.astype(np.float64),
        sentinel_columns=np.append(ranges.sentinel_columns, columns.astype(np.intp)),
        sentinels=np.append(ranges.sentinels, codes),
    )


def _notes(survey: Survey, table: Screened, n_columns: int, unused: Sequence[str]) -> Iterator[str]:
    yield f"A scorecard of {counted(n_columns, 'column')}, whose points were fitted jointly."
    yield from table.notes
    n_sampled = len(survey.sample.rows)
    if n_sampled < survey.sample.n_source_rows:
        yield f"The points were fitted to a sample of {n_sampled:,} rows."
    passed_over = [name for name in unused if name not in table.features.unused]
    if passed_over:
        yield f"Left out of the card: {listing(passed_over)}."


class _BinCounts(NamedTuple):
    """For each column on the card, the weight of the rows in each bin."""

    counts: tuple[Floats, ...]

    @classmethod
    def of(cls, bins: Sequence[Bins], features: Schema, names: Sequence[str], rows: Rows) -> "_BinCounts":
        """`names` are those of the source's categorical columns, among which may be identifiers."""
        categories = tuple(rows.categories[names.index(name)] for name in features.categorical)
        cells = features.in_own_levels(Cells(rows.numbers, categories))
        weights = rows.frequencies
        counts = tuple(np.zeros(each.n_codes) for each in bins)
        for block in row_blocks(len(rows), _BLOCK_ROWS):
            by_column = cells.take(block)._replace(numbers=np.asfortranarray(cells.numbers[block]))
            for each, total in zip(bins, counts, strict=True):
                # The shift puts unknowns, whose code is -1, in a first bin that is then dropped.
                shifted_codes = each(by_column) + 1
                with_unknowns = np.bincount(shifted_codes, weights[block], 1 + each.n_codes)
                total[:] += with_unknowns[1:]
        return cls(counts)

    def merge(self, other: "_BinCounts") -> "_BinCounts":
        return _BinCounts(tuple(map(np.add, self.counts, other.counts)))
