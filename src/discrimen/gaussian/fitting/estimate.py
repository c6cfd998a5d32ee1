"""From moments and covariance options to class densities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discrimen.errors import AUTOMATIC, InputError, Option, counted, listing
from discrimen.gaussian.covariance.covariance import Covariance, Span
from discrimen.gaussian.covariance.factors import DenseFactor, Factor
from discrimen.gaussian.covariance.factors.dense import runs_on_one_thread
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import DiagonalScatter, root_of
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile, mean_contraction
from discrimen.gaussian.density.typicality import HotellingDistribution
from discrimen.gaussian.fitting.rank import (
    COMFORTABLE_NOISE,
    RankScreening,
    column_noise,
    involved,
    screen_columns,
    screen_combinations,
    stands_clear,
)
from discrimen.kernels.threads import run_in_order, thread_count
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.table.schema import Schema

# A ridge below this share of a variance does not regularise it.
_NEGLIGIBLE_RIDGE = 1e-10
_FEWEST_THREADED_COLUMNS = 200  # a smaller factor takes less time than handing it to a thread
REGULARISE = (Option("shrinkage", 0.1), " or ", AUTOMATIC, ".")


class SingularClassError(InputError, np.linalg.LinAlgError):
    """A class of its own covariance has no spread in some direction."""


def all_constant() -> InputError:
    return InputError("Every feature is constant, so none can tell the classes apart. Add one that varies.")


@dataclass(frozen=True)
class Estimation:
    """Moments and options, which together give the covariances and their factors."""

    moments: Moments  # in the options' working units
    options: CovarianceOptions
    features: Schema
    scatters: Sequence[Covariance] | None = None  # from a second look at the rows

    def covariances(self, floor: Floats | float = 0.0) -> Iterator[Covariance]:
        """One shared covariance, or one for each class, in the moments' units."""
        return self.options.covariances(self.moments, self.scatters, floor)

    def matrices(self) -> list[Floats]:
        """The covariances in the data's units, with every column and no floor."""
        unit = self.moments.unit
        return [covariance.dense() * unit * unit[:, None] for covariance in self.covariances()]

    def quick(self) -> tuple[Densities, RankScreening] | None:
        """The densities, unless a covariance is so near singular that it needs `thorough`."""
        has_ridge = self.options.adds_ridge and all(map(_has_ridge, self.covariances()))
        if has_ridge:
            screening = RankScreening.keeping_all(len(self.moments.unit))
        else:
            screening = _with_some_column(screen_columns(self.moments))
        factors = self._factor_each(screening, checked=not has_ridge)
        if factors is None:
            return None
        return self._densities(factors, screening), screening

    def thorough(self) -> tuple[Densities, RankScreening]:
        """The densities, once the rank has been judged."""
        screening = _with_some_column(screen_columns(self.moments))
        # A class of full rank shows that no column depends on others, even if an outlier swamps them.
        has_class_of_full_rank = not self.options.pooling and any(
            self._factor(covariance, k, screening, COMFORTABLE_NOISE)
            for k, covariance in enumerate(self.covariances())
        )
        if not has_class_of_full_rank:
            screening = screen_combinations(self.moments)
        return self.with_screening(screening), screening

    def with_screening(self, screening: RankScreening) -> Densities:
        """The densities in the given columns and directions. A class that is singular there is refused."""
        # Screening has settled the rank of anything that holds the pooled covariance.
        checked = not (self.options.pooling or self.options.reg_param)
        factors = []
        for k, covariance in enumerate(self.covariances(screening.floor)):
            factor = self._factor(covariance, k, screening, checked=checked)
            if factor is None:
                raise self._singular(covariance, k, screening)
            factors.append(factor)
        return self._densities(factors, screening)

    def distribution(self, dimension: int) -> HotellingDistribution:
        """Hotelling's T² where the rows allow it, and otherwise chi-squared.

        A blend of scatters is taken as one Wishart matrix, with Satterthwaite's degrees of freedom.
        """
        weight = self.moments.weight
        own_freedom = weight - 1
        other_freedom = own_freedom.sum() - own_freedom
        own_multiples, pooled_multiple = self.options.blend(weight)
        # A class's own scatter is part of the pooled one too.
        own_multiples = own_multiples + pooled_multiple
        bias = own_multiples * own_freedom + pooled_multiple * other_freedom
        spread = own_multiples**2 * own_freedom + pooled_multiple**2 * other_freedom

        is_wishart = not (self.options.diagonal or self.options.covariance_estimator)
        has_enough_rows = (spread > 0).all() and (bias**2 > (dimension - 1) * spread).all()
        if is_wishart and has_enough_rows:
            return HotellingDistribution(bias * mean_contraction(weight), bias**2 / spread)
        return HotellingDistribution(mean_contraction(weight))

    def has_slight_ridge(self, densities: Densities) -> bool:
        """Whether the ridge lowers a usual squared distance by under a tenth of its standard deviation."""
        if not isinstance(densities.factors[0], DenseFactor):
            return False
        limit = 0.1 * np.sqrt(2 * densities.dimension)
        return all(
            covariance.ridge[densities.kept] @ precisions < limit
            for covariance, precisions in self.precisions(densities)
        )

    def precisions(self, densities: Densities) -> Iterator[tuple[Covariance, Floats]]:
        """Each covariance that has a dense factor, with the diagonal of its inverse over the kept columns."""
        for covariance, factor in zip(self.covariances(), densities.factors, strict=True):
            if isinstance(factor, DenseFactor):
                yield covariance, factor.stretch(1 / self.moments.unit[densities.kept]).precision_diagonal

    def _noise(self, covariance: Covariance, k: int, kept: Indices, share: float | None) -> Floats:
        means = self.moments.mean if self.options.shared else self.moments.mean[k : k + 1]
        sizes = np.abs(means).max(axis=0) / self.moments.unit
        return column_noise(covariance, sizes[kept], self.moments.rounding[kept], share)

    def _factor_each(self, screening: RankScreening, checked: bool) -> list[Factor] | None:
        """None as soon as one fails. LAPACK has threads of its own, so only the kernel runs on ours."""
        can_share_out = (
            not self.options.shared and self.moments.is_dense and runs_on_one_thread(len(screening.kept))
        )

        def factor_one(numbered: tuple[int, Covariance]) -> Factor:
            k, covariance = numbered
            factor = self._factor(covariance, k, screening, COMFORTABLE_NOISE, checked)
            if factor is None:
                raise np.linalg.LinAlgError
            return factor

        factors: list[Factor] = []
        threads = thread_count() if can_share_out and len(screening.kept) >= _FEWEST_THREADED_COLUMNS else 1
        try:
            run_in_order(factor_one, enumerate(self.covariances(screening.floor)), factors.append, threads)
        except np.linalg.LinAlgError:
            return None
        return factors

    def _factor(
        self,
        covariance: Covariance,
        k: int,
        screening: RankScreening,
        share: float | None = None,
        checked: bool = True,
    ) -> Factor | None:
        """The factor of class k's covariance. None if it has none, or if `checked` and it is mostly noise."""
        covariance = covariance.take(screening.kept)
        with np.errstate(all="ignore"):
            try:
                if screening.span is None:
                    factor = covariance.factor()
                else:
                    factor = covariance.singular_factor(screening.span)
            except np.linalg.LinAlgError:
                return None
            if checked and not stands_clear(factor, self._noise(covariance, k, screening.kept, share)):
                return None
        return factor

    def _densities(self, factors: list[Factor], screening: RankScreening) -> Densities:
        unit = self.moments.unit[screening.kept]
        in_data_units = tuple(factor.stretch(unit) for factor in factors)
        return Densities(self.moments.mean, screening.kept, in_data_units, self._profile(screening.rank))

    def _profile(self, dimension: int) -> Profile:
        weight = self.moments.weight
        if not self.options.predictive:
            return Profile(np.ones(len(weight)))
        freedom = np.broadcast_to(self.options.freedom(weight), len(weight))
        if (freedom < dimension).any():
            raise InputError(
                Option("predictive"),
                f" needs at least {dimension} degrees of freedom, one per feature, and there are "
                f"{freedom.min():g}. Use ",
                *REGULARISE,
            )
        own_multiples, pooled_multiple = self.options.blend(weight)
        contraction = (own_multiples + pooled_multiple) * mean_contraction(weight)
        return Profile(contraction, freedom - dimension + 1)

    def _singular(self, covariance: Covariance, k: int, screening: RankScreening) -> SingularClassError:
        if self.options.pooling:
            return SingularClassError("The pooled covariance is not positive definite.", " Use ", *REGULARISE)
        kept = screening.kept
        covariance = covariance.take(kept)
        weight = self.moments.weight[k]
        noise = self._noise(covariance, k, kept, None)
        is_constant = covariance.variances() <= noise**2
        is_diagonal = isinstance(covariance.unscaled, DiagonalScatter)
        if weight <= 1 or (weight <= screening.rank and not is_diagonal):
            cause = f"a covariance of its own needs more rows than the {screening.rank} features"
        elif is_constant.any():
            cause = f"column {self.features.list(kept[is_constant])} is constant within it"
        else:
            collinear = _collinear(covariance, noise, screening.span)
            cause = f"columns {self.features.list(kept[collinear])} are collinear within it"
        return SingularClassError(
            f"The covariance of class {listing([self.moments.classes[k]])} is singular: "
            f"it has {counted(weight, 'row')}, and {cause}.",
            " Blend in the pooled covariance with ",
            Option("pooling", 0.5),
            ", or use ",
            AUTOMATIC,
            ".",
        )


def _has_ridge(covariance: Covariance) -> bool:
    return bool((covariance.ridge > _NEGLIGIBLE_RIDGE * covariance.variances()).all())


def _with_some_column(screening: RankScreening) -> RankScreening:
    if not screening.kept.size:
        raise all_constant()
    return screening


def _collinear(covariance: Covariance, noise: Floats, span: Span | None) -> Mask:
    """The columns of the directions in which one class is flat, apart from those in which all are."""
    span = span or Span(np.sqrt(covariance.variances()), np.eye(len(noise)))
    _, spreads, axes = np.linalg.svd(root_of(covariance.within(span).scatter))
    spreads = np.pad(spreads, (0, len(axes) - len(spreads)))
    directions = axes @ span.basis.T
    is_flat = spreads <= np.linalg.norm(directions * noise / span.scale, axis=1)
    is_flat[-1] = True
    return involved(directions[is_flat])
