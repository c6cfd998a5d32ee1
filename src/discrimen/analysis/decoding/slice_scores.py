"""What decoding finds: scores for each slice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import rankdata

from discrimen.bayes.posterior import log_softmax, sigmoid, softmax
from discrimen.errors import counted, listing
from discrimen.results.display import Result, TextTable, cut_short, number, p_value, percent
from discrimen.rows.arrays import Floats, Indices, Labels, Mask

SIGNIFICANT = 0.05
_MOST_SLICES = 10  # in the printed table


@dataclass(frozen=True, repr=False)
class Decoding(Result):
    """How well each slice tells the classes apart, in rows that its model was not fitted to.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    probabilities : ndarray of shape (n_rows, n_slices, n_classes)
        Each slice's own model's, from the fold that holds the row out. Where a splitter holds a row out
        several times it is their mean, and where it never does, NaN.
    auc, accuracy, log_loss : ndarray of shape (n_slices,)
        Over the held-out predictions of all folds together. With `generalize` the shape is (n_slices,
        n_slices): the training slice, then the test slice. Past two classes, the AUC is the mean of each
        class's against the rest.
    chance : dict
        Those three scores of a model that knows only the classes' shares.
    patterns : ndarray of shape (n_features, n_slices), or (n_classes, n_features, n_slices) past two classes
        Haufe's activation patterns, of a fit to all rows: how much each feature rises with a unit of log
        odds for the second class. Past two classes, with a unit of each class's lead over the mean score.
    p_values : ndarray of shape (n_slices,), or None without `permutations`
        Of each slice's own model, corrected for testing all the slices.
    n_permutations : int
    folds : tuple of pairs of ndarray
        The positions of each fold's training rows and test rows.
    """

    classes: Labels
    probabilities: Floats
    auc: Floats
    accuracy: Floats
    log_loss: Floats
    chance: dict[str, float]
    patterns: Floats
    p_values: Floats | None
    n_permutations: int
    folds: tuple[tuple[Indices, Indices], ...]

    def _remarks(self) -> Iterator[str]:
        n_rows, n_slices, _ = self.probabilities.shape
        yield (
            f"Decoding {listing(self.classes)} from {counted(n_slices, 'slice')} of "
            f"{counted(n_rows, 'row')}, in {counted(len(self.folds), 'fold')}."
        )
        if self.p_values is not None:
            runs = significant_runs(self.p_values)
            names = [str(first) if first == last else f"{first} to {last}" for first, last in runs]
            yield (
                f"Slices above chance, at {SIGNIFICANT:.0%} over all slices by "
                f"{counted(self.n_permutations, 'permutation')}: {', '.join(names) or 'none'}."
            )
        if self.auc.ndim == 2:
            yield "The scores hold every pair of training and test slice. The table shows their diagonal."

    def _tables(self) -> Iterator[TextTable]:
        auc, accuracy, log_loss = (
            scores.diagonal() if scores.ndim == 2 else scores
            for scores in (self.auc, self.accuracy, self.log_loss)
        )
        shown = np.sort(np.argsort(-auc, kind="stable")[:_MOST_SLICES])
        rows = []
        for at in shown:
            row = {
                "Slice": str(at),
                "AUC": number(auc[at]),
                "Accuracy": percent(accuracy[at]),
                "Log loss": number(log_loss[at]),
            }
            if self.p_values is not None:
                row["p"] = p_value(self.p_values[at])
            rows.append(row)
        note = (
            f"Chance is an AUC of 0.5, an accuracy of {percent(self.chance['accuracy'])} and a log loss of "
            f"{number(self.chance['log_loss'])}."
        )
        yield TextTable.of("Held-out scores", rows, note + cut_short(len(shown), len(auc), "best", "slices"))


def significant_runs(p_values: Floats) -> list[tuple[int, int]]:
    """The first and last slice of each run of significant ones."""
    steps = np.diff((p_values <= SIGNIFICANT).astype(int), prepend=0, append=0)
    firsts = np.flatnonzero(steps > 0)
    lasts = np.flatnonzero(steps < 0) - 1
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def posteriors(scores: Floats) -> Floats:
    """(n_rows, n_slices, n_classes) from (n_scores, n_slices, n_rows). A lone score is log odds."""
    if len(scores) == 1:
        return np.concatenate([sigmoid(-scores), sigmoid(scores)]).T
    return softmax(scores.T)


class Figures(NamedTuple):
    """Each of shape (n_models,)."""

    auc: Floats
    accuracy: Floats
    log_loss: Floats

    @classmethod
    def of(cls, scores: Floats, truth: Indices) -> Self:
        """From scores of shape (n_scores, n_models, n_rows), and each row's class."""
        if len(scores) == 1:
            return cls._of_log_odds(scores[0], truth == 1)
        logs = log_softmax(np.moveaxis(scores, 0, -1))
        auc = np.mean([_auc(logs[:, :, k], truth == k) for k in range(len(scores))], axis=0)
        accuracy = (scores.argmax(axis=0) == truth).mean(axis=1)
        log_loss = -logs[:, np.arange(len(truth)), truth].mean(axis=1)
        return cls(auc, accuracy, log_loss)

    @classmethod
    def _of_log_odds(cls, log_odds: Floats, is_second: Mask) -> Self:
        is_wrong = (log_odds > 0) != is_second
        # With a margin m, a right row loses log(1 + exp(−m)), and a wrong one m more. There may be millions
        # of rows and models, so the steps share one array.
        values = np.abs(log_odds)
        losses = np.einsum("ij,ij->i", values, is_wrong)
        np.negative(values, out=values)
        np.exp(values, out=values)
        np.log1p(values, out=values)
        losses += values.sum(axis=1)
        return cls(_auc(log_odds, is_second), 1 - is_wrong.mean(axis=1), losses / len(is_second))


def chance_scores(truth: Indices) -> dict[str, float]:
    """The scores of always giving the classes' shares."""
    shares = np.bincount(truth) / len(truth)
    return {"auc": 0.5, "accuracy": float(shares.max()), "log_loss": float(-shares @ np.log(shares))}


def _auc(values: Floats, is_own: Mask) -> Floats:
    """For each row of `values`, Mann and Whitney's U over the number of pairs. A tie counts half."""
    # Each value's last bit is made to carry its class, since sorting values is much faster than ranking them.
    marked = values.view(np.int64) & ~1
    marked |= is_own
    marked.view(np.float64).sort(axis=1)
    own_in_order = marked & 1
    rank_sums = np.vecdot(own_in_order, np.arange(1, len(is_own) + 1)).astype(np.float64)
    # Values that differ in no other bit may be ties, which need their mid-ranks.
    marked -= own_in_order
    in_order = marked.view(np.float64)
    has_ties = (in_order[:, 1:] == in_order[:, :-1]).any(axis=1)
    if has_ties.any():
        rank_sums[has_ties] = rankdata(values[has_ties], axis=1) @ is_own
    n_own = int(is_own.sum())
    n_others = len(is_own) - n_own
    return (rank_sums - n_own * (n_own + 1) / 2) / (n_own * n_others)
