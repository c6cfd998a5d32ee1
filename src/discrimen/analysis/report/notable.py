"""The rows to check: those that a model which never saw them doubted most, or found least typical."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.errors import DiscrimenWarning, Message
from discrimen.results.display import TextTable, number, p_value, percent, span

_SHOWN = 10
_LEVEL = 0.9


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
    given, typicality = logs[np.arange(len(truth)), truth], model.typicality(cells)
    rows = np.union1d(*(np.argsort(values, kind="stable")[:_SHOWN] for values in (given, typicality)))
    few, own = cells.take(rows), (np.arange(len(rows)), truth[rows])
    intervals: list[Any] = [None] * len(rows)
    # An interval that comes with a warning, as after a selection, would be too narrow.
    with suppress(Message), warnings.catch_warnings(action="error", category=DiscrimenWarning):
        intervals = list(zip(*(end[own] for end in model.posterior_interval(few, _LEVEL)), strict=True))
    figures = rows, intervals, model.typicality(few, per_class=True)[own], model.squared_distances(few)[own]
    return [
        NotableRow(
            place="",
            label=model.classes[truth[row]],
            label_probability=np.exp(given[row]),
            label_interval=interval,
            label_typicality=label_typicality,
            label_squared_distance=squared_distance,
            predicted=model.classes[logs[row].argmax()],
            predicted_probability=np.exp(logs[row].max()),
            typicality=typicality[row],
            _position=positions[row],
            _log_probability=given[row],
        )
        for row, interval, label_typicality, squared_distance in zip(*figures, strict=True)
    ]


def shortlists(
    rows: list[NotableRow], names_at: Callable[[Indices], list[str]]
) -> tuple[list[NotableRow], list[NotableRow]]:
    """The most doubtful and the least typical, each with its place."""
    places = names_at(np.array([row._position for row in rows]))
    named = [replace(row, place=place) for row, place in zip(rows, places, strict=True)]
    doubtful = sorted(named, key=lambda row: row._log_probability)
    return doubtful[:_SHOWN], sorted(named, key=lambda row: row.typicality)[:_SHOWN]


def notable_tables(doubtful: list[NotableRow], atypical: list[NotableRow]) -> Iterator[TextTable]:
    def names(row: NotableRow) -> list[str]:
        return [row.place, str(row.label), str(row.predicted)]

    has_intervals = all(row.label_interval for row in doubtful)
    yield TextTable(
        "Most doubtful rows",
        [
            "Row",
            "Label",
            "Predicted",
            "P(label)",
            *[f"{_LEVEL:.0%} interval"] * has_intervals,
            "Typical of label",
        ],
        [
            [
                *names(row),
                percent(row.label_probability),
                *([span(*row.label_interval)] if has_intervals and row.label_interval else []),
                p_value(row.label_typicality),
            ]
            for row in doubtful
        ],
        "The rows whose own label got the lowest probability when they were held out. Check the label where "
        "the row is also untypical of it, since ordinary rows of a rare class get low probabilities too."
        + " The interval is how far the probability could move with another training sample."
        * has_intervals,
        n_names=3,
    )
    if atypical:
        yield TextTable(
            "Least typical rows",
            ["Row", "Label", "Predicted", "Typicality", "D² to label"],
            [[*names(row), p_value(row.typicality), number(row.label_squared_distance)] for row in atypical],
            "The rows furthest from every class when they were held out. About one ordinary row in a hundred "
            "falls below 0.01, unless the notes on the model say that typicality only ranks. Check their "
            "values. D² is the squared Mahalanobis distance.",
            n_names=3,
        )
