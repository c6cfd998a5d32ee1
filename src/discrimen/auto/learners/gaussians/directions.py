"""Fitting each class's own directions of spread, where the classes have had to share one covariance."""

import numpy as np

from discrimen.auto.cases import Cases, HeldOutCases
from discrimen.auto.learners.frequencies import Evidence
from discrimen.auto.weighing import log_loss, weigh
from discrimen.classifier.combinations import Sum
from discrimen.classifier.directions import Directions
from discrimen.classifier.pool import FADING
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import squares

_MOST_CELLS = 2_000_000
_LEAST_GAIN = 5.0


def with_directions(base: Evidence, shared: Densities, cases: Cases, held: HeldOutCases) -> Evidence:
    """The base plus `Directions`, if held-out rows show a gain."""
    (factor,), columns, n_classes = shared.factors, shared.kept, len(cases.priors)
    sizes = np.bincount(cases.codes)
    rank = min(sizes.max() - 1, len(columns), _MOST_CELLS // max(1, n_classes * len(columns)))
    if rank < 2 or cases.folds is not None or not len(held.codes):
        return base
    centre = shared.centre[columns]
    offsets = cases.rows.numbers[:, columns] - centre
    whitened = factor.whiten(np.nan_to_num(offsets))
    judged, scores = whitened[held.positions], np.empty((len(held.codes), n_classes))
    roots, means = np.zeros((n_classes, rank, len(columns))), np.empty((n_classes, len(columns)))
    for k, end in enumerate(np.cumsum(sizes).tolist()):
        rows, weights = whitened[end - sizes[k] : end], cases.rows.frequencies[end - sizes[k] : end]
        means[k] = weights @ rows / weights.sum()
        root = (rows - means[k]) * np.sqrt(weights)[:, None]
        spread, along = squares(root).sum() + 1e-9, squares(judged @ root.T - root @ means[k])
        scores[:, k] = along / spread
        # Without one of its rows, the class's scatter loses a term of rank one and its mean moves away.
        own = held.codes == k
        removed, lengths = cases.removed[held.positions[own]], squares(judged[own] - means[k])
        stretch = weights.sum() / (weights.sum() - removed)
        lost = removed * stretch * lengths
        scores[own, k] = stretch**2 * (along[own] - lost * lengths) / np.maximum(spread - lost, 1e-6 * spread)
        leading = np.linalg.eigh(root @ root.T)[1][:, ::-1][:, :rank].T @ root
        roots[k, : len(leading)] = leading / np.sqrt(spread)
    scores *= (~np.isnan(offsets[held.positions])).mean(axis=1, keepdims=True) ** FADING
    log_priors = np.log(cases.priors)
    both = weigh(log_priors, np.array([base.held_out, scores]), held, np.array([1.0, 0.0]), 1.0)
    if log_loss(base.held_out + log_priors, held) - both.loss < _LEAST_GAIN or not both.weights.all():
        return base
    directions = factor.pull_back(roots.reshape(-1, len(columns))).reshape(roots.shape)
    part = Directions(columns, centre, directions, np.einsum("krj,kj->kr", roots, means))
    return Evidence(Sum((base.scorer, part), tuple(both.weights.tolist())), both.scores)
