"""Several readings of one specimen, under the two-level normal model.

A specimen's true values vary about its class's mean with a covariance B, and its readings about those with
a covariance W. LDA's own covariance is Σ = B + W. Only the mean x̄ of m readings tells the class:

    x̄ ~ N(μ_k, B + W/m)

Along whitened axes Σ is 1, B is the correlation r of two readings, and x̄ has the variance r + (1 − r)/m.
Multiplying the readings' likelihoods would take that as 1/m.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.errors import RowError
from discrimen.gaussian.covariance.factors import Factor, SingularFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import squares
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.missing_patterns import MissingPatterns


@dataclass(frozen=True)
class ReadingCorrelation:
    """The correlation of two readings of one specimen, along axes in which the model's covariance is I."""

    axes: Floats  # (n_axes, dimension) orthonormal
    along_axes: Floats  # (n_axes,) from 0 to under 1
    elsewhere: float  # in all other directions

    def whiten_mean(self, vectors: Floats, n_readings: int) -> Floats:
        """Rescale whitened vectors so that the mean of so many readings has the covariance I."""
        correlations = np.append(self.along_axes, self.elsewhere)
        return self._divide(vectors, np.sqrt(correlations + (1 - correlations) / n_readings))

    def whiten_within(self, vectors: Floats) -> Floats:
        """Rescale whitened vectors so that readings have the covariance I about their specimen."""
        return self._divide(vectors, np.sqrt(1 - np.append(self.along_axes, self.elsewhere)))

    def _divide(self, vectors: Floats, deviations: Floats) -> Floats:
        """The last deviation is for all directions outside the axes."""
        gains = 1 / deviations
        return vectors * gains[-1] + ((vectors @ self.axes.T) * (gains[:-1] - gains[-1])) @ self.axes


def specimen_posteriors(
    densities: Densities, correlation: ReadingCorrelation, cells: Cells, groups: Indices, log_priors: Floats
) -> Floats:
    """Give each row the posterior of its specimen, from all that specimen's rows.

    Parameters
    ----------
    densities : Densities
        With one covariance for all classes.
    correlation : ReadingCorrelation
    cells : Cells
        Missing values are integrated out.
    groups : ndarray of shape (n_rows,)
        A whole number for each row, which is the same for the readings of one specimen.
    log_priors : ndarray of shape (n_classes,) or (n_rows, n_classes)

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
    """
    check_cells(cells.numbers, range(len(cells.numbers)), cells.allow_missing)
    _, first_rows, specimens, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    log_priors = _by_specimen(log_priors, first_rows, specimens)
    factor = densities.factors[0]
    # The origin is the most central class, since the centre itself may lie off the span of dependent columns.
    central = squares(densities.quadratic.positions).argmin()
    positions = densities.quadratic.positions - densities.quadratic.positions[central]
    offsets = densities.kept_columns(cells.numbers - densities.means[central])
    order = np.argsort(specimens, kind="stable")
    starts = np.cumsum(sizes) - sizes

    scores = np.empty((len(sizes), len(densities.means)))
    with np.errstate(all="ignore"):
        means = np.add.reduceat(offsets[order], starts) / sizes[:, None]
        is_complete = ~np.isnan(means).any(axis=1)
        for size in np.unique(sizes[is_complete]).tolist():
            chosen = is_complete & (sizes == size)
            points = correlation.whiten_mean(factor.whiten(means[chosen]), size)
            scores[chosen] = _linear_scores(points, correlation.whiten_mean(positions, size))
        for specimen in np.flatnonzero(~is_complete):
            readings = offsets[order[starts[specimen] : starts[specimen] + sizes[specimen]]]
            scores[specimen] = _incomplete_scores(factor, correlation, positions, readings)

    is_lost = ~np.isfinite(scores).all(axis=1)
    if is_lost.any():
        raise RowError(
            int(first_rows[is_lost].min()),
            "is of a specimen so far from every class that its scores overflow. "
            "Check its values and their units.",
        )
    return softmax(scores + log_priors)[specimens]


def _by_specimen(log_priors: Floats, first_rows: Indices, specimens: Indices) -> Floats:
    if log_priors.ndim == 1:
        return log_priors
    of_specimen = log_priors[first_rows]
    differs = ~np.isclose(log_priors, of_specimen[specimens]).all(axis=1)
    if differs.any():
        raise RowError(
            int(differs.argmax()),
            "has other priors than an earlier reading of its specimen. "
            "Give all its readings the same priors.",
        )
    return of_specimen


def _linear_scores(points: Floats, positions: Floats) -> Floats:
    """−½|point − position|², less the term that all classes share."""
    return points @ positions.T - 0.5 * squares(positions)


def _incomplete_scores(
    factor: Factor, correlation: ReadingCorrelation, positions: Floats, readings: Floats
) -> Floats:
    """(n_classes,) for one specimen whose readings lack some cells.

    The joint density of m readings falls with their spread about their mean, and with that mean's distance
    from the class. Integrating out the missing cells leaves the least sum of the two over all their values.
    """
    n_readings = len(readings)

    # Readings that lack the same cells count through their mean alone.
    patterns, pattern_of, counts = np.unique(
        np.isnan(readings), axis=0, return_inverse=True, return_counts=True
    )
    means = np.array([readings[pattern_of.ravel() == i].mean(axis=0) for i in range(len(patterns))])
    points, _ = factor.whiten_observed(np.nan_to_num(means), MissingPatterns(patterns))
    shares = counts / n_readings
    centre = shares @ points

    # Normal equations for a step along each direction in which a pattern's mean is unknown.
    unseen = [_unseen_directions(factor, missing) for missing in patterns]
    owner = np.repeat(np.arange(len(patterns)), [len(directions) for directions in unseen])
    directions = np.concatenate(unseen)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    within = correlation.whiten_within(directions)
    between = correlation.whiten_mean(directions, n_readings) * shares[owner, None]
    centring = np.diag(counts) - np.outer(counts, shares)
    gram = (within @ within.T) * centring[np.ix_(owner, owner)] + between @ between.T

    point = correlation.whiten_mean(centre, n_readings)
    targets = correlation.whiten_mean(positions, n_readings)
    spread_slopes = counts[owner] * np.vecdot(within, correlation.whiten_within(points - centre)[owner])
    slopes = spread_slopes + (point - targets) @ between.T
    explained = np.vecdot(slopes, np.linalg.solve(gram, slopes.T).T)
    return _linear_scores(point, targets) + 0.5 * explained


def _unseen_directions(factor: Factor, missing: Mask) -> Floats:
    """The whitened directions in which a row that lacks these columns may lie anywhere."""
    if isinstance(factor, SingularFactor):
        return factor.unseen_directions(missing)
    steps = np.zeros((np.count_nonzero(missing), len(missing)))
    steps[np.arange(len(steps)), missing] = 1
    whitened = factor.whiten(steps)
    return whitened / np.abs(whitened).max(axis=1, keepdims=True)
