"""What an evaluation finds, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.analysis.display import MOST_ROWS, Result, TextTable, count, number, percent, rows_text
from discrimen.data.arrays import Floats, Labels
from discrimen.errors import listing


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """Stated probabilities against how often they came true, in the tenths of 0 to 1 that hold any row.

    Attributes
    ----------
    label : class label or None
        With two classes, the second, whose probability is judged. With more it is None, and the
        probability is that of each row's most probable class.
    rows, stated, observed : ndarray of shape (n_bins,)
    interval : ndarray of shape (n_bins, 2)
        The 95% Wilson interval of `observed`.
    error : float
        The mean distance between `stated` and `observed`, over rows.
    """

    label: Any
    rows: Floats
    stated: Floats
    observed: Floats
    interval: Floats
    error: float

    @property
    def _subject(self) -> str:
        return "the most probable class" if self.label is None else f"class {self.label}"

    def _tables(self) -> Iterator[TextTable]:
        bins = zip(self.stated, self.observed, self.interval, self.rows, strict=True)
        yield TextTable(
            "Calibration",
            ["Stated", "Came true", "95% interval", "Rows"],
            [[percent(stated), percent(seen), span(*ends), count(n)] for stated, seen, ends, n in bins],
            f"Rows are grouped by the probability of {self._subject}. A trustworthy one lies inside its "
            f"interval. The mean gap is {100 * self.error:.1f} points, of which some is chance.",
            n_names=0,
        )


@dataclass(frozen=True, repr=False, eq=False)
class Cost(Result):
    """The mean loss per row of several ways to act.

    Attributes
    ----------
    realised : float
        Of taking the action with the least expected loss.
    expected : float
        What the probabilities predicted `realised` to be.
    most_probable : float
        Of taking the action that would be best if the most probable class were certain.
    fixed : float
        Of taking `fixed_action` in every row.
    fixed_action : action label
        The single action that does best on these rows.
    actions, shares : ndarray of shape (n_actions,)
        How often each action has the least expected loss.
    """

    realised: float
    expected: float
    most_probable: float
    fixed: float
    fixed_action: Any
    actions: Labels
    shares: Floats

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            "Cost",
            ["Way to act", "Loss per row"],
            [
                ["Least expected loss: realised", number(self.realised)],
                ["Least expected loss: as the model expected", number(self.expected)],
                ["As if the most probable class were certain", number(self.most_probable)],
                [f"Best fixed action: {self.fixed_action}", number(self.fixed)],
            ],
            "Lower is better. A realised loss well above the expected one means overconfidence.",
        )
        yield TextTable(
            "Actions",
            ["Action", "Share"],
            [[str(action), percent(share)] for action, share in zip(self.actions, self.shares, strict=True)],
            "How often each action has the least expected loss.",
        )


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
    n_unlabelled : float
    unseen : dict
        The number of rows with each label that is not among the classes.
    confusion : ndarray of shape (n_classes, n_classes)
        Counts, with true classes in rows and the most probable ones in columns.
    error_rate : float
    error_interval : tuple of two floats
        The 95% Wilson interval.
    expected_error_rate : float
        The error rate that the probabilities themselves predicted.
    recall, precision : ndarray of shape (n_classes,)
        NaN for a class that never occurs, or is never predicted.
    log_loss : float
        The mean of −ln P(true class); infinite if one of those is 0.
    brier : float
        The mean squared distance between the probabilities and the truth, over all classes: 0 to 2.
    prior_error_rate, prior_log_loss, prior_brier : float
        The same figures for giving every row the priors.
    calibration : Calibration
    cost : Cost or None
        None without a loss table.
    """

    classes: Labels
    n_rows: float
    n_unlabelled: float
    unseen: dict[Any, float]
    confusion: Floats
    error_rate: float
    error_interval: tuple[float, float]
    expected_error_rate: float
    recall: Floats
    precision: Floats
    log_loss: float
    brier: float
    prior_error_rate: float
    prior_log_loss: float
    prior_brier: float
    calibration: Calibration
    cost: Cost | None

    def _remarks(self) -> Iterator[str]:
        yield f"Evaluated on {rows_text(self.n_rows)}."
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
        yield self._by_class()
        yield self._confusion() if len(self.classes) <= 12 else self._mistakes()
        yield from self.calibration._tables()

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

    def _by_class(self) -> TextTable:
        classes = zip(self.classes, self.confusion.sum(axis=1), self.recall, self.precision, strict=True)
        return TextTable(
            "Classes",
            ["Class", "Rows", "Recall", "Precision"],
            [[str(label), count(n), *map(percent, shares)] for label, n, *shares in classes],
            "Recall is the share of a class that is found. Precision is the share of its predictions that "
            "are right.",
        )

    def _confusion(self) -> TextTable:
        return TextTable(
            "Confusion matrix",
            ["True class", *self.classes],
            [[str(label), *map(count, row)] for label, row in zip(self.classes, self.confusion, strict=True)],
            "Each column is a predicted class, so the counts off the diagonal are mistakes.",
        )

    def _mistakes(self) -> TextTable:
        wrong = [(true, given) for true, given in np.argwhere(self.confusion) if true != given]
        worst = sorted(wrong, key=lambda pair: -self.confusion[pair])[:MOST_ROWS]
        return TextTable(
            "Most frequent mistakes",
            ["True class", "Predicted", "Rows"],
            [[str(self.classes[i]), str(self.classes[j]), count(self.confusion[i, j])] for i, j in worst],
            "The largest counts off the diagonal of the confusion matrix.",
            n_names=2,
        )


def span(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"
