"""Fitting each class's own directions of spread, where the classes have had to share one covariance."""

from collections.abc import Iterator, Sequence

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.learners.learner import Member
from discrimen.classifier.directions import Directions, fading
from discrimen.data.arrays import Floats, Indices
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import squares


def own_directions(shared: Densities, cases: Cases, held: HeldOut) -> Iterator[Sequence[Member]]:
    (factor,), columns, n_classes = shared.factors, shared.kept, len(cases.priors)
    sizes = np.bincount(cases.codes)
    rank = min(sizes.max() - 1, len(columns), settings.COVARIANCE_CELLS // max(1, n_classes * len(columns)))
    if rank < 2 or not len(held.codes):
        return
    centre = shared.centre[columns]
    offsets = cases.rows.numbers[:, columns] - centre
    whitened, folds = factor.whiten(np.nan_to_num(offsets)), list(cases.folds(held))
    points = [whitened[held.positions[fold.judged]] for fold in folds]
    scores = np.empty((len(held.codes), n_classes))
    roots, means = np.zeros((n_classes, rank, len(columns))), np.empty((n_classes, len(columns)))
    for k, end in enumerate(np.cumsum(sizes).tolist()):
        members = slice(end - sizes[k], end)
        rows, weights = whitened[members], cases.rows.frequencies[members]
        for (fitted, judged, removed), new in zip(folds, points, strict=True):
            own = np.flatnonzero(held.codes[judged] == k)
            scores[judged, k] = _held_out_scores(rows, weights * fitted[members], new, own, removed[own])
        means[k], root, spread = _spread(rows, weights)
        leading = np.linalg.eigh(root @ root.T)[1][:, ::-1][:, :rank].T @ root
        roots[k, : len(leading)] = leading / np.sqrt(spread)
    directions = factor.pull_back(roots.reshape(-1, len(columns))).reshape(roots.shape)
    part = Directions(columns, centre, directions, np.einsum("krj,kj->kr", roots, means))
    scores *= fading(~np.isnan(offsets[held.positions]))
    yield [Member(part, scores, (f"each class's own spread, along {rank} directions",))]


def _spread(rows: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
    """A class's mean, a root of its scatter, and the scatter's trace."""
    mean = weights @ rows / weights.sum()
    root = (rows - mean) * np.sqrt(weights)[:, None]
    return mean, root, float(squares(root).sum()) + 1e-9


def _held_out_scores(rows: Floats, weights: Floats, judged: Floats, own: Indices, removed: Floats) -> Floats:
    """Without one of its rows, a class's scatter loses a term of rank one and its mean moves away."""
    mean, root, spread = _spread(rows, weights)
    along, lengths = squares(judged @ root.T - root @ mean), squares(judged[own] - mean)
    stretch = weights.sum() / (weights.sum() - removed)
    scores, lost = along / spread, removed * stretch * lengths
    scores[own] = stretch**2 * (along[own] - lost * lengths) / np.maximum(spread - lost, 1e-6 * spread)
    return scores
