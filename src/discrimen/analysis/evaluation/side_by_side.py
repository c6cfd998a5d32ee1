"""The evaluations of segments, as tables with a row for each."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from discrimen.results.display import TextTable, count, number, percent, ranged, with_interval

if TYPE_CHECKING:
    from discrimen.analysis.evaluation.evaluation import Evaluation

_MOST_ACTIONS = 12


def segment_tables(whole: "Evaluation", segments: Mapping[Any, "Evaluation"]) -> Iterator[TextTable]:
    named, k = [*((str(name), part) for name, part in segments.items()), ("All", whole)], whole._focus

    def of_class(part: "Evaluation") -> list[str]:
        if k is None:
            return [percent(part.expected_error_rate)]
        slope, _, ratio = part._line_of(k)
        auc = with_interval("{:.3f}", *part._auc_of(k))
        return [
            percent(part.class_shares[k]),
            auc,
            with_interval("{:.2f}", *ratio),
            f"{slope[0]:.2f}".replace("nan", "-"),
        ]

    about = ["Expected error"] if k is None else [whole.classes[k], "AUC", "Observed / expected", "Slope"]
    yield TextTable(
        "By segment",
        ["Segment", "Rows", "Log loss", "Error rate", *about],
        [
            [name, count(part.n_rows), number(part.log_loss), percent(part.error_rate), *of_class(part)]
            for name, part in named
        ],
        "The error rate is that of the most probable class."
        if k is None
        else f"The last four are of class {whole.classes[k]}: its share of the rows, how well they are "
        "ranked, their number over what the probabilities add up to, and the calibration slope. 95% "
        "intervals are in brackets.",
    )
    if whole.cost:
        yield TextTable(
            "Actions by segment",
            ["Segment", "Loss per row", "Expected", *whole.cost.actions[:_MOST_ACTIONS]],
            [
                [
                    name,
                    ranged(cost.realised, *cost.realised_interval),
                    number(cost.expected),
                    *map(percent, cost.shares[:_MOST_ACTIONS]),
                ]
                for name, part in named
                if (cost := part.cost)
            ],
            "What the decisions cost, with its 95% interval, what the model expected, and how often each "
            "action is taken.",
        )
