"""From moments and covariance options to class densities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discrimen.data.arrays import Floats, Indices
from discrimen.data.features import Features
from discrimen.errors import AUTOMATIC, InputError, Option, listing
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.factors import DenseFactor, Factor
from discrimen.gaussian.covariance.factors.dense import runs_on_one_thread
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import DiagonalScatter
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile, mean_contraction
from discrimen.gaussian.density.typicality import HotellingDistribution
from discrimen.gaussian.fitting.screening import (
    COMFORTABLE_NOISE,
    Screening,
    column_noise,
    flat_directions,
    involved,
    screen_rank,
    stands_clear,
)
from discrimen.kernels.threads import run_in_order, thread_count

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
    moments: Moments  # in the options' working units
    options: CovarianceOptions
    features: Features
    scatters: Sequence[Covariance] | None = None  # from a second look at the rows

    def covariances(self, floor: Floats | float = 0.0) -> Iterator[Covariance]:
        return self.options.covariances(self.moments, self.scatters, floor)

    def quick(self) -> tuple[Densities, Screening] | None:
        """The densities, unless a covariance is so near singular that it needs `thorough`."""
        has_ridge = ((c.ridge > _NEGLIGIBLE_RIDGE * c.variances()).all() for c in self.covariances())
        if self.options.adds_ridge and all(has_ridge):
            screening = Screening(np.arange(len(self.moments.unit)), np.zeros_like(self.moments.unit))
            factors = self._factor_each(self.covariances(), screening.kept, checked=False)
        else:
            screening = self._screen(thorough=False)
            factors = self._factor_each(self.covariances(screening.floor), screening.kept, checked=True)
        return None if factors is None else (self._densities(factors, screening), screening)

    def thorough(self) -> tuple[Densities, Screening]:
        screening = self._screen(thorough=False)
        # A class of full rank shows that no column is redundant, even if an outlier swamps the others.
        own = () if self.options.pooling else enumerate(self.covariances())
        if not any(self._factor(covariance, k, screening.kept) for k, covariance in own):
            screening = self._screen(thorough=True)
        return self.with_screening(screening), screening

    def with_screening(self, screening: Screening) -> Densities:
        # Screening has settled the rank of anything that holds the pooled covariance.
        factors, checked = [], not (self.options.pooling or self.options.reg_param)
        for k, covariance in enumerate(self.covariances(screening.floor)):
            if (factor := self._factor(covariance, k, screening.kept, checked=checked)) is None:
                raise self._singular(covariance, k, screening.kept)
            factors.append(factor)
        return self._densities(factors, screening)

    def matrices(self) -> list[Floats]:
        """The covariances in the data's units, with every column and no floor."""
        unit = self.moments.unit
        return [c.dense() * unit * unit[:, None] for c in self.covariances()]

    def distribution(self, n_kept: int) -> HotellingDistribution:
        """Hotelling's T² where the rows allow it, with Satterthwaite's degrees of freedom for a blend."""
        options, weight = self.options, self.moments.weight
        own, pooled = weight - 1, weight.sum() - len(weight)
        own_multiples, pooled_multiple = options.blend(weight)
        bias = own_multiples * own + pooled_multiple * pooled
        spread = own_multiples**2 * own + pooled_multiple * (
            pooled_multiple * pooled + 2 * own_multiples * own
        )
        plain = not (options.diagonal or options.covariance_estimator)
        if plain and (spread > 0).all() and (bias**2 > (n_kept - 1) * spread).all():
            return HotellingDistribution(bias * mean_contraction(weight), bias**2 / spread)
        return HotellingDistribution(mean_contraction(weight))

    def has_slight_ridge(self, densities: Densities) -> bool:
        """Whether the ridge lowers a usual squared distance by under a tenth of its standard deviation."""
        if not all(isinstance(factor, DenseFactor) for factor in densities.factors):
            return False
        limit = 0.1 * np.sqrt(2 * len(densities.kept))
        return all(
            c.ridge[densities.kept] @ precisions < limit for c, precisions in self.precisions(densities)
        )

    def precisions(self, densities: Densities) -> Iterator[tuple[Covariance, Floats]]:
        """Each covariance that has a dense factor, with the diagonal of its inverse over the kept columns."""
        for covariance, factor in zip(self.covariances(), densities.factors, strict=True):
            if isinstance(factor, DenseFactor):
                yield covariance, factor.stretch(1 / self.moments.unit[densities.kept]).precision_diagonal

    def _screen(self, thorough: bool) -> Screening:
        screening = screen_rank(self.moments, thorough=thorough)
        if not screening.kept.size:
            raise all_constant()
        return screening

    def _noise(self, covariance: Covariance, k: int, kept: Indices, share: float | None) -> Floats:
        sizes = np.abs(self.moments.mean if self.options.shared else self.moments.mean[k : k + 1]).max(axis=0)
        return column_noise(covariance, (sizes / self.moments.unit)[kept], self.moments.rounding[kept], share)

    def _factor_each(
        self, covariances: Iterable[Covariance], kept: Indices, checked: bool
    ) -> list[Factor] | None:
        """None as soon as one fails. LAPACK has threads of its own, so only the kernel runs on ours."""
        is_serial = self.moments.is_dense and runs_on_one_thread(len(kept))

        def factor_one(numbered: tuple[int, Covariance]) -> Factor:
            k, covariance = numbered
            factor = self._factor(covariance, k, kept, COMFORTABLE_NOISE, checked)
            if factor is None:
                raise np.linalg.LinAlgError
            return factor

        factors: list[Factor] = []
        threads = thread_count() if is_serial and len(kept) >= _FEWEST_THREADED_COLUMNS else 1
        try:
            run_in_order(factor_one, enumerate(covariances), factors.append, threads)
        except np.linalg.LinAlgError:
            return None
        return factors

    def _factor(
        self,
        covariance: Covariance,
        k: int,
        kept: Indices,
        share: float | None = None,
        checked: bool = True,
    ) -> Factor | None:
        covariance = covariance.take(kept)
        try:
            with np.errstate(all="ignore"):
                factor = covariance.factor()
                clear = not checked or stands_clear(factor, self._noise(covariance, k, kept, share))
        except np.linalg.LinAlgError:
            return None
        return factor if clear else None

    def _densities(self, factors: list[Factor], screening: Screening) -> Densities:
        unit = self.moments.unit[screening.kept]
        in_data_units = tuple(factor.stretch(unit) for factor in factors)
        return Densities(self.moments.mean, screening.kept, in_data_units, self._profile(len(unit)))

    def _profile(self, n_kept: int) -> Profile:
        weight = self.moments.weight
        if not self.options.predictive:
            return Profile(np.ones(len(weight)))
        own_multiples, pooled_multiple = self.options.blend(weight)
        freedom = np.broadcast_to(self.options.freedom(weight), len(weight))
        if (freedom < n_kept).any():
            raise InputError(
                Option("predictive"),
                f" needs at least {n_kept} degrees of freedom, one per feature, and there are "
                f"{freedom.min():g}. Use ",
                *REGULARISE,
            )
        return Profile((own_multiples + pooled_multiple) * mean_contraction(weight), freedom - n_kept + 1)

    def _singular(self, covariance: Covariance, k: int, kept: Indices) -> SingularClassError:
        if self.options.pooling:
            return SingularClassError("The pooled covariance is not positive definite.", " Use ", *REGULARISE)
        covariance, weight = covariance.take(kept), self.moments.weight[k]
        noise = self._noise(covariance, k, kept, None)
        constant = covariance.variances() <= noise**2
        if weight <= 1 or (weight <= len(kept) and not isinstance(covariance.unscaled, DiagonalScatter)):
            cause = f"a covariance of its own needs more rows than the {len(kept)} features"
        elif constant.any():
            cause = f"column {self.features.list(kept[constant])} is constant within it"
        else:
            collinear = involved(flat_directions(covariance, noise)[1], noise)
            cause = f"columns {self.features.list(kept[collinear])} are collinear within it"
        return SingularClassError(
            f"The covariance of class {listing([self.moments.classes[k]])} is singular: "
            f"it has {weight:g} row{'s' * bool(weight != 1)}, and {cause}.",
            *(" Blend in the pooled covariance with ", Option("pooling", 0.5), ", or use ", AUTOMATIC, "."),
        )
