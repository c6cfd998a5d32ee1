"""Gradient boosting by scikit-learn, on bins of ours, with its trees copied into a `Forest`."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from discrimen.auto import settings
from discrimen.classifier.trees import LAST_BIN, Bytes, Forest
from discrimen.data.arrays import Floats, Indices

_CHECKED_ROWS = 64


class BinnedRows(NamedTuple):
    bins: Bytes  # (n_inputs, n_rows)
    codes: Indices
    weights: Floats

    def take(self, rows: Any) -> "BinnedRows":
        return BinnedRows(self.bins[:, rows], self.codes[rows], self.weights[rows])

    def for_library(self) -> tuple[Floats, Indices, Floats | None]:
        is_weighted = (self.weights != 1).any()
        inputs = np.where(self.bins, self.bins, np.nan)
        inputs[~self.bins.any(axis=1)] = 0  # The library fails on an input that is all missing.
        return inputs.T, self.codes, self.weights if is_weighted else None


class Pace(NamedTuple):
    rate: float
    n_rounds: int  # at most
    n_leaves: int


class Boosted(NamedTuple):
    forest: Forest  # whose sums are log likelihoods, since the library starts from the priors
    n_rounds: int
    gains: Floats  # (n_inputs,) the training loss that the splits on each saved


class _Watched(HistGradientBoostingClassifier):  # type: ignore[misc]
    """The library has no public way to follow a fit, or to stop it from another thread."""

    after_round: Callable[[int], bool]
    stops_early: bool

    def _should_stop(self, scores: list[float]) -> bool:
        return self.after_round(self.n_trees_per_iteration_) or (
            self.stops_early and bool(super()._should_stop(scores))
        )


def boost(
    rows: BinnedRows, judged: BinnedRows | None, pace: Pace, seed: int, after_round: Callable[[int], bool]
) -> Boosted:
    """Keep the rounds that do best on the judged rows, if any. `after_round` returns whether to give up."""
    library = _Watched(
        learning_rate=pace.rate,
        max_iter=pace.n_rounds,
        max_leaf_nodes=pace.n_leaves,
        min_samples_leaf=settings.FEWEST_IN_A_LEAF,
        l2_regularization=settings.LEAF_PENALTY,
        max_features=settings.SHARE_OF_INPUTS,
        early_stopping=True,
        n_iter_no_change=max(3, round(settings.PATIENCE / pace.rate)),
        tol=settings.LEAST_PROGRESS,
        random_state=seed,
    )
    library.after_round, library.stops_early = after_round, judged is not None
    checked = rows.take(slice(None, None, -(-len(rows.codes) // _CHECKED_ROWS)))
    X, y, weights = (judged or checked).for_library()
    # The limit is this thread's own. OpenMP's threads would hang a forked process.
    with _openmp().limit(limits=1):
        library.fit(*rows.for_library(), X_val=X, y_val=y, sample_weight_val=weights)
        expected = library.decision_function(checked.for_library()[0]).reshape(len(checked.codes), -1).T
    forest, classes = copy_forest(library), library.classes_[-len(expected) :]
    if np.ptp(forest.sums(checked.bins, classes[-1] + 1)[classes] - expected, axis=1).max() > 1e-6:
        raise RuntimeError(
            f"The trees of scikit-learn {sklearn.__version__} could not be copied. Upgrade discrimen."
        )
    n_rounds = 1 + int(np.argmax(library.validation_score_[1:])) if judged else library.n_iter_
    nodes = np.concatenate([tree.nodes for trees in library._predictors for tree in trees])
    splits = nodes[nodes["is_leaf"] == 0]
    gains = np.bincount(splits["feature_idx"], splits["gain"], len(rows.bins)).astype(np.float64)
    kept = Forest(*(array[: n_rounds * len(classes)] for array in vars(forest).values()))
    return Boosted(kept, n_rounds, gains)


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def copy_forest(library: Any) -> Forest:
    """The library lists a node before its children. The side without the missing values moves."""
    trees = [tree.nodes for trees in library._predictors for tree in trees]
    # Of two classes, only the second has a score.
    classes = np.tile(library.classes_[-library.n_trees_per_iteration_ :], library.n_iter_)
    n_inputs, n_splits = library.n_features_in_, library.max_leaf_nodes - 1
    leaves, inputs = np.zeros((2, len(trees), n_splits), np.intp)
    cuts, values = np.full((len(trees), n_splits), LAST_BIN, np.uint8), np.zeros((len(trees), n_splits + 1))
    fields = ["is_leaf", "value", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right"]
    for t, nodes in enumerate(trees):
        leaf_of, j = {0: 0}, 0
        for node, (is_leaf, value, column, threshold, missing_left, left, right) in enumerate(
            nodes[fields].tolist()
        ):
            if is_leaf:
                values[t, leaf_of[node]] = value
                continue
            leaves[t, j], cut = leaf_of[node], int(min(threshold, LAST_BIN))
            if missing_left:
                inputs[t, j], cuts[t, j], stays, moves = column, cut, left, right
            else:
                inputs[t, j], cuts[t, j], stays, moves = n_inputs + column, LAST_BIN - cut, right, left
            leaf_of[stays], leaf_of[moves], j = leaf_of[node], j + 1, j + 1
    return Forest(classes, leaves.astype(np.uint8), inputs, cuts, values)
