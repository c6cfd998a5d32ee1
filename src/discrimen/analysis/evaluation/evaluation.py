"""The public result of an evaluation, which lays its `Figures` out as plain fields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.evaluation_tables import detail_tables, main_table, remarks, segment_tables
from discrimen.analysis.evaluation.figures import ClassFigures, Figures
from discrimen.analysis.evaluation.operating_point import OperatingPoint, find_operating_point
from discrimen.analysis.evaluation.reliability import Calibration
from discrimen.analysis.evaluation.roc import Gains, PrecisionRecall, Roc
from discrimen.analysis.evaluation.scored_rows import class_position
from discrimen.analysis.evaluation.verdicts import verdicts
from discrimen.analysis.shares import Estimate
from discrimen.errors import InputError
from discrimen.results.display import Answer, Result, TextTable
from discrimen.rows.arrays import Floats, Labels


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """How well probabilities predicted the true classes. It prints as verdicts and tables.

    A row whose label is not among the classes is an error, and enters precision, the Brier score and
    calibration. It has no finite log loss and no column in a loss table, so those cover the other rows.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    positive : class label or None
        The class that was named as such. The default is the second of two, and None past two.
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
    average_precision : float, or ndarray of shape (n_classes,) past two classes
        The mean, over the rows of a class, of the precision at each one's probability. With two classes it
        is that of `positive`. Guessing gets the class's share.
    average_precision_interval : as `auc_interval`
    roc : tuple of Roc
        Each class's curve: ``thresholds``, ``sensitivity`` and ``specificity``.
    precision_recall : tuple of PrecisionRecall
        Each class's curve: ``thresholds``, ``precision`` and ``recall``.
    gains : Gains or None
        The gains by decile of `positive`, or without one of a rare class.
    log_loss : float
        The mean of −ln P(true class); infinite if one of those is 0.
    brier : float
        The mean squared distance between the probabilities and the truth, summed over the classes: 0 to 2.
        With two classes that is twice the figure of R's rms and of scikit-learn.
    prior_error_rate, prior_log_loss, prior_brier : float
        The same figures for giving every row the priors.
    calibration : Calibration
        In tenths of the probability of `positive`, or without one of each row's largest.
    rare_calibration : Calibration or None
        Where one class has 80% of the priors or more: of the rarest class, in bins that narrow towards 0.
    calibration_slope : float, or ndarray of shape (n_classes,) past two classes
        Of the logistic regression of a class on the logit of its probability; with two classes, `positive`.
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
    positive: Any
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
    average_precision: float | Floats
    average_precision_interval: tuple[float, float] | Floats
    roc: tuple[Roc, ...]
    precision_recall: tuple[PrecisionRecall, ...]
    gains: Gains | None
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
    by: "dict[Any, Evaluation | None] | None"
    unavailable: dict[Any, str]
    _figures: Figures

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
        return find_operating_point(self._figures.ranking(k), self.classes, k, wanted)

    def _remarks(self) -> Iterator[str]:
        return remarks(self._figures)

    def _answers(self) -> Iterator[Answer]:
        return verdicts(self._figures)

    def _tables(self) -> Iterator[TextTable]:
        yield main_table(self._figures)
        yield from segment_tables(self._figures)
        yield from detail_tables(self._figures)


def figures_of(evaluation: Evaluation) -> Figures:
    if not isinstance(evaluation, Evaluation):
        raise InputError(
            f"evaluation is a {type(evaluation).__name__}. Give what evaluate returns, or the evaluation of "
            "what cross_validate returns."
        )
    return evaluation._figures


def evaluation_of(figures: Figures, positive: int | None) -> Evaluation:
    """`positive` is the class that the fields are about, which by default is the second of two."""
    by_class = figures.by_class
    if positive is None and len(by_class) == 2:
        positive = 1

    def of_each(figure: Callable[[ClassFigures], Estimate]) -> Estimate:
        return Estimate.stack([figure(own) for own in by_class])

    def of_positive_or_each(figure: Callable[[ClassFigures], Estimate]) -> Estimate:
        return of_each(figure).at(positive) if len(by_class) == 2 else of_each(figure)

    sensitivity = of_each(lambda own: own.rates.sensitivity)
    specificity = of_each(lambda own: own.rates.specificity)
    ppv = of_each(lambda own: own.rates.ppv)
    npv = of_each(lambda own: own.rates.npv)
    auc = of_positive_or_each(lambda own: own.auc)
    average_precision = of_positive_or_each(lambda own: own.average_precision)
    slope = of_positive_or_each(lambda own: own.line.slope)
    intercept = of_positive_or_each(lambda own: own.line.intercept)
    observed_over_expected = of_positive_or_each(lambda own: own.line.observed_over_expected)
    with_gains = figures.rare if positive is None else positive
    return Evaluation(
        classes=figures.classes,
        positive=None if positive is None else by_class[positive].label,
        n_rows=figures.n_rows,
        n_groups=figures.n_groups,
        n_unlabelled=figures.n_unlabelled,
        unseen=figures.unseen,
        class_shares=figures.class_shares,
        confusion=figures.confusion,
        error_rate=figures.error_rate.value,
        error_interval=figures.error_rate.interval,
        expected_error_rate=figures.expected_error_rate,
        recall=sensitivity.value,
        precision=ppv.value,
        sensitivity=sensitivity.value,
        sensitivity_interval=sensitivity.interval,
        specificity=specificity.value,
        specificity_interval=specificity.interval,
        ppv=ppv.value,
        ppv_interval=ppv.interval,
        npv=npv.value,
        npv_interval=npv.interval,
        auc=auc.value,
        auc_interval=auc.interval,
        delong_interval=of_positive_or_each(lambda own: own.delong).interval,
        average_precision=average_precision.value,
        average_precision_interval=average_precision.interval,
        roc=tuple(own.roc for own in by_class),
        precision_recall=tuple(own.precision_recall for own in by_class),
        gains=None if with_gains is None else by_class[with_gains].gains,
        log_loss=figures.scores.log_loss,
        brier=figures.scores.brier,
        prior_error_rate=figures.prior_scores.error_rate,
        prior_log_loss=figures.prior_scores.log_loss,
        prior_brier=figures.prior_scores.brier,
        calibration=figures.tenths[positive],
        rare_calibration=figures.narrow_bins,
        calibration_slope=slope.value,
        calibration_slope_interval=slope.interval,
        calibration_intercept=intercept.value,
        calibration_intercept_interval=intercept.interval,
        observed_over_expected=observed_over_expected.value,
        observed_over_expected_interval=observed_over_expected.interval,
        cost=figures.cost,
        by=_segments(figures, positive),
        unavailable=figures.unavailable,
        _figures=figures,
    )


def as_on_a_page(figures: Figures) -> Evaluation:
    """With the fields about the same class as the text, which for two classes is by default the rarer."""
    return evaluation_of(figures, figures.positive if len(figures.classes) == 2 else figures.named_positive)


def _segments(figures: Figures, positive: int | None) -> dict[Any, Evaluation | None] | None:
    if figures.segments is None:
        return None
    return {
        name: None if part is None or name in figures.unavailable else evaluation_of(part, positive)
        for name, part in figures.segments.items()
    }
