"""Watching a model's new rows before their labels arrive, from Python or from tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.inspection.importance import classifier_of
from discrimen.analysis.monitoring.monitoring import Monitoring
from discrimen.analysis.monitoring.reference import Counts, Reference, outlooks_of, packed
from discrimen.analysis.scored_table import ScoredTable
from discrimen.analysis.segments import BySegment, Segmenter, read_segments
from discrimen.bayes.loss import Loss
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.inputs import read_optional_labels
from discrimen.data.rows import Rows, merge_all
from discrimen.errors import InputError
from discrimen.model import Model, checked_cells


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
    model : Model or fitted estimator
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
    classifier = classifier_of(model)

    def scored(table: Any, name: str, y: ArrayLike | None = None) -> tuple[Cells, ScoredRows]:
        cells = checked_cells(Model(classifier), table)
        labels = None if y is None else read_optional_labels(y)
        if not (n_rows := len(cells.numbers)):
            raise InputError(f"{name} has no rows. Give some.")
        if labels is not None and len(labels.codes) != n_rows:
            raise InputError(
                f"There are {len(labels.codes):,} reference_labels. Give one for each of {n_rows:,} rows."
            )
        return cells, ScoredRows.of_model(classifier, cells, labels).deciding(loss, table)

    cells, rows = scored(reference, "reference", reference_labels)
    known = Reference(classifier, rows.loss[0] if rows.loss else None, [packed(cells, rows)])
    cells, rows = scored(X, "X")
    segmenter, keys = (None, None) if by is None else read_segments(by, X, len(rows.logs))
    name = by if isinstance(by, str) else getattr(by, "name", None)
    return _judge(known, _count(known, cells, rows, keys), segmenter, name)


def monitor_table(new: ScoredTable, reference: ScoredTable, by: str | None) -> Monitoring:
    def chunks() -> Iterator[Rows]:
        for batch, cells, rows, _ in reference.batches("Reading the reference"):
            with batch.placed():
                yield packed(cells, rows)

    known = Reference(new.classifier, new.loss.actions if new.loss else None, chunks())
    segmenter = None if by is None else new.segmenter(by)
    counts = merge_all(
        _count(known, cells, rows, segmenter.keys(others[by]) if segmenter and by else None)
        for _, cells, rows, others in new.batches("Monitoring", [by] if by else ())
    )
    return _judge(known, counts, segmenter, by)


def _count(reference: Reference, cells: Cells, rows: ScoredRows, keys: Coded | None) -> BySegment[Counts]:
    outlooks = outlooks_of(rows)
    return BySegment.of(
        reference.count(cells, outlooks), keys, lambda some: reference.count(cells.take(some), outlooks[some])
    )


def _judge(
    reference: Reference, counts: BySegment[Counts], segmenter: Segmenter | None, by: str | None
) -> Monitoring:
    whole = reference.judge(counts.whole)
    if segmenter is None:
        return whole
    parts = {
        name: reference.judge(counts.parts[key], len(counts.parts), by) if key in counts.parts else None
        for key, name in segmenter.in_order(set(counts.parts))
    }
    empty = {name: "It has no rows." for name, part in parts.items() if part is None}
    return replace(whole, by=parts, unavailable=whole.unavailable | empty)
