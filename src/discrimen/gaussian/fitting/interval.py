"""How far a posterior could move with another training sample.

With a scatter W of ν degrees of freedom in p columns, and a mean of n rows, a row's offset u from that mean
and its true squared distance δ² are tied by draws whose distributions are known:

    uᵀW⁻¹u · χ²(ν − p + 1) = (δ + z/√n)² + χ²(p − 1)/n,        |W| / |Σ| = χ²(ν) · χ²(ν − 1) ⋯ χ²(ν − p + 1)

Solving for δ² and |Σ| at each seeded draw gives plausible true scores. These are the draws of the
normal-inverse-Wishart posterior, less its bias towards large distances, which spoils coverage as p grows.
Where the rows came in groups, n and ν are those of as many independent rows as they are worth.
"""

from collections.abc import Callable
from itertools import cycle
from numbers import Real
from typing import NamedTuple

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.errors import InputError, Option, warn
from discrimen.gaussian.covariance.options import CovarianceOptions, check_option
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import squares
from discrimen.gaussian.fitting.groups import Grouping
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, block_rows
from discrimen.rows.missing_patterns import MissingPatterns

# As many draws as put this many beyond each end of the interval, within these bounds.
_DRAWS_BEYOND = 50
_FEWEST_DRAWS = 1_000
_MOST_DRAWS = 20_000


class _Covariances(NamedTuple):
    """Draws of the true covariances."""

    # From rows to their squared distances from the estimated means: (n_rows, n_draws, n_classes).
    squared_distances: Callable[[Floats], Floats]
    log_determinants: Floats | float  # (n_draws, n_classes), up to a term that all classes share


class _SampleSizes(NamedTuple):
    """What the training rows are worth, as so many independent ones."""

    rows: Floats  # (n_classes,) behind each mean
    freedom: Floats  # (n_covariances,) ν
    multiples: Floats  # (n_covariances,) each covariance is this times a scatter of ν degrees of freedom

    @classmethod
    def of(
        cls, options: CovarianceOptions, weight: Floats, grouping: Grouping | None, dimension: int
    ) -> "_SampleSizes":
        freedom = options.freedom(weight)
        multiples = options.multiples(weight)
        fewest = 0 if options.diagonal else dimension - 1
        if (freedom <= fewest).any():
            raise InputError(
                "There are too few rows to say how far the covariance could move. Fit more rows or fewer "
                "features, or use ",
                Option("diagonal", True),
                ".",
            )
        if grouping is None:
            return cls(weight, freedom, multiples)
        effective, scale = grouping.scatter_distribution(weight, pooled=options.shared)
        # However few the groups, the rows within them keep the scatter of full rank.
        enough = np.minimum(np.maximum(effective, fewest + 2), freedom)
        return cls(grouping.effective_rows(weight), enough, multiples * scale * effective / enough)


def posterior_quantiles(
    densities: Densities,
    options: CovarianceOptions | None,
    weight: Floats,
    log_priors: Floats,
    rows: Floats,
    level: float,
    grouping: Grouping | None = None,
) -> Floats:
    """(2, n_rows, n_classes) the ends of a central interval. A row's do not depend on the other rows."""
    check_option("level", level, _is_level, "between 0 and 1")
    options = _unregularised(options)
    tail = (1 - level) / 2
    n_draws = round(np.clip(_DRAWS_BEYOND / tail, _FEWEST_DRAWS, _MOST_DRAWS))
    ends = np.empty((2, len(rows), len(weight)))
    order, starts, sizes = MissingPatterns(np.isnan(rows)).runs
    for start, size in zip(starts, sizes, strict=True):
        members = order[start : start + size]
        observed = ~np.isnan(rows[members[0]])
        marginal = densities.marginal(observed)
        if not marginal.kept.size:
            ends[:, members] = softmax(log_priors)
            continue
        sample_sizes = _SampleSizes.of(options, weight, grouping, marginal.dimension)
        draws = _Draws(marginal, options, sample_sizes, n_draws)
        for block in row_blocks(size, max(1, 4 * block_rows(len(weight)) // n_draws)):
            chosen = members[block]
            scores = draws.scores(marginal.kept_columns(rows[chosen][:, observed]))
            ends[:, chosen] = np.quantile(softmax(scores + log_priors), [tail, 1 - tail], axis=1)
    return ends


def _is_level(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def _unregularised(options: CovarianceOptions | None) -> CovarianceOptions:
    """Regularising trades spread for a bias that the rows cannot measure, so an interval would mislead."""
    if options is None:
        raise _no_intervals(Option("covariance_estimator"))
    for name in ("shrinkage", "reg_param", "rank"):
        if getattr(options, name):
            raise _no_intervals(Option(name))
    if 0 < options.pooling < 1:
        raise _no_intervals(Option("pooling"))
    if options.select == "sparse":
        raise _no_intervals(Option("select", "sparse"))
    if options.select:
        warn("These intervals take the selected features as given. Another sample may select others.")
    return options


def _no_intervals(cause: Option) -> InputError:
    return InputError(
        "Intervals are known only for sample covariances and their diagonals, and this fit used ",
        cause,
        ". Fit it without.",
    )


class _Draws:
    """Plausible true parameters, as far as scores depend on them."""

    def __init__(
        self, densities: Densities, options: CovarianceOptions, sizes: _SampleSizes, n_draws: int
    ) -> None:
        self._densities = densities
        self._means = densities.kept_columns(densities.means)
        self._sizes = sizes
        self._n_draws = n_draws
        self._random = np.random.default_rng(0)
        # The error in each mean: along a row's offset from it, and squared across that offset.
        shape = (n_draws, len(sizes.rows))
        self._along = self._random.standard_normal(shape) / np.sqrt(sizes.rows)
        self._across = self._chi_squared(densities.dimension - 1, shape) / sizes.rows
        if options.diagonal:
            self._covariances = self._diagonal()
        elif options.shared:
            self._covariances = self._shared()
        else:
            self._covariances = self._own()

    def scores(self, rows: Floats) -> Floats:
        """(n_rows, n_draws, n_classes) log densities."""
        squared = self._covariances.squared_distances(rows)
        lengths = np.sqrt((squared - self._across).clip(min=0))
        return -0.5 * ((lengths - self._along) ** 2 + self._covariances.log_determinants)

    def _own(self) -> _Covariances:
        """A covariance for each class: the two identities above, as they stand."""
        _, freedom, multiples = self._sizes
        shape = (self._n_draws, len(self._means))
        last = self._densities.dimension - 1
        stretch = self._chi_squared(freedom - last, shape) * multiples
        log_determinants = self._densities.log_determinants - np.log(stretch)
        for i in reversed(range(last)):
            log_determinants -= np.log(self._chi_squared(freedom - i, shape) * multiples)

        def squared_distances(rows: Floats) -> Floats:
            return self._densities.quadratic.squared_distances(rows)[:, None] * stretch

        return _Covariances(squared_distances, log_determinants)

    def _diagonal(self) -> _Covariances:
        """Each variance is drawn alone."""
        shape = (self._means.shape[1], self._n_draws)
        stretches = [
            self._chi_squared(freedom, shape) * multiple
            for freedom, multiple in zip(self._sizes.freedom, self._sizes.multiples, strict=True)
        ]
        log_stretches = np.transpose([np.log(stretch).sum(axis=0) for stretch in stretches])

        def squared_distances(rows: Floats) -> Floats:
            classes = zip(self._means, cycle(self._densities.factors), cycle(stretches))
            by_class = [factor.whiten(rows - mean) ** 2 @ stretch for mean, factor, stretch in classes]
            return np.stack(by_class, axis=2)

        return _Covariances(squared_distances, self._densities.log_determinants - log_stretches)

    def _shared(self) -> _Covariances:
        """Only the span of the means matters, and one direction out of it: a small Wishart matrix."""
        factor = self._densities.factors[0]
        origin = self._means[0]
        basis, positions = np.linalg.qr(factor.whiten(self._means[1:] - origin).T)
        # The first mean is the origin, and no mean has a part in the last direction.
        positions = np.pad(positions, ((0, 1), (1, 0)))
        size = len(positions)

        # Bartlett's triangle, with the degrees of freedom that are right for any one direction.
        diagonal = np.arange(size)
        freedom = self._sizes.freedom - len(basis) + 1 - diagonal
        roots = np.tril(self._random.standard_normal((self._n_draws, size, size)), -1) * (freedom > 0)
        roots[:, diagonal, diagonal] = np.sqrt(self._chi_squared(freedom, (self._n_draws, size)))
        roots *= np.sqrt(self._sizes.multiples)
        targets = positions.T @ roots

        def squared_distances(rows: Floats) -> Floats:
            whitened = factor.whiten(rows - origin)
            inside = whitened @ basis
            outside = np.sqrt(squares(whitened - inside @ basis.T))
            points = np.column_stack([inside, outside]) @ roots
            squared: Floats = (
                squares(points)[:, :, None] - 2 * points @ targets.mT + squares(targets)[:, None]
            )
            return squared.transpose(1, 0, 2)

        return _Covariances(squared_distances, 0.0)

    def _chi_squared(self, freedom: Floats | float, shape: tuple[int, int]) -> Floats:
        """Zero where there are no degrees of freedom."""
        return self._random.gamma(np.maximum(freedom, 0) / 2, 2, shape)
