"""Gaussian discriminant analysis from the textbook formulas, in 60-digit arithmetic."""

import mpmath as mp
import numpy as np

mp.mp.dps = 60


def log_softmax(scores):
    top = max(scores)
    log_total = mp.log1p(mp.fsum(mp.exp(s - top) for s in sorted(scores)[:-1]))
    return [float(s - top - log_total) for s in scores]


def log_density(row, mean, covariance):
    error = row - mean
    distance = (error.T * mp.lu_solve(covariance, error))[0]
    return -(distance + mp.log(mp.det(covariance)) + len(row) * mp.log(2 * mp.pi)) / 2


def scores(X, y, rows, *, shared, priors=None):
    """log π_k + log f_k(x) under maximum-likelihood estimates, as lists of mpmath numbers."""
    groups = [[mp.matrix(row.tolist()) for row in X[y == label]] for label in np.unique(y)]
    means = [sum(group[1:], group[0]) / len(group) for group in groups]
    zero = mp.zeros(X.shape[1])
    scatters = [sum(((x - m) * (x - m).T for x in g), zero) for g, m in zip(groups, means, strict=True)]
    covariances = [
        sum(scatters, zero) / len(X) if shared else s / len(g) for s, g in zip(scatters, groups, strict=True)
    ]
    priors = priors or [mp.mpf(len(group)) / len(X) for group in groups]
    classes = list(zip(priors, means, covariances, strict=True))
    return [[mp.log(p) + log_density(mp.matrix(row.tolist()), m, c) for p, m, c in classes] for row in rows]


def log_posteriors(X, y, rows, **options):
    return np.array([log_softmax(row) for row in scores(X, y, rows, **options)])
