"""What an evaluation finds, and how it reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from discrimen.analysis.evaluation.calibration_line import calibration_line
from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.operating_point import OperatingPoint
from discrimen.analysis.evaluation.ranks import Ranking
from discrimen.analysis.evaluation.reliability import Calibration
from discrimen.analysis.evaluation.roc import Roc
from discrimen.analysis.evaluation.side_by_side import segment_tables
from discrimen.analysis.shares import ratio
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import MISSING
from discrimen.data.labels import find_labels
from discrimen.data.target import in_order
from discrimen.errors import InputError, listing
from discrimen.results.display import (
    MOST_ROWS,
    Result,
    TextTable,
    count,
    number,
    percent,
    ranged,
    rows_text,
    span,
    with_interval,
)

_FEW_CLASSES = 12
_LINE = ("calibration_slope", "calibration_intercept", "observed_over_expected")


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
        A 95% score interval, which holds with few cases and a high AUC. With many it is DeLong's.
    delong_interval : as `auc_interval`
        DeLong's 95% interval, clipped to 0 and 1, as R's pROC gives it.
    roc : tuple of Roc
        Each class's curve.
    log_loss : float
        The mean of −ln P(true class); infinite if one of those is 0.
    brier : float
        The mean squared distance between the probabilities and the truth, summed over the classes: 0 to 2.
        With two classes that is twice the figure of R's rms and of scikit-learn.
    prior_error_rate, prior_log_loss, prior_brier : float
        The same figures for giving every row the priors.
    calibration : Calibration
        In tenths of the second class's probability if there are two, and otherwise of the largest.
    rare_calibration : Calibration or None
        Where one class has 80% of the priors or more: of the rarest class, in bins that narrow towards 0.
    calibration_slope : float, or ndarray of shape (n_classes,) past two classes
        Of the logistic regression of a class on the logit of its probability; with two classes, the second.
        Under 1 the probabilities are too extreme. NaN if they separate the class without overlap.
    calibration_intercept : as `calibration_slope`
        With the slope held at 1. Above 0 the class is more common than its probabilities say.
    observed_over_expected : as `calibration_slope`
        The rows of the class over the sum of its probabilities.
    calibration_slope_interval, calibration_intercept_interval, observed_over_expected_interval
        Their 95% intervals, in the shape of `auc_interval`.
    cost : Cost or None
        None without a loss table.
    by : dict or None
        The evaluation of each segment, or None for one with fewer than two classes.
    unavailable : dict
        Why each such segment has none.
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
    delong_interval: tuple[float, float] | Floats
    roc: tuple[Roc, ...]
    log_loss: float
    brier: float
    prior_error_rate: float
    prior_log_loss: float
    prior_brier: float
    calibration: Calibration
    rare_calibration: Calibration | None
    calibration_slope: float | Floats
    calibration_slope_interval: tuple[float, float] | Floats
    calibration_intercept: float | Floats
    calibration_intercept_interval: tuple[float, float] | Floats
    observed_over_expected: float | Floats
    observed_over_expected_interval: tuple[float, float] | Floats
    cost: Cost | None
    _ranking_of: Callable[[int], Ranking]
    by: "dict[Any, Evaluation | None] | None" = None
    unavailable: dict[Any, str] = field(default_factory=dict)
    _segments: "dict[Any, Evaluation]" = field(default_factory=dict)  # with those of one class too
    _class_order: tuple[str, ...] = ()

    def operating_point(
        self,
        label: Any,
        sensitivity: float | None = None,
        specificity: float | None = None,
        ppv: float | None = None,
    ) -> OperatingPoint:
        """The threshold on a class's probability at which one rate is at least as given, on these rows.

        Parameters
        ----------
        label : class label
        sensitivity, specificity, ppv : float from 0 to 1
            Give one. A sensitivity gets the highest such threshold, and the others the lowest.

        Returns
        -------
        OperatingPoint
        """
        k = class_position(label, self.classes)
        wanted = {"sensitivity": sensitivity, "specificity": specificity, "ppv": ppv}
        return OperatingPoint.of(self._ranking_of(k), self.classes, k, wanted)

    def _in_order(self, class_order: tuple[str, ...]) -> "Evaluation":
        """The same figures, with classes that have an order of their own shown in it."""
        by = self.by and {name: part and part._in_order(class_order) for name, part in self.by.items()}
        return replace(self, by=by, _class_order=class_order)

    @property
    def _shown(self) -> Indices:
        return in_order(self.classes, self._class_order)

    @property
    def _focus(self) -> int | None:
        """The class that a summary is about, if one stands out: a rare one, or the second of two."""
        return 1 if self._rare is None and len(self.classes) == 2 else self._rare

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

    def _line_of(self, k: int) -> list[Floats]:
        """One class's slope, intercept and observed over expected, each with the ends of its interval."""
        is_pair = len(self.classes) == 2
        found = calibration_line(self._ranking_of(k)) if is_pair and not k else vars(self)
        at = () if is_pair else k
        return [
            np.append(np.array(found[name])[at], np.array(found[f"{name}_interval"])[at]) for name in _LINE
        ]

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
        for name, reason in self.unavailable.items():
            yield f"The segment {name} cannot be evaluated. {reason}"

    def _tables(self) -> Iterator[TextTable]:
        if self.by is not None:
            yield from segment_tables(self, self._segments)
        yield self._overall()
        if self.cost:
            yield from self.cost._tables(self._shown)
        yield from self._by_class()
        yield from self._confusions()
        yield self._lines()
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
            "probabilities, and punish confident mistakes. The Brier score is summed over the classes, so it "
            "runs from 0 to 2"
            + f"; for one class alone it is half that, {number(self.brier / 2)}" * (len(self.classes) == 2)
            + ".",
        )

    def _lines(self) -> TextTable:
        shown = [k for k in self._shown if len(self.classes) > 2 or k in (1, self._focus)]
        return TextTable(
            "Calibration slope and intercept",
            ["Class", "Slope", "Intercept", "Observed / expected"],
            [[str(self.classes[k]), *(ranged(*each) for each in self._line_of(k))] for k in shown],
            "Ideally 1, 0 and 1, with 95% intervals in brackets. A slope under 1 means that the "
            "probabilities are too extreme. The intercept holds the slope at 1, and is above 0 where the "
            "class is more common than they say."
            + " Rows with a probability of 0 or 1 have no logit, so both leave them out, although some "
            "proved wrong." * bool(np.isinf(self.log_loss)),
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
                    str(self.classes[k]),
                    count(self.confusion[k].sum()),
                    with_interval("{:.3f}", *self._auc_of(k)),
                    *rates(k, "sensitivity", "specificity"),
                ]
                for k in self._shown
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
            [[str(self.classes[k]), *rates(k, "ppv", "npv")] for k in self._shown],
            "How often it is right when a class is the most probable (precision), and when it is not, with "
            "95% intervals."
            + " They hold at the priors, so they follow from the confusion matrix at the priors, not from "
            "the counts of rows." * self._is_reweighted,
        )

    def _confusions(self) -> Iterator[TextTable]:
        yield confusion_table("Confusion matrix", self.classes, self.confusion, "", self._class_order)
        if self._is_reweighted:
            shares = np.nan_to_num(ratio(self.class_shares, self.confusion.sum(axis=1)))
            yield confusion_table(
                "Confusion matrix at the priors",
                self.classes,
                (10_000 * shares[:, None] * self.confusion).round(1),
                "What to expect of 10,000 cases where the classes are as common as the priors say. The error "
                "rate and the predictive values follow from this table. ",
                self._class_order,
            )


def class_position(label: Any, classes: Labels) -> int:
    (k,) = find_labels([label], classes)
    if k == MISSING:
        raise InputError(f"There is no class {label!r}. Give one of {listing(classes)}.")
    return int(k)


def confusion_table(
    title: str, classes: Labels, counts: Floats, note: str, class_order: tuple[str, ...]
) -> TextTable:
    """The whole matrix, or for many classes its largest mistakes."""
    shown = in_order(classes, class_order)
    classes, counts = classes[shown], counts[np.ix_(shown, shown)]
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
