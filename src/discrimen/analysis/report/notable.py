"""The rows to check: the most doubtful and the least typical when held out, and a robust fit's outliers."""

import heapq
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.report.study import Study
from discrimen.classifier.classifier import Classifier
from discrimen.errors import DiscrimenWarning, Message
from discrimen.gaussian.fitting.robust import OutlierRule
from discrimen.results.display import Result, TextTable, cut_short, number, p_value, percent, span
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells
from discrimen.rows.rows import Rows

_N_SHOWN = 10
_LEVEL = 0.9
_MOST_OUTLIERS = 1_000
_MOST_OUTLIERS_SHOWN = 200


@dataclass(frozen=True)
class NotableRow:
    place: str
    label: Any
    label_probability: float
    label_interval: tuple[float, float] | None  # where the model can give one
    label_typicality: float
    label_squared_distance: float
    predicted: Any
    predicted_probability: float
    typicality: float
    _position: int
    _log_probability: float


def notable_rows(
    model: Classifier, cells: Cells, logs: Floats, truth: Indices, positions: Indices
) -> list[NotableRow]:
    """Those of one fold's rows that may make either list. They have no place yet."""
    of_label = logs[np.arange(len(truth)), truth]
    typicality = model.typicality(cells)
    most_doubtful = np.argsort(of_label, kind="stable")[:_N_SHOWN]
    least_typical = np.argsort(typicality, kind="stable")[:_N_SHOWN]
    rows = np.union1d(most_doubtful, least_typical)

    few = cells.take(rows)
    own = (np.arange(len(rows)), truth[rows])
    label_typicality = model.typicality(few, per_class=True)[own]
    label_distances = model.squared_distances(few)[own]
    intervals: list[Any] = [None] * len(rows)
    # An interval that comes with a warning, as after a selection, would be too narrow.
    with suppress(Message), warnings.catch_warnings(action="error", category=DiscrimenWarning):
        low, high = model.posterior_interval(few, _LEVEL)
        intervals = list(zip(low[own], high[own], strict=True))
    return [
        NotableRow(
            place="",
            label=model.classes[truth[row]],
            label_probability=np.exp(of_label[row]),
            label_interval=intervals[i],
            label_typicality=label_typicality[i],
            label_squared_distance=label_distances[i],
            predicted=model.classes[logs[row].argmax()],
            predicted_probability=np.exp(logs[row].max()),
            typicality=typicality[row],
            _position=positions[row],
            _log_probability=of_label[row],
        )
        for i, row in enumerate(rows)
    ]


def shortlists(
    rows: list[NotableRow], names_at: Callable[[Indices], list[str]]
) -> tuple[list[NotableRow], list[NotableRow]]:
    """The most doubtful and the least typical, each with its place."""
    by_position = {row._position: row for row in rows}  # A count is held out in several parts.
    places = names_at(np.array(list(by_position)))
    named = [replace(row, place=place) for row, place in zip(by_position.values(), places, strict=True)]
    most_doubtful = sorted(named, key=lambda row: row._log_probability)
    with_values = [row for row in named if not np.isnan(row.typicality)]
    least_typical = sorted(with_values, key=lambda row: row.typicality)
    return most_doubtful[:_N_SHOWN], least_typical[:_N_SHOWN]


def notable_tables(most_doubtful: list[NotableRow], least_typical: list[NotableRow]) -> Iterator[TextTable]:
    has_intervals = all(row.label_interval for row in most_doubtful)
    rows = []
    for row in most_doubtful:
        cells = _names(row) | {"P(label)": percent(row.label_probability)}
        if has_intervals and row.label_interval:
            cells[f"{_LEVEL:.0%} interval"] = span(*row.label_interval)
        rows.append(cells | {"Typical of label": p_value(row.label_typicality)})
    note = (
        "The rows whose own label got the lowest probability when they were held out. Check the label where "
        "the row is also untypical of it, since ordinary rows of a rare class get low probabilities too."
    )
    if has_intervals:
        note += " The interval is how far the probability could move with another training sample."
    yield TextTable.of("Most doubtful rows", rows, note, n_names=3)

    if least_typical:
        rows = [
            _names(row)
            | {"Typicality": p_value(row.typicality), "D² to label": number(row.label_squared_distance)}
            for row in least_typical
        ]
        note = (
            "The rows furthest from every class when they were held out. About one ordinary row in a hundred "
            "falls below 0.01, unless the notes on the model say that typicality only ranks. Check their "
            "values. D² is the squared Mahalanobis distance."
        )
        yield TextTable.of("Least typical rows", rows, note, n_names=3)


class Outlier(NamedTuple):
    place: str
    label: Any
    squared_distance: float  # from its own class


@dataclass(frozen=True, repr=False, eq=False)
class Outliers(Result):
    """The rows that a robust fit set aside."""

    n_rows: int
    farthest: list[Outlier]

    @classmethod
    def of(cls, study: Study) -> Self:
        rule = OutlierRule.of(study.table.source, study.table.features)
        found = study.summarise(lambda rows: _OutlierSummary.of(rule, rows))
        places = study.table.names_at(np.array([position for _, position, _ in found.farthest], np.intp))
        named = zip(places, found.farthest, strict=True)
        return cls(found.n_rows, [Outlier(place, label, distance) for place, (distance, _, label) in named])

    def _tables(self) -> Iterator[TextTable]:
        shown = self.farthest[:_MOST_OUTLIERS_SHOWN]
        note = "The robust fit set no row aside."
        if shown:
            note = (
                "The fit left these out, as too far from their own class. They still count in the "
                "cross-validated figures and in the classical statistics. D² is the squared robust distance."
            )
        yield TextTable(
            f"Outliers of the robust fit: {self.n_rows:,}",
            ["Row", "Label", "D² to label"],
            [[row.place, str(row.label), number(row.squared_distance)] for row in shown],
            note + cut_short(len(shown), self.n_rows, "farthest", "rows"),
            n_names=2,
        )


class _OutlierSummary(NamedTuple):
    n_rows: int
    farthest: list[tuple[float, int, Any]]  # each one's squared distance, position and label

    @classmethod
    def of(cls, rule: OutlierRule, rows: Rows) -> "_OutlierSummary":
        flagged = np.flatnonzero(rule.flags(rows) & (rows.frequencies > 0))
        distances = rule.squared_distances(rows)[flagged]
        labels = rows.labels.levels[rows.labels.codes[flagged]]
        found = zip(distances.tolist(), (rows.start + flagged).tolist(), labels.tolist(), strict=True)
        return cls(len(flagged), heapq.nlargest(_MOST_OUTLIERS, found))

    def merge(self, other: "_OutlierSummary") -> "_OutlierSummary":
        farthest = heapq.nlargest(_MOST_OUTLIERS, self.farthest + other.farthest)
        return _OutlierSummary(self.n_rows + other.n_rows, farthest)


def _names(row: NotableRow) -> dict[str, str]:
    return {"Row": row.place, "Label": str(row.label), "Predicted": str(row.predicted)}
