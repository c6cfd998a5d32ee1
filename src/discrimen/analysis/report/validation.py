"""What the report's cross-validation finds: performance, the columns that matter, and rows to check."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from discrimen.analysis.classical.statistics import Statistics
from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.rates import evaluation_of
from discrimen.analysis.evaluation.tally import Tally, take_losses
from discrimen.analysis.report.held_out import OutOfFold
from discrimen.analysis.report.notable import NotableRow, shortlists
from discrimen.analysis.report.study import Study
from discrimen.data.arrays import Floats, Labels
from discrimen.data.sample import Sample
from discrimen.results.display import MOST_ROWS, TextTable, cut_short

_MOST_RANKED = 60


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
    _held_out: OutOfFold
    _n_columns: int

    @classmethod
    def of(
        cls, study: Study, sample: Sample, statistics: Statistics, loss: tuple[Labels, Floats] | None
    ) -> Self:
        """`loss` is for the sample's rows."""
        model = study.classifier
        columns = model.features.columns
        held_out = OutOfFold.of(study, sample, _worth_ranking(columns, statistics))
        folds, logs = held_out.folds, held_out.log_posteriors
        rows = folds.rows.take(held_out.judged)
        loss = take_losses(loss, held_out.rows)
        is_judged = np.bincount(rows.labels.codes, minlength=len(model.classes)) > 0
        tally = Tally.of(
            np.exp(logs),
            rows.labels,
            model.classes,
            loss,
            rows.weights,
            logs=logs,
            priors=held_out.priors * is_judged,
            groups=folds.clusters and folds.clusters.take(held_out.judged),
        )
        evaluation = evaluation_of(tally, held_out.priors, reweight=True)
        doubtful, atypical = shortlists(held_out.notable, study.names_at)
        return cls(
            folds=folds.splits.n_folds,
            rows_used=len(sample.rows),
            rows_available=sample.n_source_rows,
            classes_not_held_out=model.classes[~is_judged],
            evaluation=evaluation._in_order(model.features.class_order),
            importance=held_out.importance,
            times_chosen=dict(held_out.times_chosen.most_common()) if study.selects else None,
            most_doubtful=doubtful,
            least_typical=atypical if rows.numbers.size else [],
            _held_out=held_out,
            _n_columns=len(columns),
        )

    def column_tables(self, selected: tuple[str, ...]) -> Iterator[TextTable]:
        ranked = list(self.importance.items())
        yield TextTable(
            "Which columns does the model need?",
            ["Column", "Rise in log loss"],
            [[name, f"{round(rise, 4) + 0.0:.4f}"] for name, rise in ranked[:MOST_ROWS]],
            "How much worse the held-out rows are predicted when a column is unknown. Strongly correlated "
            "columns are hidden together, and each shows their joint rise. At or below 0, the other columns "
            "make up for it."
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
                "stand-in for another." + cut_short(MOST_ROWS, len(times), "most chosen", "features"),
                n_names=2,
            )


def _worth_ranking(columns: tuple[str, ...], statistics: Statistics) -> list[str]:
    """All of a few columns, and of many those that separate best alone."""
    if len(columns) <= _MOST_RANKED:
        return list(columns)
    read = set(columns)
    best = statistics.univariate._best_first if statistics.univariate else columns
    return [name for name in best if name in read][:MOST_ROWS]
