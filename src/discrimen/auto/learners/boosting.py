"""Gradient boosting of the log loss (Friedman, 2001), with Newton steps in the leaves.

Each tree is offered some inputs at random, and a few evenly spaced cuts of each from a random start.
That makes the trees differ, so that their sum is smoother than that of greedy ones, and it keeps the
histograms small.
"""

import math
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.classifier.trees import Forest
from discrimen.kernels.tree_growing import TreeGrower
from discrimen.kernels.tree_sums import LAST_BIN, Bytes
from discrimen.rows.arrays import Floats, Indices


class BinnedRows(NamedTuple):
    bins: Bytes  # (n_inputs, n_rows)
    codes: Indices  # (n_rows,) the classes
    weights: Floats  # (n_rows,)


def trees_per_round(n_classes: int) -> int:
    """One for each class, but of two classes only the second has a score."""
    return 1 if n_classes == 2 else n_classes


class Booster:
    """One fit, a few rounds at a time. It starts from the priors, so its trees sum to log likelihoods.

    It keeps the scores of some `judged` bins up to date too.
    """

    def __init__(
        self, rows: BinnedRows, n_classes: int, rate: float, seed: int, judged: Bytes | None = None
    ) -> None:
        n_inputs, n_fitted = rows.bins.shape
        bins = rows.bins if judged is None else np.hstack([rows.bins, judged])
        self._rate = rate
        self._random = np.random.default_rng(seed)
        self._n_classes = n_classes
        self._scored_classes = np.arange(n_classes)[-trees_per_round(n_classes) :]

        # Single precision is ample for steps that are this noisy, and twice as fast.
        self._weights = rows.weights.astype(np.float32)
        self._is_of_class = self._scored_classes[:, None] == rows.codes
        class_weight = np.bincount(rows.codes, rows.weights, n_classes) + 1e-3  # A fold may lack a class.
        self._log_priors = np.log(class_weight / class_weight.sum()).astype(np.float32)[:, None]
        self._scores = np.zeros((n_classes, bins.shape[1]), np.float32)

        self._lowest_bins = np.where(rows.bins, rows.bins, LAST_BIN).min(axis=1)
        self._n_gaps = (rows.bins.max(axis=1).astype(int) - self._lowest_bins).clip(0)
        self._n_offered = min(math.ceil(settings.OFFERED_SHARE * n_inputs), settings.MOST_OFFERED_INPUTS)
        # More rows can place a threshold more exactly.
        self._n_cuts = min(math.isqrt(n_fitted) // 2 + 1, LAST_BIN - 1)
        self._grower = TreeGrower(
            bins,
            n_fitted,
            n_offered=self._n_offered,
            n_cuts=self._n_cuts,
            n_leaves=settings.N_LEAVES,
            fewest_rows=settings.FEWEST_SHARING,
            penalty=settings.LEAF_PENALTY,
        )
        self._rounds: list[Forest] = []
        self._gains: list[Floats] = []

    def boost(self, n_rounds: int) -> None:
        n_trees = len(self._scored_classes)
        for inputs, cuts in zip(*self._offers(n_rounds), strict=True):
            posteriors = self._posteriors()[-n_trees:]
            residuals = (self._is_of_class - posteriors) * self._weights
            hessians = posteriors * (1 - posteriors) * self._weights
            # In units of its class's average row, the penalty is as strong for a rare class as for any.
            scale = self._weights.sum() / (hessians.sum(axis=1, keepdims=True) + 1)
            trees = self._grower.grow(scale * residuals, scale * hessians, inputs, cuts)

            steps = trees.totals[..., 0] / (trees.totals[..., 1].clip(0) + settings.LEAF_PENALTY)
            values = self._rate * steps.clip(-settings.LONGEST_STEP, settings.LONGEST_STEP)
            for scores, own_values, leaves in zip(
                self._scores[-n_trees:], values, trees.leaf_of_row, strict=True
            ):
                scores += own_values.take(leaves)
            self._rounds.append(Forest(self._scored_classes, trees.leaves, trees.inputs, trees.cuts, values))
            self._gains.append(trees.gains)

    @property
    def judged_scores(self) -> Floats:
        """(n_judged, n_classes)."""
        return self._scores[:, len(self._weights) :].T.astype(np.float64)

    @property
    def input_gains(self) -> Floats:
        """(n_inputs,) the training loss that the splits on each have saved, up to a factor."""
        n_inputs = len(self._n_gaps)
        inputs = self.forest().inputs % n_inputs
        return np.bincount(inputs.ravel(), np.ravel(self._gains), n_inputs).astype(np.float64)

    def forest(self, n_rounds: int | None = None) -> Forest:
        """The trees of the first so many rounds, or of all."""
        rounds = self._rounds[:n_rounds]
        return Forest(
            classes=np.concatenate([each.classes for each in rounds]),
            leaves=np.concatenate([each.leaves for each in rounds]),
            inputs=np.concatenate([each.inputs for each in rounds]),
            cuts=np.concatenate([each.cuts for each in rounds]),
            values=np.concatenate([each.values for each in rounds], dtype=np.float64),
        )

    def _posteriors(self) -> Floats:
        """(n_classes, n_fitted) the softmax, in single precision and with the classes first."""
        odds: Floats = self._scores[:, : len(self._weights)] + self._log_priors
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return odds

    def _offers(self, n_rounds: int) -> tuple[Indices, Bytes]:
        """Inputs (n_rounds, n_trees, n_offered), and their cuts with one more axis.

        A round's trees all get the same, so that the order of the classes does not matter.
        """
        shuffled = self._random.random((n_rounds, len(self._n_gaps))).argsort(axis=1)
        inputs = np.sort(shuffled[:, None, : self._n_offered], axis=2)
        starts = self._random.random((*inputs.shape, 1))
        shares = (starts + np.arange(self._n_cuts)) / self._n_cuts
        cuts = (self._lowest_bins[inputs, None] + shares * self._n_gaps[inputs, None]).astype(np.uint8)
        n_trees = len(self._scored_classes)
        return inputs.repeat(n_trees, axis=1), cuts.repeat(n_trees, axis=1)
