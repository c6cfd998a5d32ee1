"""Fitting LDA and QDA to a source of rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from discrimen.bayes.priors import Priors, read_priors
from discrimen.errors import InputError, Option, counted, listing, warn
from discrimen.gaussian.covariance import from_rows
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.typicality import HotellingDistribution, TypicalityModel
from discrimen.gaussian.fitting.canonical_axes import CanonicalAxes, reduce_rank
from discrimen.gaussian.fitting.caveats import Caveat, near_collinearity, singularities
from discrimen.gaussian.fitting.estimate import Estimation
from discrimen.gaussian.fitting.groups import Grouping
from discrimen.gaussian.fitting.held_out_distances import (
    HeldOutDistances,
    Refit,
    distances_by_downdates,
    distances_by_refits,
)
from discrimen.gaussian.fitting.rank import RankScreening
from discrimen.gaussian.fitting.robust import OutlierRule
from discrimen.gaussian.fitting.selection import Selection, narrowed, select
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.limits import check_not_identifier
from discrimen.rows.rows import Rows, Source, Summaries, merge_all
from discrimen.rows.sample import SMALL, Sample, SampleSize
from discrimen.rows.splits import NEVER, Splits, split_sample
from discrimen.table.schema import Schema

# A sample that serves typicality alone should take little memory, however wide the rows.
_SAMPLE_CELLS = 4_000_000
_FEWEST_SAMPLED = 200
# A robust fit warns if it sets aside more than this share of the rows.
_MANY_OUTLIERS = 0.25


@dataclass(frozen=True)
class Fit:
    """Fitted densities, with the steps behind them that the estimators and the statistics need."""

    estimation: Estimation
    densities: Densities  # before any reduction of rank
    screening: RankScreening
    priors: Floats  # those of the fit: new priors move neither the axes nor a reduced-rank model
    has_given_priors: bool
    selection: Selection | None = None  # all else is then of the selected columns alone
    held_out: TypicalityModel | None = None  # where typicality rests on held-out rows
    grouping: Grouping | None = None  # where the rows came in groups
    outlier_rule: OutlierRule | None = None  # of a robust fit; all else is then of the other rows alone
    outliers: Mask | None = None  # what that rule set aside, where the rows were in memory

    @property
    def options(self) -> CovarianceOptions:
        """As they were asked for."""
        return (self.selection or self.estimation).options

    @cached_property
    def scoring(self) -> Densities:
        """The densities that classify."""
        rank = self.estimation.options.rank
        return self.densities if rank is None else reduce_rank(self.densities, self.priors, rank)

    @cached_property
    def axes(self) -> CanonicalAxes:
        """For a shared covariance."""
        return CanonicalAxes.of(self.densities, self.priors)

    @cached_property
    def follows_hotelling(self) -> bool:
        """Whether theory gives the distance distribution: nearly so for a blend or a slight ridge."""
        options = self.options
        if options.diagonal or options.covariance_estimator or options.select or self.grouping:
            return False
        return not options.adds_ridge or self.estimation.has_slight_ridge(self.densities)

    @cached_property
    def typicality_model(self) -> TypicalityModel:
        if self.held_out is not None:
            return self.held_out
        return TypicalityModel(self.densities, self.estimation.distribution(self.densities.dimension))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was fitted and what was left out, in plain words."""
        notes = [self.estimation.options.describe()]
        if self.outlier_rule is not None:
            notes.append(self._outliers_note(self.outlier_rule))
        if self.selection is not None:
            notes.append(self.selection.note)
        if self.grouping is not None:
            notes.append(
                f"Rows of one group correlate by about {self.grouping.correlation:.2f}, which typicality and "
                "intervals allow for."
            )
        notes += [caveat.note for caveat in (*self._singularities, *self._caveats)]
        distribution = self.typicality_model.distribution
        if isinstance(distribution, HotellingDistribution) and (
            distribution.freedom is None or not self.follows_hotelling
        ):
            notes.append("Typicality only ranks rows here: no held-out rows have made it a probability.")
        return tuple(notes)

    def warn(self) -> None:
        # Only a pooled covariance can be singular and still fit; a class's own one raises.
        if self.estimation.options.pooling:
            for caveat in self._singularities:
                warn("The pooled covariance is singular. ", caveat.note, *caveat.remedy)
        for caveat in self._caveats:
            warn(caveat.note, *caveat.remedy)

    @cached_property
    def _singularities(self) -> tuple[Caveat, ...]:
        return tuple(singularities(self.estimation, self.screening))

    @cached_property
    def _caveats(self) -> tuple[Caveat, ...]:
        of_selection = self.selection.caveats() if self.selection else ()
        return (
            *self._too_many_outliers(),
            *of_selection,
            *near_collinearity(self.estimation, self.densities, self.screening),
        )

    def _too_many_outliers(self) -> Iterator[Caveat]:
        if self.outlier_rule is None:
            return
        share = 1 - self.estimation.moments.weight.sum() / self.outlier_rule.class_weight.sum()
        if share > _MANY_OUTLIERS:
            yield Caveat(
                f"{share:.0%} of the rows look wild, so the classes may be skewed or not normal.",
                (" Take logs of skewed columns, or leave out ", Option("robust", True), "."),
            )

    def _outliers_note(self, rule: OutlierRule) -> str:
        total = rule.class_weight.sum()
        n_outliers = round(total - self.estimation.moments.weight.sum(), 6)
        note = f"Set aside as outliers: {n_outliers:,.10g} of {counted(total, 'row')}."
        features = (self.selection or self.estimation).features
        unjudged = np.setdiff1d(np.arange(features.n_numeric), rule.columns)
        if unjudged.size:
            names = features.list(unjudged)
            note += f" They were not looked for in {names}, where half of a class has one value."
        return note


def fit_gaussian(
    source: Source,
    options: CovarianceOptions,
    features: Schema,
    priors: Priors | None = None,
    *,
    hold_out: bool = True,
) -> Fit:
    """Fit to all the rows of a source. Unless `hold_out`, nothing is done for typicality or for groups."""
    check_classes(source, features)
    if not options.robust:
        return _fit_rows(source, options, features, priors, hold_out)

    rule = OutlierRule.of(source, features)
    # A wild row is still a member of its class, so it counts in the priors.
    shares = rule.class_weight / rule.class_weight.sum() if priors is None else priors
    fit = _fit_rows(rule.without_outliers(source), options, features, shares, hold_out)
    outliers = rule.flags(source) if isinstance(source, Rows) else None
    return replace(fit, has_given_priors=priors is not None, outlier_rule=rule, outliers=outliers)


def fit_moments(
    moments: Moments,
    options: CovarianceOptions,
    features: Schema,
    priors: Priors | None,
    source: Source | None = None,
) -> Fit:
    """`source` lets the fit look at the rows again, where the options or the rounding call for it."""
    _check_fittable(moments, options, features)
    shares = class_priors(moments.classes, moments.weight, priors, declared=True)
    moments = options.in_working_units(moments)
    scatters = None
    if options.needs_rows:
        assert source is not None
        scatters = from_rows.scatters(source, moments, options)
    estimation = Estimation(moments, options, features, scatters)
    estimated = estimation.quick()
    if estimated is None and source is not None and moments.is_dense:
        # A matrix of squares has too few digits left to judge this rank, so take the roots from the rows.
        roots = source.summarise(partial(Moments.of, form=options.form, roots=True))
        estimation = replace(estimation, moments=roots.in_units(moments.unit))
    densities, screening = estimated or estimation.thorough()
    return Fit(estimation, densities, screening, shares, has_given_priors=priors is not None)


def check_classes(source: Source, features: Schema) -> None:
    """Refuse an identifier before any pass, where the rows are at hand and each counts once."""
    if isinstance(source, Rows) and source.weights is None and not features.has_declared_classes:
        check_not_identifier(len(source.labels.levels), len(source))


def class_priors(classes: Labels, weight: Floats, priors: Priors | None, declared: bool = False) -> Floats:
    """The priors as given, or else the class frequencies. `declared` classes are never an identifier."""
    if not len(classes):
        raise InputError(
            "There are no rows, or every ",
            Option("weight", python="sample weight"),
            " is zero. Give rows of two or more classes.",
        )
    if len(classes) == 1:
        raise InputError(
            f"The rows have only one class, {listing(classes)}. Give rows of two or more classes."
        )
    if not (declared or (weight % 1).any()):
        check_not_identifier(len(classes), int(weight.sum()))
    return weight / weight.sum() if priors is None else read_priors(priors, len(classes), classes)


def _check_fittable(moments: Moments, options: CovarianceOptions, features: Schema) -> None:
    class_priors(moments.classes, moments.weight, None, features.has_declared_classes)
    if moments.weight.sum() == len(moments.classes) and not moments.within.diagonal().any():
        raise InputError(
            "Each class has one row, which leaves no spread to estimate. Add more rows than classes."
        )
    most_axes = min(features.n_numeric, len(moments.classes) - 1)
    if options.rank is not None and options.rank > most_axes:
        raise InputError(
            Option("rank"), f" is {options.rank}, but there are only {most_axes} canonical axes. Lower it."
        )


class _FirstPass(NamedTuple):
    """The moments, and a sample of the rows if the fit will need one."""

    moments: Moments
    sample: Sample | None

    @classmethod
    def of(cls, options: CovarianceOptions, hold_out: bool, rows: Rows) -> "_FirstPass":
        moments = Moments.of(rows, options.form)
        if options.select:
            return cls(moments, Sample.of(rows, SMALL))
        if hold_out and (options.is_regularised or rows.groups is not None):
            affordable = max(_SAMPLE_CELLS // max(rows.numbers.shape[1], 1), _FEWEST_SAMPLED)
            return cls(moments, Sample.of(rows, SampleSize(evenly=min(SMALL.evenly, affordable))))
        return cls(moments, None)

    def merge(self, other: "_FirstPass") -> "_FirstPass":
        sample = None
        if self.sample is not None and other.sample is not None:
            sample = self.sample.merge(other.sample)
        return _FirstPass(self.moments.merge(other.moments), sample)


def _fit_rows(
    source: Source,
    options: CovarianceOptions,
    features: Schema,
    priors: Priors | None,
    hold_out: bool,
    n_selected: int | None = None,
) -> Fit:
    """Everything but the search for outliers. A sparse selection takes `n_selected` columns, if given."""
    moments, sample = source.summarise(partial(_FirstPass.of, options, hold_out))
    if options.select:
        assert sample is not None
        _check_fittable(moments, options, features)
        selection = select(moments, sample, options, features, _densities_of, n_selected)
        selected = narrowed(source, selection.columns)
        on_selected = options.on_selected(len(selection.columns))
        fit = _fit_rows(
            selected, on_selected, features.select(selection.columns.tolist()), priors, hold_out=False
        )
        fit = replace(fit, selection=selection)
    else:
        selected = source
        fit = fit_moments(moments, options, features, priors, source)
    if sample is None or not hold_out:
        return fit

    if sample.rows.groups is not None:
        fit = replace(fit, grouping=Grouping.of(selected, fit.estimation.moments, fit.densities))
    if fit.follows_hotelling:
        return fit
    if options.covariance_estimator:
        sample = Sample.of(from_rows.as_copies(source))
    distances = _held_out_distances(fit, source, sample)
    return replace(fit, held_out=distances.typicality_model(fit.densities, sample, moments.weight))


def _densities_of(rows: Rows, options: CovarianceOptions) -> Densities:
    features = replace(Schema.unnamed(rows.numbers.shape[1]), has_declared_classes=True)
    options = options.with_rank_at_most(len(rows.labels.levels) - 1)
    return _fit_rows(rows, options, features, None, hold_out=False).scoring


def _held_out_distances(fit: Fit, source: Source, sample: Sample) -> HeldOutDistances:
    """In closed form where there is one, and otherwise by refits."""
    rows = sample.rows
    options = fit.options
    is_whole = len(rows) == sample.n_source_rows
    is_independent = rows.groups is None and rows.time is None
    # In more rows than a sample holds, one row sways neither a selection nor a user's estimator.
    if is_independent and not (is_whole and (options.select or options.covariance_estimator)):
        rows = replace(rows, numbers=fit.estimation.features.narrow(rows.numbers))
        return distances_by_downdates(rows, fit.estimation, fit.densities, fit.screening.floor)
    if not is_whole and rows.time is None and not (options.select or options.needs_rows):
        return distances_by_refits(rows, _refits_to_source(fit, source, sample))
    return distances_by_refits(rows, _refits_to_sample(fit, sample))


def _refits_to_sample(fit: Fit, sample: Sample) -> Iterator[Refit]:
    """Repeat the whole fit, selection included, without each fold of the sample."""
    features = replace((fit.selection or fit.estimation).features, has_declared_classes=True)
    options = replace(fit.options, rank=None)
    n_selected = len(fit.selection.columns) if fit.selection else None
    for others, held, _ in split_sample(sample):
        with suppress(InputError):  # A fold may leave too few rows for a fit.
            refitted = _fit_rows(others, options, features, None, hold_out=False, n_selected=n_selected)
            yield Refit(held, refitted.estimation, refitted.densities)


def _refits_to_source(fit: Fit, source: Source, sample: Sample) -> Iterator[Refit]:
    """Fit all the rows but those of each fold's groups, since a fit to the sample alone would be worse."""
    assert sample.rows.groups is not None
    splits = Splits.of(sample.rows, sample.keys)
    names, codes = sample.rows.groups
    fold_of_group = np.empty(len(names), np.intp)
    fold_of_group[codes] = splits.folds
    # Where the whole fit needed the digits of roots, so do these.
    roots = not fit.estimation.moments.is_dense

    def moments_by_fold(rows: Rows) -> Summaries:
        assert rows.groups is not None
        positions = np.searchsorted(names, rows.groups.levels).clip(max=len(names) - 1)
        is_sampled = names[positions] == rows.groups.levels
        folds: Indices = np.where(is_sampled, fold_of_group[positions], NEVER)[rows.groups.codes]
        parts = (rows.take(folds == fold) for fold in (*range(splits.n_folds), NEVER))
        return Summaries(Moments.of(part, fit.options.form, roots=roots) for part in parts)

    by_fold = source.summarise(moments_by_fold)
    features = replace(fit.estimation.features, has_declared_classes=True)
    for fold in range(splits.n_folds):
        with suppress(InputError):
            others = merge_all(by_fold[:fold] + by_fold[fold + 1 :])
            refitted = fit_moments(others, replace(fit.options, rank=None), features, None)
            yield Refit(np.flatnonzero(splits.folds == fold), refitted.estimation, refitted.densities)
