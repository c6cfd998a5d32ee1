"""Fitting each class's own directions of spread, where the classes have had to share one covariance.

`classifier/directions.py` has the formula. The directions are the principal axes of a class's scatter, so
they hold its summary and not its rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.learners.learner import Member
from discrimen.classifier.directions import Directions, fading
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import squares
from discrimen.rows.arrays import Floats, Indices


def own_directions(shared: Densities, cases: Cases, held: HeldOut) -> Iterator[Sequence[Member]]:
    """Offers them as one member. All is worked out where the shared covariance is the identity."""
    (factor,) = shared.factors
    columns = shared.kept
    n_classes = len(cases.priors)
    sizes = np.bincount(cases.codes)
    most_stored = settings.COVARIANCE_CELLS // max(1, n_classes * len(columns))
    rank = min(sizes.max() - 1, len(columns), most_stored)
    if rank < 2 or not len(held.codes):
        return

    centre = shared.centre[columns]
    offsets = cases.rows.numbers[:, columns] - centre
    whitened = factor.whiten(np.nan_to_num(offsets))
    folds = list(cases.folds(held))
    judged_rows = [whitened[held.positions[fold.judged]] for fold in folds]

    scores = np.empty((len(held.codes), n_classes))
    axes = np.zeros((n_classes, rank, len(columns)))
    means = np.empty((n_classes, len(columns)))
    for k, end in enumerate(np.cumsum(sizes).tolist()):
        members = slice(end - sizes[k], end)
        rows = whitened[members]
        weights = cases.rows.frequencies[members]
        for fold, judged in zip(folds, judged_rows, strict=True):
            own = np.flatnonzero(held.codes[fold.judged] == k)
            in_fold = _Spread.of(rows, weights * fold.fitted[members])
            scores[fold.judged, k] = in_fold.held_out_scores(judged, own, fold.removed[own])
        spread = _Spread.of(rows, weights)
        leading = spread.principal_axes()[:rank]
        axes[k, : len(leading)] = leading
        means[k] = spread.mean

    directions = factor.pull_back(axes.reshape(-1, len(columns))).reshape(axes.shape)
    scorer = Directions(columns, centre, directions, np.einsum("krj,kj->kr", axes, means))
    scores *= fading(~np.isnan(offsets[held.positions]))
    yield [Member(scorer, scores, (f"each class's own spread, along {rank} directions",))]


class _Spread(NamedTuple):
    """One class's rows about their mean."""

    weight: float
    mean: Floats
    root: Floats  # (n_rows, p), with rootᵀ·root the scatter
    trace: float  # of the scatter

    @classmethod
    def of(cls, rows: Floats, weights: Floats) -> "_Spread":
        weight = float(weights.sum())
        mean = weights @ rows / weight
        root = (rows - mean) * np.sqrt(weights)[:, None]
        return cls(weight, mean, root, float(squares(root).sum()) + 1e-9)

    def principal_axes(self) -> Floats:
        """(n_rows, p) the longest first, with squared lengths that are their shares of the trace."""
        _, vectors = np.linalg.eigh(self.root @ self.root.T)
        axes: Floats = vectors[:, ::-1].T @ self.root / np.sqrt(self.trace)
        return axes

    def held_out_scores(self, judged: Floats, own: Indices, removed: Floats) -> Floats:
        """uᵀSu / trace(S) for the judged rows. Those at `own` each take a weight `removed` out of the class.

        The scatter S then loses a term of rank one, and the mean moves away from the row.
        """
        along = squares(judged @ self.root.T - self.root @ self.mean)
        scores = along / self.trace
        squared_lengths = squares(judged[own] - self.mean)
        stretch = self.weight / (self.weight - removed)
        lost_trace = removed * stretch * squared_lengths
        trace = np.maximum(self.trace - lost_trace, 1e-6 * self.trace)
        scores[own] = stretch**2 * (along[own] - lost_trace * squared_lengths) / trace
        return scores
