"""Fitting a scorecard.

1. The automatic model's screening leaves out identifiers, and deals the rows to folds.
2. Each column is cut into narrow bins, whose points are expected to change smoothly.
3. Held-out rows choose how strongly to shrink the points. A short card takes its columns one at a time.
4. The points are fitted jointly, and neighbouring bins with like points are merged.
5. A last pass counts the rows in each bin, and each column's points are centred on their mean.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from discrimen.auto.learners.gaussians.search import typicality_alone
from discrimen.auto.screening.leaks import warn_of_leaks
from discrimen.auto.screening.screen import screen
from discrimen.auto.screening.screened import Screened
from discrimen.auto.survey import Survey
from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Bins, Points
from discrimen.data.arrays import Floats, Labels
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.columns.levels import folded
from discrimen.data.features import Features
from discrimen.data.labels import find_labels
from discrimen.data.rows import Rows, Source
from discrimen.errors import InputError, Option, counted, listing
from discrimen.gaussian.fitting.fit import check_classes, class_priors
from discrimen.kernels.threads import row_blocks
from discrimen.scorecard.bins import Binned, bin_levels, bin_numbers, merge_bins
from discrimen.scorecard.regression import Regression
from discrimen.scorecard.search import search

_LOST = 0.01  # by merging a column's bins, as a share of the average column's variance in points
_BLOCK_ROWS = 8192


def fit_scorecard(
    source: Source, features: Features, priors: Priors | None, monotone: Mapping[Any, Any], most: int | None
) -> Classifier:
    check_classes(source, features)
    survey = source.summarise(partial(Survey.of, categorical=features.categorical))
    classes, counts = survey.totals.classes, survey.totals.weight
    shares = class_priors(classes, counts, priors, features.has_declared_classes)
    directions = _directions(monotone, features, classes)
    table = screen(survey, source, features, keeps_outliers=True)
    bins, tables, base = _fit_points(*search(list(_narrow_bins(table, directions)), table, most), table)

    in_bins = source.summarise(partial(_BinCounts.of, bins, table.features, features.categorical)).counts
    for points, rows in zip(tables, in_bins, strict=True):
        base += (mean := rows @ points / rows.sum())
        points[:] = np.where(rows[:, None], points - mean, 0)
    # A card's points for a missing value hold even where a whole column is empty.
    is_evidence = np.bincount(table.informative, minlength=table.features.n_columns)
    ranges = replace(table.ranges, missing_shares=is_evidence.astype(np.float64))
    scorer = Points(bins, tables, in_bins, base, directions, most, ranges)
    on_card = np.isin(np.arange(table.features.n_columns), [each.column for each in bins])
    unused = tuple(name for name, is_on in zip(table.features.columns, on_card, strict=True) if not is_on)
    warn_of_leaks(scorer, table.cells.without(~on_card), table.cases, table.features)

    notes = [
        f"A scorecard of {counted(len(bins), 'column')}, whose points were fitted jointly.",
        *table.notes,
    ]
    if (n_sampled := len(survey.sample.rows)) < survey.sample.n_source_rows:
        notes.append(f"The points were fitted to a sample of {n_sampled:,} rows.")
    if dropped := [name for name in unused if name not in table.features.unused]:
        notes.append(f"Left out of the card: {listing(dropped)}.")
    typicality, features = typicality_alone(table, on_card), replace(table.features, unused=unused)
    return Classifier(classes, shares, features, scorer, typicality, counts, tuple(notes))


def _directions(monotone: Mapping[Any, Any], features: Features, classes: Labels) -> Floats:
    option, directions = Option("monotone"), np.zeros(features.n_numeric)
    if monotone and len(classes) > 2:
        raise InputError(option, f" needs two classes, not {listing(classes)}. Leave it out, or merge some.")
    # As elsewhere, an exact name comes first, and then one in other letter case or spacing.
    known = {folded(name): name for name in features.names} | {name: name for name in features.names}
    known |= {} if features.numeric else {str(j): name for j, name in enumerate(features.names)}
    names = [known.get(str(name)) or known.get(folded(str(name))) for name in monotone]
    columns, rising = find_labels(names, features.names), find_labels(monotone.values(), classes)
    for (name, label), j, k in zip(monotone.items(), columns, rising, strict=True):
        if j == MISSING:
            raise InputError(
                option, f" names {name!r}, which is no numeric column. Use {listing(features.names)}."
            )
        if k == MISSING:
            raise InputError(option, f" gives {name!r} the unknown class {label!r}. Use {listing(classes)}.")
        directions[j] = 2 * k - 1
    return directions


def _narrow_bins(table: Screened, directions: Floats) -> Iterator[Binned]:
    features, cells, weights = table.features, table.cells, table.cases.rows.frequencies
    for j, name in enumerate(features.names):
        if name not in features.unused:
            yield bin_numbers(j, cells.numbers[:, j], weights, name in features.dates, directions[j])
    for j in table.categories:
        yield bin_levels(features.n_numeric + j, cells.categories[j].codes, len(features.levels[j]), weights)


def _fit_points(
    columns: Sequence[Binned], deviation: float, table: Screened
) -> tuple[tuple[Bins, ...], tuple[Floats, ...], Floats]:
    """The merged bins, their points and the base. A sample rich in rare classes changes only the base."""
    codes, weights = table.cases.codes, table.cases.rows.frequencies
    regression = Regression(columns, table.cells, codes, weights)
    z = regression.fit(weights[:, None], deviation, np.ones((len(columns), 1), bool))
    (intercepts, _), *tables = regression.tables(z, weights[:, None])
    allowance = _LOST * sum((weight @ points**2).sum() for points, weight in tables) / max(len(tables), 1)
    merged = [merge_bins(column, *found, allowance) for column, found in zip(columns, tables, strict=True)]
    base = intercepts[0] - np.log(np.bincount(codes, weights) / weights.sum())
    return tuple(bins for bins, _ in merged), tuple(points for _, points in merged), base


class _BinCounts(NamedTuple):
    counts: tuple[Floats, ...]

    @classmethod
    def of(cls, bins: Sequence[Bins], features: Features, names: Sequence[str], rows: Rows) -> "_BinCounts":
        """`names` are those of the source's categorical columns, among which may be identifiers."""
        categories = tuple(rows.categories[names.index(name)] for name in features.categorical)
        cells, weights = features.in_own_levels(Cells(rows.numbers, categories)), rows.frequencies
        counts = tuple(np.zeros(each.n_codes) for each in bins)
        for block in row_blocks(len(rows), _BLOCK_ROWS):
            some = cells.take(block)._replace(numbers=np.asfortranarray(cells.numbers[block]))
            for each, total in zip(bins, counts, strict=True):
                total[:] += np.bincount(each(some) + 1, weights[block], len(total) + 1)[1:]
        return cls(counts)

    def merge(self, other: "_BinCounts") -> "_BinCounts":
        return _BinCounts(tuple(map(np.add, self.counts, other.counts)))
