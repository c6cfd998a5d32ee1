"""The report's cross-validation, on a bounded sample: performance, the columns that matter, rows to check.

Each fold repeats the whole fit.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.evaluating import Settings, evaluate_rows
from discrimen.analysis.evaluation.evaluation import Evaluation, as_on_a_page
from discrimen.analysis.evaluation.folds import Folds, as_the_fit_sees
from discrimen.analysis.evaluation.scored_rows import RowLosses, ScoredRows
from discrimen.analysis.importance import loss_rises, with_stand_ins
from discrimen.analysis.report.notable import NotableRow, notable_rows, shortlists
from discrimen.analysis.report.study import Study
from discrimen.analysis.shares import ratio
from discrimen.classifier.classifier import Classifier
from discrimen.errors import DiscrimenWarning, InputError
from discrimen.results.display import MOST_ROWS, TextTable, cut_short
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.copies import Copies
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, SampleSize, keys_of, lowest_keys
from discrimen.rows.splits import NEVER

_FEWEST_ROWS = 1_000
_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000
# Importance scores each row once for each column, so it takes fewer rows as that costs more multiply-adds.
_IMPORTANCE_ROWS = (100, 2_000)
_IMPORTANCE_WORK = 10**10


def validation_sample(study: Study) -> Sample:
    """A random sample, with extra rows of rare classes."""
    n_rows = min(max(_MOST_CELLS // study.table.features.n_columns, _FEWEST_ROWS), _MOST_ROWS)
    size = SampleSize(at_random=n_rows, evenly=n_rows // 5)
    return study.summarise(lambda rows: Sample.of(rows, size))


@dataclass(frozen=True)
class Validation:
    """What models that never saw a row made of it."""

    folds: Folds
    sample: Sample
    judged: Rows  # those that could be held out; a count may have been held out in several parts
    log_posteriors: Floats  # of those
    evaluation: Evaluation
    classes_not_held_out: Labels
    importance: dict[str, float]  # largest first
    times_chosen: dict[str, int] | None  # the folds whose model reads each column, where the fit selects
    most_doubtful: list[NotableRow]
    least_typical: list[NotableRow]

    @classmethod
    def of(cls, study: Study, sample: Sample, losses: RowLosses | None, columns: Sequence[str]) -> Self:
        """`losses` are for the sample's rows, and `columns` are those whose importance is wanted."""
        classes = study.classifier.classes
        in_sample, rows = _cases(sample)
        positions = sample.positions[in_sample]
        features = study.table.features
        to_deal = as_the_fit_sees(rows, positions, features, study.specification)
        folds = Folds.of(to_deal, positions, len(sample.rows) * features.n_columns)
        judged = np.flatnonzero(folds.splits.folds != NEVER)
        weighting = _Weighting.of(study, rows, judged)
        importance = _Importance(study, rows, judged, weighting.priors, columns)

        logs = np.full((len(rows), len(classes)), -np.inf)
        notable: list[NotableRow] = []
        for fold in folds:
            priors = folds.priors(fold, weighting.stands_for, weighting.given_priors)
            classifier = _fit(study, rows.take(fold.fitted).compact(), priors)
            cells = study.cells(rows.take(fold.judged), classifier)
            truth = fold.classes.searchsorted(rows.labels.codes[fold.judged])
            fold_logs = classifier.log_posteriors(cells)
            logs[np.ix_(fold.judged, fold.classes)] = fold_logs
            notable += notable_rows(classifier, cells, fold_logs, truth, positions[fold.judged])
            importance.add(classifier, cells, truth, fold.judged)

        scored = replace(
            ScoredRows.of_logs(classes, logs, rows.labels), weights=rows.weights, groups=folds.clusters
        ).take(judged)
        scored = scored.with_decisions(None if losses is None else losses.take(in_sample[judged]))
        never_judged = np.setdiff1d(np.arange(len(classes)), rows.labels.codes[judged])
        settings = Settings(
            priors=weighting.priors,
            reweight=True,
            positive=study.positive,
            class_order=study.classifier.features.class_order,
            never_judged=tuple(never_judged.tolist()),
        )
        most_doubtful, least_typical = shortlists(notable, study.table.names_at)
        return cls(
            folds=folds,
            sample=sample,
            judged=rows.take(judged),
            log_posteriors=scored.logs,
            evaluation=as_on_a_page(evaluate_rows([scored], settings)),
            classes_not_held_out=classes[never_judged],
            importance=dict(sorted(importance.rises.items(), key=lambda pair: -pair[1])),
            times_chosen=dict(importance.times_read.most_common()) if study.selects else None,
            most_doubtful=most_doubtful,
            least_typical=least_typical if rows.numbers.size else [],
        )

    def as_data(self) -> dict[str, Any]:
        return {
            "folds": self.folds.splits.n_folds,
            "rows_used": len(self.sample.rows),
            "rows_available": self.sample.n_source_rows,
            "classes_not_held_out": self.classes_not_held_out,
            "evaluation": self.evaluation,
            "importance": self.importance,
            "times_chosen": self.times_chosen,
            "most_doubtful": self.most_doubtful,
            "least_typical": self.least_typical,
        }

    def column_tables(self, model: Classifier) -> Iterator[TextTable]:
        ranked = list(self.importance.items())
        note = (
            "How much worse the held-out rows are predicted when a column is unknown. Strongly correlated "
            "columns are hidden together, and each shows their joint rise. At or below 0, the other columns "
            "make up for it."
        )
        if len(ranked) < model.features.n_columns:
            note += f" Only the {len(ranked)} that separate best alone were tried."
        note += cut_short(MOST_ROWS, len(ranked), "best", "columns")
        # Adding 0 turns −0.0 into 0.0.
        rises = [[name, f"{round(rise, 4) + 0.0:.4f}"] for name, rise in ranked[:MOST_ROWS]]
        yield TextTable("Which columns does the model need?", ["Column", "Rise in log loss"], rises, note)

        if self.times_chosen is not None:
            selected = model.features.names
            times = self.times_chosen | {name: 0 for name in selected if name not in self.times_chosen}
            yield TextTable(
                "How often was each feature chosen?",
                ["Feature", "In the model", "Folds"],
                [
                    [name, "yes" if name in selected else "no", f"{n} of {self.folds.splits.n_folds}"]
                    for name, n in list(times.items())[:MOST_ROWS]
                ],
                "Each fold made its own selection. A feature that few folds chose may be chance, or a "
                "stand-in for another." + cut_short(MOST_ROWS, len(times), "most chosen", "features"),
                n_names=2,
            )


class _Weighting(NamedTuple):
    stands_for: Floats  # how many of the table's rows each sampled one stands for
    given_priors: Floats | None
    priors: Floats  # at which the figures hold: the given ones, or else the shares of the rows judged

    @classmethod
    def of(cls, study: Study, rows: Rows, judged: Indices) -> "_Weighting":
        codes = rows.labels.codes
        stands_for = rows.frequencies * (study.counts / np.bincount(codes, rows.frequencies))[codes]
        if study.specification.priors is not None:
            return cls(stands_for, study.classifier.priors, study.classifier.priors)
        of_classes = np.bincount(codes[judged], stands_for[judged], len(study.counts))
        return cls(stands_for, None, of_classes / stands_for[judged].sum())


class _Importance:
    """Each column's rise in the log loss at the priors, which the folds `add` to."""

    def __init__(
        self, study: Study, rows: Rows, judged: Indices, priors: Floats, columns: Sequence[str]
    ) -> None:
        self.rises = dict.fromkeys(columns, 0.0)
        self.times_read = Counter[str]()
        self._study = study
        self._rows = rows
        # The sets of columns to hide together, under the names of all that a fold's model reads.
        self._hidden_sets: dict[tuple[str, ...], list[Indices]] = {}

        # Each row's part in the mean, over as many rows as the work allows.
        n_rows, n_numeric = rows.numbers.shape
        codes = rows.labels.codes
        work_per_row = max(len(columns) * n_numeric * min(n_numeric, n_rows) * len(priors), 1)
        size = SampleSize(evenly=int(np.clip(_IMPORTANCE_WORK / work_per_row, *_IMPORTANCE_ROWS)))
        used = judged[lowest_keys(keys_of(judged), codes[judged], size)]
        weights = rows.frequencies * np.isin(np.arange(n_rows), used)
        of_classes = np.bincount(codes, weights).astype(np.float64)
        weights = weights * np.nan_to_num(ratio(priors, of_classes))[codes]
        self._weights = np.nan_to_num(ratio(weights, weights.sum()))

    def add(self, classifier: Classifier, cells: Cells, truth: Indices, held_out: Indices) -> None:
        read = classifier.features.columns
        self.times_read.update(read)
        wanted = np.flatnonzero([name in self.rises for name in read])
        if read not in self._hidden_sets:
            self._hidden_sets[read] = with_stand_ins(
                self._study.cells(self._rows, classifier).numbers, wanted
            )
        rises = loss_rises(classifier, cells, truth, self._weights[held_out], self._hidden_sets[read])
        for j, rise in zip(wanted.tolist(), rises.tolist(), strict=True):
            self.rises[read[j]] += rise


def _cases(sample: Sample) -> tuple[Indices, Rows]:
    """The rows in file order, with their places in the sample. Counts are taken apart, as far as is cheap."""
    order = np.argsort(sample.positions)
    rows = sample.rows.take(order)
    if rows.weights is None or (rows.weights % 1).any():
        return order, rows
    copies = Copies.of(rows)
    if not copies.are_counts:
        return order, rows

    part_size = max(copies.common_factor, rows.weights.sum() // _MOST_ROWS + 1)
    n_parts = np.ceil(rows.weights / part_size).astype(np.intp)
    row_of_part = np.repeat(np.arange(len(rows)), n_parts)
    first_parts = np.cumsum(n_parts) - n_parts
    n_earlier_parts = np.arange(len(row_of_part)) - first_parts[row_of_part]
    weights = np.minimum(part_size, rows.weights[row_of_part] - part_size * n_earlier_parts)
    return order[row_of_part], replace(rows.take(row_of_part), weights=weights)


def _fit(study: Study, rows: Rows, priors: dict[Any, float]) -> Classifier:
    # The fit to all rows has given its warnings already.
    with warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
        try:
            return replace(study.specification, priors=priors).fit(rows, study.table.features)
        except InputError as error:
            raise InputError("The model cannot be fitted once a fold is held out. ", *error.args) from None
