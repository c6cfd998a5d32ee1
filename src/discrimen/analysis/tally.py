"""The sums behind an evaluation. They merge, so a table of any length takes the same memory."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discrimen.analysis.evaluation import Calibration, Cost, Evaluation
from discrimen.bayes.decision import least_risk
from discrimen.bayes.loss import Loss, align_loss
from discrimen.bayes.priors import log_of
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels
from discrimen.data.limits import check_size
from discrimen.errors import InputError, listing

_BINS = 10
_Z = 1.959963984540054  # the normal quantile of a 95% interval


@dataclass(frozen=True)
class Tally:
    """Every sum is kept by true class, so that classes can be reweighted at the end.

    Each has one more row than there are classes, for the labels that are not among them.
    """

    classes: Labels
    loss: tuple[Labels, Floats] | None
    sums: dict[str, Floats]
    unseen: Counter[Any]
    n_unlabelled: float

    @classmethod
    def of(
        cls,
        probabilities: Floats,
        labels: Coded,
        classes: Labels,
        loss: Loss | None = None,
        weights: Floats | None = None,
        logs: Floats | None = None,
    ) -> "Tally":
        """`logs` are the log probabilities, where those are known past the point of underflow."""
        n_classes = len(classes)
        weights = np.ones(len(probabilities)) if weights is None else weights
        positions = find_labels(labels.levels, classes)
        n_unlabelled, *by_level = np.bincount(labels.codes + 1, weights, len(positions) + 1).tolist()
        levels = zip(labels.levels.tolist(), by_level, positions, strict=True)
        unseen = Counter({label: n for label, n, position in levels if n and position == MISSING})

        used = np.flatnonzero((labels.codes != MISSING) & (weights > 0))
        truth, weights, probabilities = positions[labels.codes[used]], weights[used], probabilities[used]
        known, each = truth != MISSING, np.arange(len(used))
        given = probabilities[each, truth] * known
        log_given = log_of(given) if logs is None else logs[used, truth]
        predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
        stated, came_true = (
            (probabilities[:, 1], truth == 1) if n_classes == 2 else (confidence, truth == predicted)
        )
        bins = np.minimum((stated * _BINS).astype(np.intp), _BINS - 1)

        def total(values: Any, column: Indices | int = 0, width: int = 1) -> Floats:
            cells = np.where(known, truth, n_classes) * width + column
            sums = np.bincount(cells, weights * values, (n_classes + 1) * width)
            return sums.astype(np.float64).reshape(-1, width)

        sums = {
            "confusion": total(1, predicted, n_classes),
            "doubt": total(1 - confidence),
            "log_loss": total(np.where(known, -log_given, 0)),
            "brier": total(_brier(probabilities, given)),
            "binned": total(1, bins, _BINS),
            "stated": total(stated, bins, _BINS),
            "came_true": total(came_true, bins, _BINS),
        }
        aligned = None if loss is None else align_loss(loss, n_classes, classes, square_means_classes=True)
        if aligned is not None:
            action, risks = least_risk(probabilities, aligned[1])
            sums |= {"actions": total(1, action, len(aligned[0])), "risk": total(risks[each, action])}
        return cls(classes, aligned, sums, unseen, n_unlabelled)

    def merge(self, other: "Tally") -> "Tally":
        unseen = self.unseen + other.unseen
        check_size(len(unseen), 0)
        sums: dict[str, Floats] = {name: values + other.sums[name] for name, values in self.sums.items()}
        return replace(self, sums=sums, unseen=unseen, n_unlabelled=self.n_unlabelled + other.n_unlabelled)

    def evaluation(self, priors: Floats | None = None, *, reweight: bool = False) -> Evaluation:
        """`priors` are the baseline. With `reweight`, rates and means hold for classes in those shares."""
        confusion = self.sums["confusion"]
        counts, right = confusion.sum(axis=1), np.append(confusion.diagonal(), 0)
        if not counts[:-1].any():
            found = f"The labels are {listing(self.unseen)}" if self.unseen else "No row has a label"
            raise InputError(f"{found}, and the classes are {listing(self.classes)}. Give rows of those.")
        if priors is None:
            priors = counts[:-1] / counts[:-1].sum()
        # What one row of each true class counts for in a mean over all rows, and over those of known classes.
        worth = np.nan_to_num(_ratio(np.append(priors, 0), counts)) if reweight else np.ones(len(counts))
        if not worth @ counts:
            raise InputError("Every class that can be evaluated has the prior 0. Give one a positive prior.")
        worth /= worth @ counts
        known_worth = np.append(worth[:-1], 0) / (worth[:-1] @ counts[:-1])
        error_rate, low, high = _share(counts - right, counts, worth)
        return Evaluation(
            classes=self.classes,
            n_rows=float(counts.sum()),
            n_unlabelled=self.n_unlabelled,
            unseen=dict(self.unseen.most_common()),
            confusion=confusion[:-1],
            error_rate=float(error_rate),
            error_interval=(float(low), float(high)),
            expected_error_rate=_mean(self.sums["doubt"], worth),
            recall=_ratio(right, counts)[:-1],
            precision=_ratio((worth * right)[:-1], worth @ confusion),
            log_loss=_mean(self.sums["log_loss"], known_worth),
            brier=_mean(self.sums["brier"], worth),
            prior_error_rate=float(np.delete(worth * counts, priors.argmax()).sum()),
            prior_log_loss=_mean(-log_of(priors), (known_worth * counts)[:-1]),
            prior_brier=_mean(_brier(priors, np.append(priors, 0)), worth * counts),
            calibration=self._calibration(worth),
            cost=None if self.loss is None else self._cost(*self.loss, known_worth),
        )

    def _calibration(self, worth: Floats) -> Calibration:
        filled = worth @ self.sums["binned"] > 0
        rows, stated, came_true = (self.sums[name][:, filled] for name in ("binned", "stated", "came_true"))
        observed, low, high = _share(came_true, rows, worth)
        return Calibration(
            label=self.classes.tolist()[1] if len(self.classes) == 2 else None,
            rows=rows.sum(axis=0),
            stated=worth @ stated / (worth @ rows),
            observed=observed,
            interval=np.column_stack([low, high]),
            error=float(np.abs(worth @ (stated - came_true)).sum()),
        )

    def _cost(self, actions: Labels, losses: Floats, worth: Floats) -> Cost:
        # Joint shares of true class with action, and with predicted class.
        taken, predicted = ((worth[:, None] * self.sums[name])[:-1] for name in ("actions", "confusion"))
        if_certain = least_risk(np.eye(len(self.classes)), losses)[0]
        best, fixed = least_risk(taken.sum(axis=1), losses)
        return Cost(
            realised=float((taken * losses.T).sum()),
            expected=_mean(self.sums["risk"], worth),
            most_probable=float((predicted * losses[if_certain].T).sum()),
            fixed=float(fixed[best]),
            fixed_action=actions.tolist()[int(best)],
            actions=actions,
            shares=taken.sum(axis=0),
        )


def _brier(probabilities: Floats, given_to_truth: Floats) -> Floats:
    squared: Floats = (probabilities**2).sum(axis=-1) - given_to_truth**2 + (1 - given_to_truth) ** 2
    return squared


def _mean(sums: Floats, worth: Floats) -> float:
    """A class that counts for nothing adds nothing, even if its sum is infinite."""
    return float(worth[worth > 0] @ sums.ravel()[worth > 0])


def _ratio(top: Floats, bottom: Floats) -> Floats:
    ratio: Floats = top / np.where(bottom > 0, bottom, np.nan)
    return ratio


def _share(hits: Floats, rows: Floats, worth: Floats) -> tuple[Floats, Floats, Floats]:
    """A share and its Wilson interval. Rows of unequal worth count as the equal ones that are as precise."""
    whole = worth @ rows
    share = worth @ hits / whole
    variance = (worth**2 @ hits * (1 - share) ** 2 + worth**2 @ (rows - hits) * share**2) / whole**2
    n = np.where(
        (share > 0) & (share < 1), _ratio(share * (1 - share), variance), whole**2 / (worth**2 @ rows)
    )

    def lower(p: Floats) -> Floats:
        # This form of the bound is exactly 0 at 0.
        bound: Floats = 2 * n * p**2 / (2 * n * p + _Z**2 + _Z * np.sqrt(_Z**2 + 4 * n * p * (1 - p)))
        return bound

    return share, lower(share), 1 - lower(1 - share)
