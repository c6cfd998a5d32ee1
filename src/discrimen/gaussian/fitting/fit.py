"""Fitting LDA and QDA to a source of rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from discrimen.bayes.priors import Priors, read_priors
from discrimen.data.arrays import Floats, Labels
from discrimen.data.features import Features
from discrimen.data.limits import check_not_identifier
from discrimen.data.rows import Rows, Source, Summaries
from discrimen.data.sample import SMALL, Sample, SampleSize
from discrimen.errors import InputError, Option, listing, warn
from discrimen.gaussian.covariance import from_rows
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.typicality import HotellingDistribution, OwnClassDistribution
from discrimen.gaussian.fitting.canonical import CanonicalAxes, reduce_rank
from discrimen.gaussian.fitting.caveats import Caveat, near_collinearity, singularities
from discrimen.gaussian.fitting.estimate import Estimation
from discrimen.gaussian.fitting.held_out_distances import distribution_by_downdates, distribution_by_refits
from discrimen.gaussian.fitting.screening import Screening
from discrimen.gaussian.fitting.selection import Selection, narrowed, select

# A sample that serves typicality alone should take little memory, however wide the rows.
_SAMPLE_CELLS = 4_000_000
_FEWEST_SAMPLED = 200


@dataclass(frozen=True)
class Fit:
    """Fitted densities, with the steps behind them that the estimators and the statistics need."""

    estimation: Estimation
    densities: Densities  # before any reduction of rank
    screening: Screening
    priors: Floats  # those of the fit: new priors move neither the axes nor a reduced-rank model
    has_given_priors: bool
    selection: Selection | None = None  # all else is then of the selected columns alone
    own_class: OwnClassDistribution | None = None  # from held-out rows

    @property
    def options(self) -> CovarianceOptions:
        """As it was asked for."""
        return (self.selection or self.estimation).options

    @cached_property
    def scoring(self) -> Densities:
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
        if options.diagonal or options.covariance_estimator or options.select:
            return False
        return not options.adds_ridge or self.estimation.has_slight_ridge(self.densities)

    @cached_property
    def distribution(self) -> HotellingDistribution | OwnClassDistribution:
        return self.own_class or self.estimation.distribution(len(self.screening.kept))

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [self.estimation.options.describe(), *([self.selection.note] if self.selection else [])]
        notes += [note for note, *_ in (*singularities(self.estimation, self.screening), *self._caveats)]
        if isinstance(self.distribution, HotellingDistribution) and (
            self.distribution.freedom is None or not self.follows_hotelling
        ):
            notes.append("Typicality only ranks rows here: no held-out rows have made it a probability.")
        return tuple(notes)

    def warn(self) -> None:
        # Only a pooled covariance can be singular and still fit; a class's own one raises.
        if self.estimation.options.pooling:
            for message in singularities(self.estimation, self.screening):
                warn("The pooled covariance is singular. ", *message)
        for message in self._caveats:
            warn(*message)

    @cached_property
    def _caveats(self) -> tuple[Caveat, ...]:
        of_selection = self.selection.caveats() if self.selection else ()
        return (*of_selection, *near_collinearity(self.estimation, self.densities, self.screening))


def fit_gaussian(
    source: Source,
    options: CovarianceOptions,
    features: Features,
    priors: Priors | None = None,
    *,
    hold_out: bool = True,
) -> Fit:
    """Unless `hold_out`, no rows are held out for typicality's sake."""
    check_classes(source, features)
    if not options.select and not (hold_out and options.is_regularised):
        moments = source.summarise(partial(Moments.of, form=options.form))
        return fit_moments(moments, options, features, priors, source)
    moments, sample = source.summarise(partial(_moments_and_sample, options))
    fit = _fit_summaries(moments, sample, options, features, priors, source)
    if not hold_out or fit.follows_hotelling:
        return fit
    sample = Sample.of(from_rows.as_copies(source)) if options.covariance_estimator else sample
    return replace(fit, own_class=_own_class_distribution(fit, sample))


def check_classes(source: Source, features: Features) -> None:
    """Refuse an identifier before any pass, where the rows are at hand and each counts once."""
    if isinstance(source, Rows) and source.weights is None and not features.has_declared_classes:
        check_not_identifier(len(source.labels.levels), len(source))


def _moments_and_sample(options: CovarianceOptions, rows: Rows) -> Summaries:
    affordable = max(_SAMPLE_CELLS // max(rows.numbers.shape[1], 1), _FEWEST_SAMPLED)
    size = SMALL if options.select else SampleSize(evenly=min(SMALL.evenly, affordable))
    return Summaries([Moments.of(rows, options.form), Sample.of(rows, size)])


def _fit_summaries(
    moments: Moments,
    sample: Sample,
    options: CovarianceOptions,
    features: Features,
    priors: Priors | None,
    source: Source,
    size: int | None = None,
) -> Fit:
    if not options.select:
        return fit_moments(moments, options, features, priors, source)
    _check_fittable(moments, options, features)
    selection = select(moments, sample, options, features, _densities_of, size)
    source, options = narrowed(source, selection.columns), options.on_selected(len(selection.columns))
    fit = fit_gaussian(source, options, features.select(selection.columns.tolist()), priors, hold_out=False)
    return replace(fit, selection=selection)


def _densities_of(rows: Rows, options: CovarianceOptions) -> Densities:
    features = Features(rows.numbers.shape[1], has_declared_classes=True)
    options = options.with_rank_at_most(len(rows.labels.levels) - 1)
    return fit_gaussian(rows, options, features, hold_out=False).scoring


def _own_class_distribution(fit: Fit, sample: Sample) -> OwnClassDistribution | None:
    """Refit where there is no closed form. In more rows than a sample holds, one row sways no selection."""
    options, selection, is_whole = fit.options, fit.selection, len(sample.rows) == sample.n_source_rows
    is_independent = sample.rows.groups is None and sample.rows.time is None
    if is_independent and not (is_whole and (selection or options.covariance_estimator)):
        rows = replace(sample.rows, numbers=fit.estimation.features.narrow(sample.rows.numbers))
        return distribution_by_downdates(rows, fit.estimation, fit.densities, fit.screening.floor)
    features = replace((selection or fit.estimation).features, has_declared_classes=True)
    options, size = replace(options, rank=None), len(selection.columns) if selection else None

    def refit(rows: Rows) -> tuple[Estimation, Densities]:
        moments, own_sample = _moments_and_sample(options, rows)
        refitted = _fit_summaries(moments, own_sample, options, features, None, rows, size)
        return refitted.estimation, refitted.densities

    return distribution_by_refits(sample, fit.estimation.moments.weight, refit)


def fit_moments(
    moments: Moments,
    options: CovarianceOptions,
    features: Features,
    priors: Priors | None,
    source: Source | None = None,
) -> Fit:
    """`source` lets the fit look at the rows again, where the options or the rounding call for it."""
    _check_fittable(moments, options, features)
    shares = class_priors(moments.classes, moments.weight, priors, declared=True)
    moments = options.in_working_units(moments)
    scatters = from_rows.scatters(source, moments, options) if options.needs_rows else None
    estimation = Estimation(moments, options, features, scatters)
    estimated = estimation.quick()
    if estimated is None and source is not None and moments.is_dense:
        # A matrix of squares has too few digits left to judge this rank, so take the roots from the rows.
        roots = source.summarise(partial(Moments.of, form=options.form, roots=True))
        estimation = replace(estimation, moments=roots.in_units(moments.unit))
    return Fit(estimation, *(estimated or estimation.thorough()), shares, priors is not None)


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


def _check_fittable(moments: Moments, options: CovarianceOptions, features: Features) -> None:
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
