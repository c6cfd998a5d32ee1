"""The options of LDA and QDA, and the covariances they make from moments."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from discrimen.errors import InputError, Option
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.rows.arrays import Floats


@dataclass(frozen=True)
class CovarianceOptions:
    """The fields mean what the estimators' parameters of the same names do. LDA is ``pooling=1``."""

    pooling: float = 1.0
    shrinkage: float | Literal["auto"] | None = None
    reg_param: float = 0.0
    ddof: int = 0
    diagonal: bool = False
    rank: int | None = None
    predictive: bool = False
    covariance_estimator: Callable[[Floats], Floats] | None = None
    select: Literal["stepwise", "sparse"] | None = None
    robust: bool = False

    def __post_init__(self) -> None:
        self._check_values()
        chosen = {Option(name) for name in _OPTIONS if getattr(self, name)}
        if 0 < self.pooling < 1:
            chosen.add(Option("pooling"))
        if self.shrinkage == "auto":
            chosen.add(_AUTO_SHRINKAGE)
        for option, rivals, reason in _CONFLICTS:
            for rival in rivals:
                if option in chosen and rival in chosen:
                    raise InputError(
                        option, " cannot be combined with ", rival, f": {reason}. Leave one out."
                    )

    def _check_values(self) -> None:
        for name in ("pooling", "reg_param"):
            check_option(name, getattr(self, name), _is_fraction, "a number from 0 to 1")
        for name in ("diagonal", "predictive", "robust"):
            check_option(name, getattr(self, name), is_flag, "True or False")
        check_option("shrinkage", self.shrinkage, _is_shrinkage, "a number from 0 to 1, or auto")
        check_option("ddof", self.ddof, lambda value: _is_fraction(value) and value in (0, 1), "0 or 1")
        check_option("rank", self.rank, is_count, "a whole number from 1 up")
        check_option(
            "select", self.select, lambda value: value in (None, "stepwise", "sparse"), "stepwise or sparse"
        )

    @property
    def shared(self) -> bool:
        return bool(self.pooling == 1)

    @property
    def fixed_shrinkage(self) -> float:
        return 0.0 if self.shrinkage is None or self.shrinkage == "auto" else float(self.shrinkage)

    @property
    def adds_ridge(self) -> bool:
        return bool(self.shrinkage or self.reg_param)

    @property
    def needs_rows(self) -> bool:
        """Whether the scatters need a second look at the rows."""
        return self.shrinkage == "auto" or self.covariance_estimator is not None

    @property
    def is_regularised(self) -> bool:
        """Whether it makes anything but sample covariances and blends of them."""
        return bool(self.adds_ridge or self.diagonal or self.covariance_estimator)

    @property
    def form(self) -> Form:
        """Of the moments that the first pass must gather."""
        if self.select:
            return "pooled" if self.select == "stepwise" else "diagonal"
        if self.diagonal:
            return "diagonal"
        return "pooled" if self.shared and not self.needs_rows else "per_class"

    def with_rank_at_most(self, n_axes: int) -> "CovarianceOptions":
        return replace(self, rank=self.rank and min(self.rank, n_axes))

    def on_selected(self, n_columns: int) -> "CovarianceOptions":
        """Once the columns are chosen. A sparse choice may outnumber the rows, so it is shrunk."""
        is_settled = self.shrinkage is not None or self.diagonal or self.predictive or self.needs_rows
        shrinkage = "auto" if self.select == "sparse" and not is_settled else self.shrinkage
        return replace(self, select=None, shrinkage=shrinkage).with_rank_at_most(n_columns)

    def blend(self, weight: Floats) -> tuple[Floats, float]:
        """The multiples of its own scatter and of the pooled one that make each class's covariance."""
        own = weight - self.ddof
        pooled = float(own.sum())
        if self.pooling and pooled <= 0:
            raise InputError(
                f"There are {weight.sum():g} rows for {len(weight)} classes, which leaves nothing to "
                "estimate a covariance from. Add rows; weights count as frequencies."
            )
        own_multiples = (1 - self.pooling) / np.where(own > 0, own, np.inf)
        return own_multiples, self.pooling / pooled if self.pooling else 0.0

    @property
    def unshrunk_share(self) -> float:
        """What is left of a blend after a fixed shrinkage and `reg_param`."""
        return (1 - self.fixed_shrinkage) * (1 - self.reg_param)

    def multiples(self, weight: Floats) -> Floats:
        """For LDA's covariance or each of plain QDA's, the multiple of its scatter that it is."""
        own_multiples, pooled_multiple = self.blend(weight)
        return np.array([pooled_multiple]) if self.shared else own_multiples

    def freedom(self, weight: Floats) -> Floats:
        """The degrees of freedom of those scatters."""
        return np.array([weight.sum() - len(weight)]) if self.shared else weight - 1

    def covariances(
        self, moments: Moments, scatters: Sequence[Covariance] | None = None, floor: Floats | float = 0.0
    ) -> Iterator[Covariance]:
        """One shared covariance, or one per class, in the moments' units. Each is made when it is asked for.

        `scatters` replaces the moments' own when a second look at the rows has improved on them.
        """
        own_multiples, pooled_multiple = self.blend(moments.weight)
        pooled = []
        if self.pooling:
            within = Covariance.of(moments.within) if scatters is None else Covariance.sum(scatters)
            pooled = [within.times(pooled_multiple).plus(self.pooling * floor)]
        if self.shared:
            yield self._shrunk(pooled[0], moments.unit)
            return
        own_scatters = scatters or map(Covariance.of, moments.scatters)
        for scatter, multiple in zip(own_scatters, own_multiples, strict=True):
            yield self._shrunk(Covariance.sum([scatter.times(multiple), *pooled]), moments.unit)

    def _shrunk(self, covariance: Covariance, unit: Floats) -> Covariance:
        """Towards its mean variance by a fixed shrinkage, and then towards the data's I by `reg_param`."""
        if self.fixed_shrinkage:
            covariance = covariance.shrink(self.fixed_shrinkage, float(covariance.variances().mean()))
        if self.reg_param:
            covariance = covariance.shrink(self.reg_param, unit**-2)
        return covariance

    def in_working_units(self, moments: Moments) -> Moments:
        """Shrinking towards a multiple of I compares columns with each other, so they need one unit."""
        if not (self.fixed_shrinkage or self.reg_param):
            return moments
        unit = max(moments.unit.max(), 1.0 if self.reg_param else 0.0)
        return moments.in_units(np.full_like(moments.unit, unit))

    def describe(self) -> str:
        """The model in one sentence."""
        shape = "diagonal covariance" if self.diagonal else "covariance"
        model = f"LDA: one {shape} shared by all classes" if self.shared else f"QDA: one {shape} per class"
        details = []
        if 0 < self.pooling < 1:
            details.append(f"pooling {self.pooling:g}")
        for name in ("shrinkage", "reg_param", "rank", "ddof"):
            if getattr(self, name):
                details.append(f"{name} {getattr(self, name)}")
        if self.covariance_estimator:
            details.append("a custom covariance estimator")
        if self.robust:
            details.append("outliers set aside by the minimum covariance determinant")
        if self.predictive:
            details.append("predictive Student-t densities")
        return f"{model}, with {', '.join(details)}." if details else f"{model}."


_OPTIONS = ("shrinkage", "reg_param", "diagonal", "rank", "predictive", "covariance_estimator")
_AUTO_SHRINKAGE = Option("shrinkage", "auto")
_CONFLICTS = (
    (
        Option("predictive"),
        [Option(name) for name in (*_OPTIONS, "pooling") if name != "predictive"],
        "Geisser's densities hold for the plain sample covariance alone",
    ),
    (
        Option("covariance_estimator"),
        [Option("diagonal"), Option("shrinkage")],
        "each estimates the covariance",
    ),
    (Option("diagonal"), [_AUTO_SHRINKAGE], "that shrinks only correlations, and a diagonal model has none"),
)


def check_option(name: str, value: object, is_valid: Callable[[object], bool], expected: str) -> None:
    if not is_valid(value):
        option = Option(name, python=f"The {name!r} parameter")
        raise InputError(option, f" is {value!r}. It must be {expected}.")


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def is_count(value: object) -> bool:
    return value is None or (isinstance(value, numbers.Integral) and int(value) >= 1)


def _is_fraction(value: object) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) <= 1


def _is_shrinkage(value: object) -> bool:
    return value is None or _is_fraction(value) or (isinstance(value, str) and value == "auto")
