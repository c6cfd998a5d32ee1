"""How far a posterior could move with another training sample.

With a scatter W of ν degrees of freedom in p columns, and a mean of n rows, a row's offset u from that mean
and its true squared distance δ² are tied by draws whose distributions are known:

    uᵀW⁻¹u · χ²(ν − p + 1) = (δ + z/√n)² + χ²(p − 1)/n,        |W| / |Σ| = χ²(ν) · χ²(ν − 1) ⋯ χ²(ν − p + 1)

Solving for δ² and |Σ| at each seeded draw gives plausible true scores. These are the draws of the
normal-inverse-Wishart posterior, less its bias towards large distances, which spoils coverage as p grows.
"""

from collections.abc import Callable
from itertools import cycle
from numbers import Real
from typing import TypeAlias

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.missing_patterns import MissingPatterns
from discrimen.errors import InputError, Option, warn
from discrimen.gaussian.covariance.options import CovarianceOptions, check_option
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import squares
from discrimen.kernels.threads import row_blocks

# As many draws as put this many beyond each end of the interval, within these bounds.
_DRAWS_BEYOND = 50
_FEWEST_DRAWS, _MOST_DRAWS = 1_000, 20_000

# From rows, to draws of their squared distances from the estimated means: (n_rows, n_draws, n_classes).
_Lengths: TypeAlias = Callable[[Floats], Floats]


def posterior_quantiles(
    densities: Densities,
    options: CovarianceOptions | None,
    weight: Floats,
    log_priors: Floats,
    rows: Floats,
    level: float,
) -> Floats:
    """(2, n_rows, n_classes) the ends of a central interval. A row's do not depend on the other rows."""
    check_option(
        "level", level, lambda value: isinstance(value, Real) and 0 < float(value) < 1, "between 0 and 1"
    )
    options, tail = _unregularised(options), (1 - level) / 2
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
        draws = _Draws(marginal, options, weight, n_draws)
        for block in row_blocks(size, max(1, 4 * block_rows(len(weight)) // n_draws)):
            at: Indices = members[block]
            posteriors = softmax(draws.scores(marginal.kept_columns(rows[at][:, observed])) + log_priors)
            ends[:, at] = np.quantile(posteriors, [tail, 1 - tail], axis=1)
    return ends


def _unregularised(options: CovarianceOptions | None) -> CovarianceOptions:
    """Regularising trades spread for a bias that the rows cannot measure, so an interval would mislead."""
    if options is None:
        used = [Option("covariance_estimator")]
    else:
        used = [Option(name) for name in ("shrinkage", "reg_param", "rank") if getattr(options, name)]
        used += [Option("pooling")] * (0 < options.pooling < 1)
        used += [Option("select", "sparse")] * (options.select == "sparse")
    if options is None or used:
        raise InputError(
            "Intervals are known only for sample covariances and their diagonals, and this fit used ",
            used[0],
            ". Fit it without.",
        )
    if options.select:
        warn("These intervals take the selected features as given. Another sample may select others.")
    return options


class _Draws:
    """Plausible true parameters, as far as scores depend on them."""

    def __init__(
        self, densities: Densities, options: CovarianceOptions, weight: Floats, n_draws: int
    ) -> None:
        self._densities, self._n_draws, self._random = densities, n_draws, np.random.default_rng(0)
        self._means = densities.kept_columns(densities.means)
        self._freedom, self._multiples = options.freedom(weight), options.multiples(weight)
        p, shape = len(densities.kept), (n_draws, len(weight))
        if (self._freedom <= (0 if options.diagonal else p - 1)).any():
            raise InputError(
                "There are too few rows to say how far the covariance could move. Fit more rows or fewer "
                "features, or use ",
                Option("diagonal", True),
                ".",
            )
        self._along = self._random.standard_normal(shape) / np.sqrt(weight)
        self._across = self._chi_squared(p - 1, shape) / weight
        self._log_determinants: Floats | float = 0.0  # up to a term that all classes share
        self._lengths = (
            self._diagonal() if options.diagonal else self._shared() if options.shared else self._own()
        )

    def scores(self, rows: Floats) -> Floats:
        """(n_rows, n_draws, n_classes) log densities."""
        lengths = np.sqrt((self._lengths(rows) - self._across).clip(min=0))
        return -0.5 * ((lengths - self._along) ** 2 + self._log_determinants)

    def _own(self) -> _Lengths:
        p = self._means.shape[1]
        shape = self._n_draws, len(self._means)
        ratios = (self._chi_squared(self._freedom - i, shape) * self._multiples for i in reversed(range(p)))
        first = next(ratios)
        self._log_determinants = self._densities.log_determinants - sum(map(np.log, ratios), np.log(first))
        return lambda rows: self._densities.quadratic.squared_distances(rows)[:, None] * first

    def _diagonal(self) -> _Lengths:
        shape = self._means.shape[1], self._n_draws
        ratios = [
            self._chi_squared(nu, shape) * m for nu, m in zip(self._freedom, self._multiples, strict=True)
        ]
        self._log_determinants = self._densities.log_determinants - np.transpose(
            [np.log(r).sum(axis=0) for r in ratios]
        )
        classes = list(zip(self._means, cycle(self._densities.factors), cycle(ratios)))
        return lambda rows: np.stack(
            [factor.whiten(rows - mean) ** 2 @ r for mean, factor, r in classes], axis=2
        )

    def _shared(self) -> _Lengths:
        """Only the span of the means matters, and one direction out of it: a small Wishart matrix."""
        factor, centre = self._densities.factors[0], self._means[0]
        basis, positions = np.linalg.qr(factor.whiten(self._means[1:] - centre).T)
        positions, size = np.pad(positions, ((0, 1), (1, 0))), len(positions) + 1
        # Bartlett's triangle, with the degrees of freedom that are right for any one direction.
        freedom = self._freedom - len(basis) + 1 - np.arange(size)
        roots = np.tril(self._random.standard_normal((self._n_draws, size, size)), -1) * (freedom > 0)
        roots[:, np.arange(size), np.arange(size)] = np.sqrt(
            self._chi_squared(freedom, (self._n_draws, size))
        )
        roots *= np.sqrt(self._multiples)
        targets = positions.T @ roots

        def lengths(rows: Floats) -> Floats:
            whitened = factor.whiten(rows - centre)
            inside = whitened @ basis
            moved = np.column_stack([inside, np.sqrt(squares(whitened - inside @ basis.T))]) @ roots
            squared: Floats = squares(moved)[:, :, None] - 2 * moved @ targets.mT + squares(targets)[:, None]
            return squared.transpose(1, 0, 2)

        return lengths

    def _chi_squared(self, freedom: Floats | float, shape: tuple[int, int]) -> Floats:
        """Zero where there are no degrees of freedom."""
        return self._random.gamma(np.maximum(freedom, 0) / 2, 2, shape)
