"""What the report's cross-validation finds: performance, the columns that matter, and rows to check."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from discrimen.analysis.display import MOST_ROWS, TextTable, cut_short, p_value, percent
from discrimen.analysis.evaluation import Evaluation
from discrimen.analysis.rates import evaluation_of
from discrimen.analysis.report.held_out import HeldOut
from discrimen.analysis.report.study import Study
from discrimen.analysis.statistics import Statistics
from discrimen.analysis.tally import Tally, take_losses
from discrimen.data.arrays import Floats, Labels
from discrimen.data.sample import Sample

_NOTABLE_ROWS = 10
_MOST_RANKED = 60


@dataclass(frozen=True)
class NotableRow:
    place: str
    label: Any
    label_probability: float
    predicted: Any
    predicted_probability: float
    typicality: float


@dataclass(frozen=True)
class Validation:
    folds: int
    rows_used: int
    rows_available: int
    classes_not_held_out: Labels
    evaluation: Evaluation
    importance: dict[str, float]
    times_chosen: dict[str, int] | None  # where the fit selects features
    most_doubtful: list[NotableRow]
    least_typical: list[NotableRow]
    _held_out: HeldOut
    _n_columns: int

    @classmethod
    def of(
        cls, study: Study, sample: Sample, statistics: Statistics, loss: tuple[Labels, Floats] | None
    ) -> Self:
        """`loss` is for the sample's rows."""
        model = study.classifier
        columns = (*model.features.names, *model.features.categorical)
        held_out = HeldOut.of(study, sample, _worth_ranking(columns, statistics))
        rows, logs = sample.rows.take(held_out.rows), held_out.log_posteriors
        loss = take_losses(loss, held_out.rows)
        posteriors, truth = np.exp(logs), rows.labels.codes
        tally = Tally.of(
            posteriors,
            rows.labels,
            model.classes,
            loss,
            rows.weights,
            logs=logs,
            priors=model.priors,
            groups=rows.groups,
        )

        doubtful = np.argsort(logs[np.arange(len(rows)), truth], kind="stable")[:_NOTABLE_ROWS]
        atypical = np.argsort(held_out.typicality, kind="stable")[: _NOTABLE_ROWS * bool(rows.numbers.size)]
        shown = np.append(doubtful, atypical)
        notable = [
            NotableRow(
                place,
                model.classes[truth[row]],
                posteriors[row, truth[row]],
                model.classes[posteriors[row].argmax()],
                posteriors[row].max(),
                held_out.typicality[row],
            )
            for row, place in zip(shown, study.names_at(sample.positions[held_out.rows[shown]]), strict=True)
        ]
        return cls(
            folds=held_out.n_folds,
            rows_used=len(sample.rows),
            rows_available=sample.n_source_rows,
            classes_not_held_out=np.delete(model.classes, np.unique(truth)),
            evaluation=evaluation_of(tally, model.priors, reweight=True),
            importance=held_out.importance,
            times_chosen=dict(held_out.times_chosen.most_common()) if study.selects else None,
            most_doubtful=notable[: len(doubtful)],
            least_typical=notable[len(doubtful) :],
            _held_out=held_out,
            _n_columns=len(columns),
        )

    def column_tables(self, selected: tuple[str, ...]) -> Iterator[TextTable]:
        ranked = list(self.importance.items())
        yield TextTable(
            "Which columns does the model need?",
            ["Column", "Rise in log loss"],
            [[name, f"{round(rise, 4) + 0.0:.4f}"] for name, rise in ranked[:MOST_ROWS]],
            "How much worse the held-out rows are predicted when a column is unknown. Columns that repeat "
            "each other all score low, and one at or below 0 adds nothing."
            + f" Only the {len(ranked)} that separate best alone were tried."
            * (len(ranked) < self._n_columns)
            + cut_short(MOST_ROWS, len(ranked), "best", "columns"),
        )
        if self.times_chosen is not None:
            times = self.times_chosen | {name: 0 for name in selected if name not in self.times_chosen}
            yield TextTable(
                "How often was each feature chosen?",
                ["Feature", "In the model", "Folds"],
                [
                    [name, "yes" if name in selected else "no", f"{n} of {self.folds}"]
                    for name, n in list(times.items())[:MOST_ROWS]
                ],
                "Each fold made its own selection. A feature that few folds chose may be chance, or a "
                "stand-in "
                "for another." + cut_short(MOST_ROWS, len(times), "most chosen", "features"),
                n_names=2,
            )

    def row_tables(self) -> Iterator[TextTable]:
        def names(row: NotableRow) -> list[str]:
            return [row.place, str(row.label), str(row.predicted)]

        yield TextTable(
            "Most doubtful rows",
            ["Row", "Label", "Predicted", "P(label)"],
            [[*names(row), percent(row.label_probability)] for row in self.most_doubtful],
            "The rows whose own label got the lowest probability when they were held out. Check their "
            "labels.",
            n_names=3,
        )
        if self.least_typical:
            yield TextTable(
                "Least typical rows",
                ["Row", "Label", "Predicted", "Typicality"],
                [[*names(row), p_value(row.typicality)] for row in self.least_typical],
                "The rows furthest from every class when they were held out. About one ordinary row in a "
                "hundred falls below 0.01. Check their values.",
                n_names=3,
            )


def _worth_ranking(columns: tuple[str, ...], statistics: Statistics) -> list[str]:
    """All of a few columns, and of many those that separate best alone."""
    if len(columns) <= _MOST_RANKED:
        return list(columns)
    read = set(columns)
    best = statistics.univariate._best_first if statistics.univariate else columns
    return [name for name in best if name in read][:MOST_ROWS]
