"""An evaluation's figures as tables of text: one main table, the segments side by side, and the rest."""

from collections.abc import Iterator

import numpy as np

from discrimen.analysis.evaluation.figures import ClassFigures, Figures
from discrimen.analysis.shares import Estimate, ratio
from discrimen.errors import listing
from discrimen.results.display import (
    MOST_ROWS,
    TextTable,
    count,
    decimals,
    number,
    percent,
    ranged,
    rows_text,
    span,
    tables_of,
    with_interval,
)
from discrimen.rows.arrays import Floats, Indices, Labels

_MOST_CLASSES_ACROSS = 12
_MOST_ACTIONS_ACROSS = 12


def remarks(figures: Figures) -> Iterator[str]:
    """On which rows the figures rest, and which class they are about."""
    evaluated = f"Evaluated on {rows_text(figures.n_rows)}"
    if figures.n_groups:
        evaluated += f" in {figures.n_groups:,} groups, which the intervals allow for"
    yield f"{evaluated}."
    if figures.positive is not None:
        yield positive_remark(figures)
    if figures.n_unlabelled:
        yield f"Left out for having no label: {rows_text(figures.n_unlabelled)}."
    if figures.unseen:
        yield (
            f"Labels that the model never saw, in {rows_text(sum(figures.unseen.values()))}: "
            f"{listing(figures.unseen)}. They count as errors. Log loss and cost, which are not defined "
            "for them, cover the other rows."
        )
    for name, reason in figures.unavailable.items():
        yield f"The segment {name} cannot be evaluated. {reason}"


def positive_remark(figures: Figures) -> str:
    assert figures.positive is not None
    return f"The positive class is “{figures.classes[figures.positive]}”."


def main_table(figures: Figures) -> TextTable:
    """The scores, and all that is about the positive class."""
    scores = figures.scores
    baseline = figures.prior_scores
    rows = [
        ["Error rate", *_percent_cells(figures.error_rate), percent(baseline.error_rate)],
        ["Log loss", number(scores.log_loss), "", number(baseline.log_loss)],
        ["Brier score", number(scores.brier), "", number(baseline.brier)],
    ]
    header = ["", "Model", "95% interval", "Priors alone"]
    note = "The Brier score is summed over the classes, so it runs from 0 to 2."
    if figures.positive is None:
        return TextTable("Main figures", header, rows, f"Lower is better. {note}")

    own = figures.by_class[figures.positive]
    rows += [
        ["AUC", *_number_cells(own.auc), number(0.5)],
        ["Average precision", *_number_cells(own.average_precision), number(own.share)],
        ["Sensitivity (recall)", *_percent_cells(own.rates.sensitivity), ""],
        ["Specificity", *_percent_cells(own.rates.specificity), ""],
        ["PPV (precision)", *_percent_cells(own.rates.ppv), ""],
        ["NPV", *_percent_cells(own.rates.npv), ""],
        ["Observed / expected", *_number_cells(own.line.observed_over_expected), ""],
        ["Calibration slope", *_number_cells(own.line.slope), ""],
        ["Calibration intercept", *_number_cells(own.line.intercept), ""],
    ]
    note += " The rates are those of the most probable class"
    note += "." if figures.cost is None else ", and not of the loss table's actions."
    note += " The last three are ideally 1, 1 and 0." + _certain_rows_note(figures)
    return TextTable(f"Main figures, for “{own.label}”", header, rows, note)


def detail_tables(figures: Figures) -> Iterator[TextTable]:
    """All but the main table and the segments. Two classes mirror each other, so they get no table each."""
    for part in (figures.cost, figures.rejected):
        if part is not None:
            yield from tables_of(part)
    if figures.positive is not None:
        yield from tables_of(figures.by_class[figures.positive].gains)
    if len(figures.classes) > 2:
        in_order = [figures.by_class[k] for k in figures.class_order]
        yield _ranking_table(in_order)
        yield _rates_table(figures, in_order)
        yield _calibration_lines(figures, in_order)
    yield from _confusion_tables(figures)
    yield from tables_of(figures.calibration_of(figures.positive))


def segment_tables(whole: Figures) -> Iterator[TextTable]:
    if whole.segments is None:
        return
    parts = [(str(name), part) for name, part in whole.segments.items() if part is not None]
    parts.append(("All", whole))

    k = whole.positive
    header = ["Segment", "Rows", "Log loss", "Error rate"]
    if k is None:
        header += ["Expected error"]
        note = "The error rate is that of the most probable class."
    else:
        header += [str(whole.classes[k]), "AUC", "Avg. precision", "Observed / expected", "Slope"]
        note = (
            f"The last five are of “{whole.classes[k]}”: its share of the rows, how well they are ranked, "
            "their number over what the probabilities add up to, and the calibration slope. 95% intervals "
            "are in brackets."
        )
    yield TextTable("By segment", header, [[name, *_segment_cells(part, k)] for name, part in parts], note)

    if whole.cost is not None:
        costs = [(name, part.cost) for name, part in parts if part.cost is not None]
        yield TextTable(
            "Actions by segment",
            ["Segment", "Loss per row", "Expected", *whole.cost.actions[:_MOST_ACTIONS_ACROSS]],
            [
                [
                    name,
                    ranged(*cost.estimate),
                    number(cost.expected),
                    *map(percent, cost.shares[:_MOST_ACTIONS_ACROSS]),
                ]
                for name, cost in costs
            ],
            "What the decisions cost, with its 95% interval, what the model expected, and how often each "
            "action is taken.",
        )


def confusion_table(
    title: str, classes: Labels, counts: Floats, class_order: Indices, note: str
) -> TextTable:
    """The whole matrix, or for many classes its largest mistakes. A `note` ends with a space."""
    classes = classes[class_order]
    counts = counts[np.ix_(class_order, class_order)]
    if len(classes) <= _MOST_CLASSES_ACROSS:
        return TextTable(
            title,
            ["True class", *classes],
            [[str(label), *map(count, row)] for label, row in zip(classes, counts, strict=True)],
            f"{note}Each column is a predicted class, so the counts off the diagonal are mistakes.",
        )
    mistakes = [(true, predicted) for true, predicted in np.argwhere(counts) if true != predicted]
    worst = sorted(mistakes, key=lambda pair: -counts[pair])[:MOST_ROWS]
    return TextTable(
        title,
        ["True class", "Predicted", "Rows"],
        [[str(classes[i]), str(classes[j]), count(counts[i, j])] for i, j in worst],
        f"{note}Most frequent mistakes only: the largest counts off the diagonal.",
        n_names=2,
    )


def _segment_cells(part: Figures, k: int | None) -> list[str]:
    cells = [count(part.n_rows), number(part.scores.log_loss), percent(part.scores.error_rate)]
    if k is None:
        return [*cells, percent(part.expected_error_rate)]
    own = part.by_class[k]
    return [
        *cells,
        percent(own.share),
        with_interval("{:.3f}", *own.auc),
        decimals(own.average_precision.value, 3),
        with_interval("{:.2f}", *own.line.observed_over_expected),
        decimals(own.line.slope.value, 2),
    ]


def _ranking_table(classes: list[ClassFigures]) -> TextTable:
    return TextTable(
        "Each class against the rest",
        ["Class", "Rows", "AUC", "Average precision"],
        [
            [
                str(own.label),
                count(own.n_rows),
                with_interval("{:.3f}", *own.auc),
                with_interval("{:.3f}", *own.average_precision),
            ]
            for own in classes
        ],
        "AUC is the chance that a row of the class outranks another, and guessing gets 0.5. For average "
        "precision, guessing gets the class's share. 95% intervals are in brackets.",
    )


def _rates_table(figures: Figures, classes: list[ClassFigures]) -> TextTable:
    note = (
        "Predicting the most probable class finds a share of it (sensitivity, or recall) and spares a share "
        "of the rest (specificity). It is right in a share of the rows that it names (PPV, or precision), "
        "and of the others (NPV). 95% intervals are in brackets."
    )
    if figures.is_reweighted:
        note += " They follow from the confusion matrix at the priors, not from the counts of rows."
    return TextTable(
        "Rates of each class",
        ["Class", "Sensitivity, %", "Specificity, %", "PPV, %", "NPV, %"],
        [
            [str(own.label), *(with_interval("{:.1f}", *(100 * np.array(rate))) for rate in own.rates)]
            for own in classes
        ],
        note,
    )


def _calibration_lines(figures: Figures, classes: list[ClassFigures]) -> TextTable:
    return TextTable(
        "Calibration slope and intercept",
        ["Class", "Slope", "Intercept", "Observed / expected"],
        [[str(own.label), *(ranged(*estimate) for estimate in own.line)] for own in classes],
        "Ideally 1, 0 and 1, with 95% intervals in brackets. A slope under 1 means that the probabilities "
        "are too extreme. The intercept holds the slope at 1, and is above 0 where the class is more common "
        "than they say." + _certain_rows_note(figures),
    )


def _certain_rows_note(figures: Figures) -> str:
    if np.isfinite(figures.scores.log_loss):
        return ""
    return " The slope and the intercept leave out probabilities of 0 and 1, although some proved wrong."


def _confusion_tables(figures: Figures) -> Iterator[TextTable]:
    yield confusion_table("Confusion matrix", figures.classes, figures.confusion, figures.class_order, "")
    if figures.is_reweighted:
        weights = np.nan_to_num(ratio(figures.class_shares, figures.confusion.sum(axis=1)))
        yield confusion_table(
            "Confusion matrix at the priors",
            figures.classes,
            (10_000 * weights[:, None] * figures.confusion).round(1),
            figures.class_order,
            "What to expect of 10,000 cases where the classes are as common as the priors say. The error "
            "rate and the predictive values follow from this table. ",
        )


def _number_cells(estimate: Estimate) -> list[str]:
    interval = "-" if np.isnan(estimate.low) else f"{number(estimate.low)} to {number(estimate.high)}"
    return [number(estimate.value), interval]


def _percent_cells(estimate: Estimate) -> list[str]:
    return [percent(estimate.value), span(*estimate.interval)]
