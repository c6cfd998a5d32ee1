"""Factors of a covariance Σ: a matrix W with WΣWᵀ = I, in four shapes that answer the same verbs.

- ``whiten(x)`` is x·Wᵀ, and ``pull_back(z)`` is z·W, so that one after the other solves with Σ.
  ``colour(z)`` undoes ``whiten``.
- ``whiten_observed(x, patterns)`` takes rows (..., n_rows, p) with zeros for missing values. It returns rows
  whose inner products are those under the inverse of the observed block of Σ, and its log-determinant.
- ``marginal(observed)`` is the factor of the block of Σ that a mask of columns picks.
- ``size``, ``log_determinant``, ``variances()`` and ``stretch(by)``, which changes the units of the columns.

W is square, except in a `SingularFactor`.
"""

from typing import TypeAlias

from discrimen.gaussian.covariance.factors.dense import DenseFactor
from discrimen.gaussian.covariance.factors.diagonal import DiagonalFactor
from discrimen.gaussian.covariance.factors.low_rank import LowRankFactor
from discrimen.gaussian.covariance.factors.singular import SingularFactor

Factor: TypeAlias = DenseFactor | DiagonalFactor | LowRankFactor | SingularFactor

__all__ = ["DenseFactor", "DiagonalFactor", "Factor", "LowRankFactor", "SingularFactor"]
