"""The sums behind an evaluation. They merge, so a table of any length takes the same memory."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discrimen.analysis.evaluation.ranks import Ranks
from discrimen.bayes.decision import least_risk
from discrimen.bayes.priors import log_of
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels
from discrimen.data.limits import check_size

_TENTHS = 10
_RARE_EDGES = np.array([1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7])
_DOMINANT_SHARE = 0.8
# Groups are pooled into fewer clusters past this many sums, which only costs degrees of freedom.
_CLUSTERED_CELLS = 2**22


@dataclass(frozen=True)
class Tally:
    """Each sum is (n_clusters, n_classes + 1, width): by cluster of rows, and by true class.

    The classes can so be reweighted at the end. The last is for the labels that are not among them.
    Rows without groups are one cluster.
    """

    classes: Labels
    rare: int | None
    actions: Labels | None
    sums: dict[str, Floats]
    ranks: Ranks
    unseen: Counter[Any]
    n_unlabelled: float
    n_groups: int | None

    @classmethod
    def of(
        cls,
        probabilities: Floats,
        labels: Coded,
        classes: Labels,
        loss: tuple[Labels, Floats] | None = None,
        weights: Floats | None = None,
        *,
        logs: Floats | None = None,
        priors: Floats | None = None,
        groups: Coded | None = None,
        chosen: Indices | None = None,
        room: float = 1.0,
    ) -> "Tally":
        """`loss` is aligned. `logs` are the log probabilities, where those are known past underflow.

        `priors` say which class is rare, so batches that are to merge need them. `chosen` are the rows'
        actions, if a capacity keeps some from their best. `room` is as in `Ranks`.
        """
        n_classes = len(classes)
        weights = np.ones(len(probabilities)) if weights is None else weights
        positions = find_labels(labels.levels, classes)
        n_unlabelled, *by_level = np.bincount(labels.codes + 1, weights, len(positions) + 1).tolist()
        levels = zip(labels.levels.tolist(), by_level, positions, strict=True)
        unseen = Counter({label: n for label, n, position in levels if n and position == MISSING})

        used = np.flatnonzero((labels.codes != MISSING) & (weights > 0))
        truth, weights, probabilities = positions[labels.codes[used]], weights[used], probabilities[used]
        logs = log_of(probabilities) if logs is None else logs[used]
        groups = groups and groups.take(used).compact()
        most_clusters = max(2, _CLUSTERED_CELLS // (n_classes + 1) // max(n_classes, _TENTHS))
        clusters = np.zeros(len(used), np.intp) if groups is None else groups.codes % most_clusters
        known, each = truth != MISSING, np.arange(len(used))
        total = Total(clusters, np.where(known, truth, n_classes), n_classes, weights)
        predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)

        sums = {
            "confusion": total(1, predicted, n_classes),
            "expected_errors": total(1 - confidence),
            "log_loss": total(np.where(known, -logs[each, truth], 0)),
            "brier": total(brier(probabilities, probabilities[each, truth] * known)),
        }
        stated, came_true = (
            (probabilities[:, 1], truth == 1) if n_classes == 2 else (confidence, truth == predicted)
        )
        tenths = np.minimum((stated * _TENTHS).astype(np.intp), _TENTHS - 1)
        sums |= total.binned("tenths", stated, came_true, tenths, _TENTHS)
        rare = _rare_class(sums["confusion"].sum(axis=(0, 2))[:-1] if priors is None else priors)
        if rare is not None:
            bins = np.searchsorted(_RARE_EDGES, probabilities[:, rare], side="right")
            sums |= total.binned("rare", probabilities[:, rare], truth == rare, bins, len(_RARE_EDGES) + 1)
        if loss := take_losses(loss, used):
            sums |= _loss_sums(total, probabilities, truth, loss[1], None if chosen is None else chosen[used])
        ranks, n_groups = Ranks.of(logs, truth, weights, clusters, room), groups and len(groups.levels)
        return cls(classes, rare, loss and loss[0], sums, ranks, unseen, n_unlabelled, n_groups)

    def merge(self, other: "Tally") -> "Tally":
        """For batches without groups."""
        unseen = self.unseen + other.unseen
        check_size(len(unseen), 0)
        sums: dict[str, Floats] = {name: values + other.sums[name] for name, values in self.sums.items()}
        ranks, n_unlabelled = self.ranks.merge(other.ranks), self.n_unlabelled + other.n_unlabelled
        return replace(self, sums=sums, ranks=ranks, unseen=unseen, n_unlabelled=n_unlabelled)


@dataclass(frozen=True)
class Total:
    """Sums a value of each row by cluster, true class and a column of the caller's choice."""

    clusters: Indices
    truth: Indices
    n_classes: int
    weights: Floats

    def __call__(self, values: Any, column: Indices | int = 0, width: int = 1) -> Floats:
        shape = (self.clusters.max(initial=0) + 1, self.n_classes + 1, width)
        cells = (self.clusters * shape[1] + self.truth) * width + column
        return np.bincount(cells, self.weights * values, np.prod(shape)).astype(np.float64).reshape(shape)

    def powers(self, values: Floats) -> Floats:
        """As `mean_interval` takes them."""
        return np.concatenate([self(values**power) for power in range(3)], axis=2)

    def binned(self, name: str, stated: Floats, came_true: Any, bins: Indices, n: int) -> dict[str, Floats]:
        parts = {"stated": stated, "true": came_true, "false": ~came_true}
        return {f"{name}_{part}": self(values, bins, n) for part, values in parts.items()}


def take_losses(loss: tuple[Labels, Floats] | None, rows: Indices) -> tuple[Labels, Floats] | None:
    """The actions and their losses for some of the rows."""
    return loss if loss is None or loss[1].ndim == 2 else (loss[0], loss[1][rows])


def _loss_sums(
    total: Total, probabilities: Floats, truth: Indices, losses: Floats, chosen: Indices | None
) -> dict[str, Floats]:
    (n_rows, n_classes), n_actions = probabilities.shape, losses.shape[-2]
    each = np.arange(n_rows)
    action, risks = least_risk(probabilities, losses)
    action = action if chosen is None else chosen
    certain = np.arange(n_classes) == probabilities.argmax(axis=1)[:, None]
    if_certain = least_risk(certain.astype(np.float64), losses)[0]
    incurred = np.broadcast_to(losses, (n_rows, n_actions, n_classes))[each, :, truth]
    return {
        "actions": total(1, action, n_actions),
        "expected": total(risks[each, action]),
        "realised": total.powers(incurred[each, action]),
        # Alone of the sums, this is over all rows for each class that they might have had.
        "losses": (
            total.weights.sum() * losses if losses.ndim == 2 else np.tensordot(total.weights, losses, 1)
        ),
        "most_probable": total(incurred[each, if_certain]),
        "fixed": np.concatenate([total(always) for always in incurred.T], axis=2),
    }


def _rare_class(shares: Floats) -> int | None:
    """The rarest class, where another is so common that error rates say little."""
    if np.count_nonzero(shares) < 2 or shares.max() < _DOMINANT_SHARE * shares.sum():
        return None
    return int(np.where(shares > 0, shares, np.inf).argmin())


def brier(probabilities: Floats, given_to_truth: Floats) -> Floats:
    return (probabilities**2).sum(axis=-1) - given_to_truth**2 + (1 - given_to_truth) ** 2
