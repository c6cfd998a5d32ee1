"""Watching a model's new rows before their labels arrive. `monitor_rows` is the one entrance."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.scored_rows import RowLosses, ScoredRows
from discrimen.analysis.monitoring.events import (
    CategoryWatch,
    DateWatch,
    NumberWatch,
    TextWatch,
    Watch,
    looks_like_text,
)
from discrimen.analysis.monitoring.monitoring import Monitoring
from discrimen.analysis.monitoring.reference import (
    Counts,
    Reference,
    WatchedColumn,
    WatchedModel,
    column_at,
    outlooks_of,
    packed,
)
from discrimen.analysis.other_models import OtherModel, OtherTable
from discrimen.analysis.scored_table import ScoredTable
from discrimen.analysis.segments import BySegment, Segmenter, read_segments
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import log_of
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError
from discrimen.model import Model, Predictor, checked_cells, classifier_of
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.coded import RARE, Coded
from discrimen.rows.labels import label_array, label_text
from discrimen.rows.rows import Rows, merge_all
from discrimen.table.inputs import read_optional_labels


def monitor(
    model: Any,
    X: Any,
    reference: Any,
    *,
    reference_labels: ArrayLike | None = None,
    loss: Loss | None = None,
    by: ArrayLike | str | None = None,
) -> Monitoring:
    """Find how new rows differ from reference rows, and what the model expects of them.

    Parameters
    ----------
    model : Model, or any fitted scikit-learn classifier or pipeline
        Every column that it uses is watched.
    X : array-like or data frame of shape (n_rows, n_features)
    reference : array-like or data frame of shape (n_reference_rows, n_features)
        Rows on which the model was known to do well.
    reference_labels : array-like of shape (n_reference_rows,), optional
        With these it estimates the class shares of `X`, and takes a change of those alone for no drift.
        The reference must then have had no part in the fit.
    loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
        Any columns that it names are taken from `X` and `reference`.
    by : array-like of shape (n_rows,), or the name of a column of `X`, optional
        Also monitor each segment: the levels of a category, periods of dates, or bands of numbers.

    Returns
    -------
    Monitoring
    """
    if isinstance(model, Predictor):
        watched, old, new = _score_by_ours(classifier_of(model), reference, X)
    else:
        watched, old, new = _score_by_other(OtherModel.of(model), reference, X)

    labels = None if reference_labels is None else read_optional_labels(reference_labels)
    if labels is not None and len(labels.codes) != len(old.logs):
        raise InputError(
            f"There are {len(labels.codes):,} reference_labels. Give one for each of {len(old.logs):,} rows."
        )

    def with_decisions(scored: _Scored, table: Any, labels: Coded | None) -> ScoredRows:
        rows = ScoredRows.of_logs(watched.classes, scored.logs, labels)
        return rows.with_decisions(RowLosses.of(loss, watched.classes, table, len(rows)))

    old_rows = with_decisions(old, reference, labels)
    new_rows = with_decisions(new, X, None)
    segmenter = None
    if by is not None:
        segmenter, segments = read_segments(by, X, len(new_rows))
        new_rows = replace(new_rows, segments=segments)
    known = Reference(watched, old_rows.actions, [packed(old.cells, old_rows)])
    by_name = by if isinstance(by, str) else getattr(by, "name", None)
    return monitor_rows(known, [(new.cells, new_rows)], segmenter, by_name)


def monitor_table(
    classifier: Classifier, new: ScoredTable, reference: ScoredTable, by: str | None
) -> Monitoring:
    """The same for files, in flat memory."""

    def reference_chunks() -> Iterator[Rows]:
        for batch, cells, rows, _ in reference.batches("Reading the reference"):
            with batch.placed():
                yield packed(cells, rows)

    def new_batches() -> Iterator[tuple[Cells, ScoredRows]]:
        for _, cells, rows, others in new.batches("Monitoring", [] if by is None else [by]):
            segments = None if segmenter is None or by is None else segmenter.keys(others[by])
            yield cells, replace(rows, segments=segments)

    actions = None if new.loss is None else new.loss.actions
    known = Reference(_watching_ours(classifier), actions, reference_chunks())
    segmenter = None if by is None else new.segmenter(by)
    return monitor_rows(known, new_batches(), segmenter, by)


def monitor_rows(
    reference: Reference,
    batches: Iterable[tuple[Cells, ScoredRows]],
    segmenter: Segmenter | None,
    by: str | None,
) -> Monitoring:
    """`by` is the column from which the `segmenter` gave the rows their segments, if it has a name."""
    counts = merge_all(_count(reference, cells, rows) for cells, rows in batches)
    whole = reference.judge(counts.whole)
    if segmenter is None:
        return whole

    segments: dict[Any, Monitoring | None] = {}
    unavailable = dict(whole.unavailable)
    for key, name in segmenter.in_order(set(counts.parts)):
        if key in counts.parts:
            segments[name] = reference.judge(counts.parts[key], len(counts.parts), exempt=by)
        else:
            segments[name] = None
            unavailable[name] = "It has no rows."
    return replace(whole, by=segments, unavailable=unavailable)


def _count(reference: Reference, cells: Cells, rows: ScoredRows) -> BySegment[Counts]:
    outlooks = outlooks_of(rows)
    whole = reference.count(cells, outlooks)
    return BySegment.of(whole, rows.segments, lambda some: reference.count(cells.take(some), outlooks[some]))


class _Scored(NamedTuple):
    cells: Cells
    logs: Floats


def _score_by_ours(classifier: Classifier, reference: Any, X: Any) -> tuple[WatchedModel, _Scored, _Scored]:
    def scored(table: Any, what: str) -> _Scored:
        cells = checked_cells(Model(classifier), table)
        if not len(cells.numbers):
            raise InputError(f"{what} has no rows. Give some.")
        return _Scored(cells, classifier.log_posteriors(cells))

    return _watching_ours(classifier), scored(reference, "reference"), scored(X, "X")


def _watching_ours(classifier: Classifier) -> WatchedModel:
    return WatchedModel(
        classifier.classes, classifier.features.class_order, partial(_our_columns, classifier)
    )


def _our_columns(classifier: Classifier, reference: Cells) -> list[WatchedColumn]:
    features = classifier.features
    columns = []
    for position, name in enumerate(features.columns):
        if name in features.unused:
            continue
        values = column_at(reference, position)
        watch: Watch
        if not isinstance(values, Coded):
            watch = DateWatch(values) if name in features.dates else NumberWatch(values)
        elif name in features.texts:
            watch = TextWatch(values)
        else:
            watch = CategoryWatch(_known_levels(features.levels[position - features.n_numeric], values))
        columns.append(WatchedColumn(name, position, watch))
    return columns


def _known_levels(of_model: Labels, reference: Coded) -> Labels:
    """A model does not keep the names of its rare levels, so the reference's stand in for them."""
    if RARE not in of_model.tolist():
        return of_model
    named = [level for level in of_model.tolist() if level != RARE]
    return label_array(dict.fromkeys(map(label_text, [*named, *reference.compact().levels.tolist()])))


def _score_by_other(model: OtherModel, reference: Any, X: Any) -> tuple[WatchedModel, _Scored, _Scored]:
    """The reference says what kind each column is."""
    old = model.table(reference, "reference")
    new = model.table(X, "X")
    if len(old.names) != len(new.names):
        raise InputError(
            f"X has {len(new.names):,} columns and reference has {len(old.names):,}. Give both the columns "
            "that the model was fitted on."
        )
    ignored = model.ignored_columns(old, new)
    used = [j for j in range(len(old.names)) if j not in ignored]
    types = {j: old.column_type(j) for j in used}
    numeric = [j for j in used if types[j].is_numeric and new.has_numbers(j)]
    categorical = sorted(set(used) - set(numeric))

    def scored(table: OtherTable) -> _Scored:
        numbers = np.empty((len(table), len(numeric)))
        for position, j in enumerate(numeric):
            numbers[:, position] = table.numbers(j)
        cells = Cells(numbers, tuple(map(table.category, categorical)))
        return _Scored(cells, log_of(model.probabilities(table)))

    def columns_for(cells: Cells) -> list[WatchedColumn]:
        columns = []
        for position, j in enumerate([*numeric, *categorical]):
            values = column_at(cells, position)
            watch: Watch
            if isinstance(values, Coded):
                watch = TextWatch(values) if looks_like_text(values) else CategoryWatch(values.levels)
            else:
                watch = DateWatch(values) if types[j].are_dates else NumberWatch(values)
            columns.append(WatchedColumn(old.names[j], position, watch))
        return columns

    watched = WatchedModel(model.classes, (), columns_for, [old.names[j] for j in sorted(ignored)])
    return watched, scored(old), scored(new)
