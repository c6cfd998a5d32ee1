"""What an evaluation finds, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.ranks import Roc
from discrimen.analysis.evaluation.reliability import Calibration
from discrimen.analysis.shares import ratio
from discrimen.data.arrays import Floats, Labels
from discrimen.errors import listing
from discrimen.results.display import (
    MOST_ROWS,
    Result,
    TextTable,
    count,
    number,
    percent,
    rows_text,
    span,
    with_interval,
)

_FEW_CLASSES = 12


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """How well probabilities predicted the true classes. It prints as tables.

    A row whose label is not among the classes is an error, and enters precision, the Brier score and
    calibration. It has no finite log loss and no column in a loss table, so those cover the other rows.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    n_rows : float
        The labelled rows, or the sum of their weights.
    n_groups : int or None
        Where rows come in groups, how many. Every interval then allows for them.
    n_unlabelled : float
    unseen : dict
        The number of rows with each label that is not among the classes.
    class_shares : ndarray of shape (n_classes,)
        How common each class is where the rates and means hold: among the rows, or the priors if reweighted.
    confusion : ndarray of shape (n_classes, n_classes)
        Counts, with true classes in rows and the most probable ones in columns.
    error_rate : float
    error_interval : tuple of two floats
        The 95% Wilson interval.
    expected_error_rate : float
        The error rate that the probabilities themselves predicted.
    recall, precision : ndarray of shape (n_classes,)
        NaN for a class that never occurs, or is never predicted.
    sensitivity, specificity, ppv, npv : ndarray of shape (n_classes,)
        Of each class against the rest, when the most probable class is predicted. Sensitivity is recall, and
        the positive predictive value is precision.
    sensitivity_interval, specificity_interval, ppv_interval, npv_interval : ndarray of shape (n_classes, 2)
    auc : float, or ndarray of shape (n_classes,) past two classes
        The chance that a row of a class gets a higher probability of it than another row does.
    auc_interval : tuple of two floats, or ndarray of shape (n_classes, 2) past two classes
        DeLong's 95% interval, clipped to 0 and 1.
    roc : tuple of Roc
        Each class's curve.
    log_loss : float
        The mean of −ln P(true class); infinite if one of those is 0.
    brier : float
        The mean squared distance between the probabilities and the truth, over all classes: 0 to 2.
    prior_error_rate, prior_log_loss, prior_brier : float
        The same figures for giving every row the priors.
    calibration : Calibration
        In tenths of the second class's probability if there are two, and otherwise of the largest.
    rare_calibration : Calibration or None
        Where one class has 80% of the priors or more: of the rarest class, in bins that narrow towards 0.
    cost : Cost or None
        None without a loss table.
    """

    classes: Labels
    n_rows: float
    n_groups: int | None
    n_unlabelled: float
    unseen: dict[Any, float]
    class_shares: Floats
    confusion: Floats
    error_rate: float
    error_interval: tuple[float, float]
    expected_error_rate: float
    recall: Floats
    precision: Floats
    sensitivity: Floats
    sensitivity_interval: Floats
    specificity: Floats
    specificity_interval: Floats
    ppv: Floats
    ppv_interval: Floats
    npv: Floats
    npv_interval: Floats
    auc: float | Floats
    auc_interval: tuple[float, float] | Floats
    roc: tuple[Roc, ...]
    log_loss: float
    brier: float
    prior_error_rate: float
    prior_log_loss: float
    prior_brier: float
    calibration: Calibration
    rare_calibration: Calibration | None
    cost: Cost | None

    @property
    def _rare(self) -> int | None:
        bins = self.rare_calibration
        return None if bins is None else int(self.classes.tolist().index(bins.label))

    @property
    def _is_reweighted(self) -> bool:
        """Whether the rates visibly differ from those that the counts would give."""
        return not np.allclose(self.class_shares * self.n_rows, self.confusion.sum(axis=1), rtol=1e-3, atol=0)

    def _auc_of(self, k: int) -> tuple[float, float, float]:
        """One class's AUC and the ends of its interval."""
        figures = np.column_stack([self.auc, np.atleast_2d(self.auc_interval)])
        auc, low, high = figures[min(k, len(figures) - 1)]
        return auc, low, high

    def _remarks(self) -> Iterator[str]:
        groups = f" in {self.n_groups:,} groups, which the intervals allow for" if self.n_groups else ""
        yield f"Evaluated on {rows_text(self.n_rows)}{groups}."
        if self.n_unlabelled:
            yield f"Left out for having no label: {rows_text(self.n_unlabelled)}."
        if self.unseen:
            yield (
                f"Labels that the model never saw, in {rows_text(sum(self.unseen.values()))}: "
                f"{listing(self.unseen)}. They count as errors. Log loss and cost, which are not defined "
                "for them, cover the other rows."
            )

    def _tables(self) -> Iterator[TextTable]:
        yield self._overall()
        if self.cost:
            yield from self.cost._tables()
        yield from self._by_class()
        yield from self._confusions()
        yield from (self.rare_calibration or self.calibration)._tables()

    def _overall(self) -> TextTable:
        return TextTable(
            "Errors and scores",
            ["", "Model", "Priors alone"],
            [
                ["Error rate", percent(self.error_rate), percent(self.prior_error_rate)],
                ["Log loss", number(self.log_loss), number(self.prior_log_loss)],
                ["Brier score", number(self.brier), number(self.prior_brier)],
            ],
            f"Lower is better. The error rate's 95% interval is {span(*self.error_interval)}, and the model "
            f"expected {percent(self.expected_error_rate)}. Log loss and the Brier score judge the "
            "probabilities, and punish confident mistakes.",
        )

    def _by_class(self) -> Iterator[TextTable]:
        def rates(k: int, *names: str) -> Iterator[str]:
            for name in names:
                ends = getattr(self, f"{name}_interval")[k]
                yield with_interval("{:.1f}", 100 * getattr(self, name)[k], *100 * ends)

        yield TextTable(
            "Each class against the rest",
            ["Class", "Rows", "AUC", "Sensitivity, %", "Specificity, %"],
            [
                [
                    str(label),
                    count(self.confusion[k].sum()),
                    with_interval("{:.3f}", *self._auc_of(k)),
                    *rates(k, "sensitivity", "specificity"),
                ]
                for k, label in enumerate(self.classes)
            ],
            "AUC is the chance that a row of the class outranks another. Predicting the most probable class "
            "finds a share of it (sensitivity, or recall) and spares a share of the rest (specificity). "
            "95% intervals are in brackets."
            + " For what the loss table finds, see the actions by true class."
            * bool(self.cost),
        )
        yield TextTable(
            "Predictive values",
            ["Class", "Positive, %", "Negative, %"],
            [[str(label), *rates(k, "ppv", "npv")] for k, label in enumerate(self.classes)],
            "How often it is right when a class is the most probable (precision), and when it is not, with "
            "95% intervals."
            + " They hold at the priors, so they follow from the confusion matrix at the priors, not from "
            "the counts of rows." * self._is_reweighted,
        )

    def _confusions(self) -> Iterator[TextTable]:
        yield confusion_table("Confusion matrix", self.classes, self.confusion, "")
        if self._is_reweighted:
            shares = np.nan_to_num(ratio(self.class_shares, self.confusion.sum(axis=1)))
            yield confusion_table(
                "Confusion matrix at the priors",
                self.classes,
                (10_000 * shares[:, None] * self.confusion).round(1),
                "What to expect of 10,000 cases where the classes are as common as the priors say. The error "
                "rate and the predictive values follow from this table. ",
            )


def confusion_table(title: str, classes: Labels, counts: Floats, note: str) -> TextTable:
    """The whole matrix, or for many classes its largest mistakes."""
    if len(classes) <= _FEW_CLASSES:
        return TextTable(
            title,
            ["True class", *classes],
            [[str(label), *map(count, row)] for label, row in zip(classes, counts, strict=True)],
            f"{note}Each column is a predicted class, so the counts off the diagonal are mistakes.",
        )
    wrong = [(true, given) for true, given in np.argwhere(counts) if true != given]
    worst = sorted(wrong, key=lambda pair: -counts[pair])[:MOST_ROWS]
    return TextTable(
        title,
        ["True class", "Predicted", "Rows"],
        [[str(classes[i]), str(classes[j]), count(counts[i, j])] for i, j in worst],
        f"{note}Most frequent mistakes only: the largest counts off the diagonal.",
        n_names=2,
    )
