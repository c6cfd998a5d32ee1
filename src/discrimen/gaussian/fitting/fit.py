"""Fitting LDA and QDA to a source of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from discrimen.bayes.priors import Priors, read_priors
from discrimen.data.arrays import Floats, Labels
from discrimen.data.features import Features
from discrimen.data.limits import check_not_identifier
from discrimen.data.rows import Rows, Source
from discrimen.errors import InputError, Option, listing, warn
from discrimen.gaussian.covariance import from_rows
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.rule import Rule
from discrimen.gaussian.covariance.scatter import DenseScatter
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.fitting.canonical import CanonicalAxes, reduce_rank
from discrimen.gaussian.fitting.estimate import REGULARISE, Estimation
from discrimen.gaussian.fitting.screening import Screening


@dataclass(frozen=True)
class Fit:
    """Fitted densities, with the steps behind them that the estimators and the statistics need."""

    estimation: Estimation
    densities: Densities  # before any reduction of rank
    screening: Screening
    priors: Floats  # those of the fit: new priors move neither the axes nor a reduced-rank model

    @cached_property
    def scoring(self) -> Densities:
        rank = self.estimation.rule.rank
        return self.densities if rank is None else reduce_rank(self.densities, self.priors, rank)

    @cached_property
    def axes(self) -> CanonicalAxes:
        """For a rule with a shared covariance."""
        return CanonicalAxes.of(self.densities, self.priors)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.estimation.rule.describe(), *(note for note, *_ in self._singularities())

    def warn_if_singular(self) -> None:
        """Only a pooled covariance can be singular and still fit; a class's own one raises."""
        for message in self._singularities() if self.estimation.rule.pooling else ():
            warn("The pooled covariance is singular. ", *message)

    def _singularities(self) -> Iterator[tuple[Any, ...]]:
        screening, features = self.screening, self.estimation.features
        if len(screening.kept) < len(screening.floor):
            yield (
                "Left out as constant or a combination of other columns: "
                f"{features.list(screening.dropped)}. Removing them from the data changes nothing.",
            )
        if screening.floor.any():
            yield (
                f"Column {features.list(np.flatnonzero(screening.floor))}, alone or combined, has no spread "
                "within classes but differs between them, so probabilities will be near 0 or 1.",
                " If it does not simply give the label away, use ",
                *REGULARISE,
            )


def fit_gaussian(source: Source, rule: Rule, features: Features, priors: Priors | None = None) -> Fit:
    if isinstance(source, Rows) and source.weights is None and not features.has_declared_classes:
        check_not_identifier(len(source.labels.levels), len(source))
    return fit_moments(source.summarise(partial(Moments.of, form=rule.form)), rule, features, priors, source)


def fit_moments(
    moments: Moments, rule: Rule, features: Features, priors: Priors | None, source: Source | None = None
) -> Fit:
    """`source` lets the fit look at the rows again, where the rule or the rounding calls for it."""
    shares = class_priors(moments.classes, moments.weight, priors, features.has_declared_classes)
    if moments.weight.sum() == len(moments.classes) and not moments.within.diagonal().any():
        raise InputError(
            "Each class has one row, which leaves no spread to estimate. Add more rows than classes."
        )
    most_axes = min(features.n_numeric, len(moments.classes) - 1)
    if rule.rank is not None and rule.rank > most_axes:
        raise InputError(
            Option("rank"), f" is {rule.rank}, but there are only {most_axes} canonical axes. Lower it."
        )

    estimation = _prepare(moments, rule, features, source)
    estimated = estimation.quick()
    if estimated is None and source is not None and isinstance(moments.within, DenseScatter):
        # A matrix of squares has too few digits left to judge this rank, so take the roots from the rows.
        roots = source.summarise(partial(Moments.of, form=rule.form, roots=True))
        estimation = replace(estimation, moments=roots.in_units(estimation.moments.unit))
    return Fit(estimation, *(estimated or estimation.thorough()), shares)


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


def _prepare(moments: Moments, rule: Rule, features: Features, source: Source | None) -> Estimation:
    moments, scatters = rule.in_working_units(moments), None
    if rule.needs_rows:
        assert source is not None
        if rule.covariance_estimator is None:
            scatters = from_rows.ledoit_wolf(source, moments)
        else:
            scatters = from_rows.custom(source, moments, rule.covariance_estimator)
    return Estimation(moments, rule, features, scatters)
