"""Choosing LDA's columns inside the fit, so that any validation of the fit repeats the choice."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from discrimen.bayes.posterior import log_softmax
from discrimen.errors import InputError, Option, counted
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.scoring import score_rows
from discrimen.gaussian.fitting.caveats import Caveat
from discrimen.gaussian.fitting.estimate import all_constant
from discrimen.gaussian.fitting.sparse_ranking import rank_columns
from discrimen.gaussian.fitting.stepwise_search import Steps, Thresholds, sweep_stepwise
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells
from discrimen.rows.copies import merged
from discrimen.rows.rows import Changed, Rows, Source
from discrimen.rows.sample import Sample
from discrimen.rows.splits import split_sample
from discrimen.table.schema import Schema

DensitiesOf: TypeAlias = Callable[[Rows, CovarianceOptions], Densities]

# The numbers of columns that a sparse selection tries.
_SIZES = np.unique(np.geomspace(1, 256, 17).round().astype(np.intp))
# A log loss is as good as the least within this many standard errors, which two unlucky rows stay under,
# and this much more.
_STANDARD_ERRORS = 1.5
_NO_GAIN = 5e-3
_MOST_FELLOWS = 32


@dataclass(frozen=True)
class Selection:
    """The chosen columns, and the fit as it was asked for."""

    columns: Indices  # in order of entry, or of rank
    options: CovarianceOptions
    features: Schema
    means: Floats  # (n_classes, n_features) of all columns
    steps: Steps | None = None

    @property
    def note(self) -> str:
        how = "by decorrelated t-scores and held-out log loss"
        if self.steps is not None:
            how = "stepwise by Wilks' Λ"
        among = counted(self.features.n_numeric, "feature")
        return f"Selected {len(self.columns):,} of {among}, {how}: {self.features.list(self.columns)}."

    def caveats(self) -> Iterator[Caveat]:
        if self.steps is not None and self.steps.separating.size:
            yield Caveat(untestable(self.steps, self.features))
        if self.steps is not None and not self.steps.selected.size:
            yield Caveat(
                f"No feature was significant enough to enter, so the model has only the best one, "
                f"{self.features.list(self.columns)}. Expect it to do little better than the priors.",
            )


def untestable(steps: Steps, features: Schema) -> str:
    """What to say of the columns that a stepwise search passed over."""
    return (
        f"Column {features.list(steps.separating)} has no spread within classes but differs between them, so "
        "it cannot be tested and was passed over. Check whether it gives the label away."
    )


def select(
    moments: Moments,
    sample: Sample,
    options: CovarianceOptions,
    features: Schema,
    densities_of: DensitiesOf,
    size: int | None,
) -> Selection:
    """A sparse selection takes `size` columns, or if that is None as many as predict best."""
    steps = None
    if options.select == "stepwise":
        if moments.weight.sum() < len(moments.classes) + 1:
            raise InputError(
                Option("select", "stepwise"),
                f" needs more rows than the {len(moments.classes)} classes, and there are "
                f"{moments.weight.sum():g}. Add rows; weights count as frequencies.",
            )
        steps = sweep_stepwise(moments, Thresholds())
        columns = steps.selected if steps.selected.size else _best_alone(moments)
    else:
        sample = merged(sample)
        ranked = rank_columns(moments, sample.rows)
        if size is None and ranked.columns.size:
            size = _enough_columns(sample, moments, options, densities_of)
            # A few strong columns may predict perfectly, and their fellows are no less real for that. The
            # tests that say so take rows as independent.
            if sample.rows.groups is None and sample.rows.time is None:
                size = max(size, min(ranked.n_significant, _MOST_FELLOWS, len(sample.rows) // 2))
        columns = ranked.columns[:size]
    if not columns.size:
        raise all_constant()
    return Selection(columns, options, features, moments.mean, steps)


def narrowed(source: Source, columns: Indices) -> Source:
    """The source with just these columns, in their present order."""
    change = partial(_take, columns=np.sort(columns))
    return change(source) if isinstance(source, Rows) else Changed(source, change)


def _take(rows: Rows, columns: Indices) -> Rows:
    return replace(rows, numbers=rows.numbers.take(columns, axis=1))


def _best_alone(moments: Moments) -> Indices:
    """The one column that separates best, however little."""
    forward = sweep_stepwise(moments, Thresholds(enter=1.0, remove=None, tolerance=1.0))
    return np.append(forward.selected, forward.separating)[:1]


def _enough_columns(
    sample: Sample, moments: Moments, options: CovarianceOptions, densities_of: DensitiesOf
) -> int:
    """The fewest top columns whose held-out log loss is as good as any. Each fold ranks for itself."""
    sizes = np.unique(_SIZES.clip(max=len(moments.unit))).tolist()
    weights = np.zeros(len(sample.rows))
    losses = np.zeros((len(sizes), len(sample.rows)))
    log_priors = np.log(moments.shares)
    for others, held, classes in split_sample(sample):
        ranked = rank_columns(Moments.of(others, "diagonal"), others).columns
        own_class = classes.searchsorted(sample.rows.labels.codes[held])
        weights[held] = sample.sampling_weights(moments.weight)[held]
        losses[:, held] = np.inf
        with suppress(InputError):  # The larger sizes may be too many for the rows.
            for i, size in enumerate(sizes):
                columns = np.sort(ranked[:size])
                densities = densities_of(_take(others, columns), options.on_selected(len(columns)))
                cells = Cells(sample.rows.numbers[np.ix_(held, columns)])
                logs = log_softmax(score_rows(densities, cells, log_priors[classes], "relative"))
                losses[i, held] = -logs[np.arange(len(held)), own_class]
    losses = losses[np.isfinite(losses).all(axis=1)]
    if not (weights.any() and losses.size):
        raise InputError(
            Option("select", "sparse"),
            " judges features on held-out rows, and there are too few to hold any out. "
            "Give each class three or more rows, in several groups if there are groups.",
        )

    # Each size is compared with the best one, row by row.
    shares = weights / weights.sum()
    excess = losses - losses[(losses @ shares).argmin()]
    mean_excess = excess @ shares
    standard_errors = np.sqrt((excess - mean_excess[:, None]) ** 2 @ shares**2)
    is_as_good = mean_excess <= _STANDARD_ERRORS * standard_errors + _NO_GAIN
    return int(sizes[is_as_good.argmax()])
