"""What monitoring finds, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from discrimen.errors import listing
from discrimen.results.display import (
    MOST_ROWS,
    Answer,
    Result,
    TextTable,
    count,
    cut_short,
    number,
    percent,
    rows_text,
    span,
)
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.target import in_order

# Cohen's "small" effect. A normal column reaches it by moving a quarter of a standard deviation.
MATTERS = 0.2
_ENOUGH_ROWS = 500
_MOST_SIDE_BY_SIDE = 6


class ColumnShift(NamedTuple):
    shift: float
    event: str
    share: float
    reference_share: float
    missing: float
    reference_missing: float
    unseen: float
    unseen_levels: list[str]


class Outlook(NamedTuple):
    class_shares: Floats
    error_rate: float
    cost: float | None = None
    action_shares: Floats | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Monitoring(Result):
    """How new rows differ from the reference, and what the model expects of them. It prints as tables.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    actions : ndarray of shape (n_actions,), or None without a loss table
    n_rows, n_reference_rows : int
        A long reference is sampled.
    columns : dict
        For each column that the model uses: the ``event`` that moved most, such as
        "under 3.2"; its ``share`` and ``reference_share``; their distance ``shift``, as Cohen's h; the shares
        ``missing``, ``reference_missing`` and ``unseen``; and the first ``unseen_levels``.
    drifted : list of str
        The columns that moved both beyond chance and by enough to matter, the farthest first.
    expected, reference : named tuple
        What the probabilities predict for the new rows and for the reference: ``class_shares``,
        ``error_rate``, and with a loss table ``cost`` per row and ``action_shares``.
    priors, reference_priors : ndarray of shape (n_classes,), or None without the reference's labels
        The estimated class shares of the new rows, and those of the reference.
    priors_interval : ndarray of shape (n_classes, 2), or None
        A 95% interval that allows for both samples.
    explained_by_priors : bool or None
        Whether the new rows look like the reference's classes in those shares. If not, `priors` misleads.
    by : dict or None
        The same for each segment against the whole reference, or None for an empty one.
    unavailable : dict
        Why ``"priors"`` or a segment is None.
    """

    classes: Labels
    actions: Labels | None
    n_rows: int
    n_reference_rows: int
    columns: dict[str, ColumnShift]
    drifted: list[str]
    expected: Outlook
    reference: Outlook
    unavailable: dict[Any, str]
    priors: Floats | None
    priors_interval: Floats | None
    reference_priors: Floats | None
    explained_by_priors: bool | None
    by: "dict[Any, Monitoring | None] | None"
    _dates: list[str]
    _ignored: list[str]
    _class_order: tuple[str, ...]

    def _remarks(self) -> Iterator[str]:
        yield f"Compared {rows_text(self.n_rows)} with a reference of {rows_text(self.n_reference_rows)}."
        if self._dates:
            yield f"Dates that merely move on are no drift: {listing(self._dates)}."
        if self._ignored:
            yield f"Not watched, since they make no difference to the model: {listing(self._ignored)}."
        for name, part in (self.by or {}).items():
            if part is None:
                yield f"The segment {name} cannot be monitored. {self.unavailable[name]}"

    def _answers(self) -> Iterator[Answer]:
        yield Answer("Have the columns moved?", *_drift_answer(self))
        yield Answer(
            "What does the model expect?",
            _outlook_text(self.expected).capitalize(),
            f"For the reference it expected {_outlook_text(self.reference)}. Only labels can show whether "
            "its probabilities still hold.",
        )
        yield Answer("Have the class shares changed?", *_priors_answer(self))

    def _tables(self) -> Iterator[TextTable]:
        if self.by is not None:
            yield _segments_table(self)
        yield _columns_table(self)
        if any(column.unseen for column in self.columns.values()):
            yield _unseen_table(self)
        before = _outlook_cells(self.reference, self.actions)
        now = _outlook_cells(self.expected, self.actions)
        yield TextTable(
            "What the model expects",
            ["", "Reference", "Now"],
            [[name, before[name], now[name]] for name in now],
            "From its probabilities alone. An action's figure is the share of rows that get it.",
        )
        if self.priors is not None:
            yield _priors_table(self, in_order(self.classes, self._class_order))


def segments_of(found: Monitoring) -> dict[str, Monitoring]:
    """Those that have rows."""
    return {str(name): part for name, part in (found.by or {}).items() if part is not None}


def farthest_first(found: Monitoring) -> list[str]:
    """The columns, with those that drifted before the rest."""
    return sorted(found.columns, key=lambda name: (name not in found.drifted, -found.columns[name].shift))


def _drift_answer(found: Monitoring) -> tuple[str, str]:
    drifting = [name for name, part in segments_of(found).items() if part.drifted]
    detail = f"{listing(found.drifted) or 'None'} moved both beyond chance and by enough to matter."
    if found.explained_by_priors:
        detail += " That leaves aside what other class shares would do."
    if drifting:
        detail += f" There is drift in {len(drifting)} of the segments: {listing(drifting)}."
    if min(found.n_rows, found.n_reference_rows) < _ENOUGH_ROWS:
        detail += f" With under {_ENOUGH_ROWS} rows on either side, only a large change would show."

    if found.drifted:
        return f"Drift in {len(found.drifted):,} of {len(found.columns):,}", detail
    return "Drift in segments only" if drifting else "No drift found", detail


def _priors_answer(found: Monitoring) -> tuple[str, str]:
    if found.priors is None or found.priors_interval is None or found.reference_priors is None:
        return "Not estimated", found.unavailable["priors"]
    if not found.explained_by_priors:
        return "No telling", (
            "No change of class shares explains the new rows, so priors that are estimated from them "
            "would mislead. Mend the columns, or recalibrate on new labelled rows."
        )
    low, high = found.priors_interval.T
    has_changed = ((found.reference_priors < low) | (high < found.reference_priors)).any()
    k = int(np.argmax(found.priors / found.reference_priors))
    return "Yes" if has_changed else "Not clearly", (
        f"“{found.classes[k]}” is about {percent(found.priors[k])} ({span(low[k], high[k])}), against "
        f"{percent(found.reference_priors[k])} in the reference. The new rows look like the reference's "
        "classes in the estimated shares, which is no drift."
    )


def _outlook_text(outlook: Outlook) -> str:
    if outlook.cost is None:
        return f"{percent(outlook.error_rate)} wrong"
    return f"a loss of {number(outlook.cost)} per row"


def _outlook_cells(outlook: Outlook, actions: Labels | None) -> dict[str, str]:
    cells = {"Error rate": percent(outlook.error_rate)}
    if actions is not None and outlook.cost is not None and outlook.action_shares is not None:
        cells["Loss per row"] = number(outlook.cost)
        for action, share in zip(actions, outlook.action_shares, strict=True):
            cells[f"“{action}”"] = percent(share)
    return cells


def _segments_table(whole: Monitoring) -> TextTable:
    rows = []
    for name, part in [*segments_of(whole).items(), ("All", whole)]:
        row = {"Segment": name, "Drifted": listing(part.drifted, 3), "Rows": count(part.n_rows)}
        row.update(islice(_outlook_cells(part.expected, part.actions).items(), _MOST_SIDE_BY_SIDE))
        if part.priors is not None and part.reference_priors is not None:
            rarest = int(part.reference_priors.argmin())
            estimate = percent(part.priors[rarest]) if part.explained_by_priors else "-"
            row[f"Share of {part.classes[rarest]}"] = estimate
        rows.append(row)
    note = "Each against the whole reference, with what the model expects."
    if whole.priors is not None:
        note += " A class's share is estimated where other shares explain the rows."
    return TextTable.of("By segment", rows, note, n_names=2)


def _columns_table(found: Monitoring) -> TextTable:
    rows = []
    for name in farthest_first(found)[:MOST_ROWS]:
        column = found.columns[name]
        rows.append(
            {
                "Column": name,
                "Drifted": "yes" if name in found.drifted else "",
                "What moved most": column.event,
                "Reference": percent(column.reference_share),
                "Now": percent(column.share),
                "Shift": f"{column.shift:.2f}",
                "Missing before": percent(column.reference_missing),
                "Missing now": percent(column.missing),
            }
        )
    note = (
        f"The shift is Cohen's h between the two shares. From {MATTERS} it matters, unless chance or other "
        "class shares explain it."
    )
    note += cut_short(MOST_ROWS, len(found.columns), "farthest", "columns")
    return TextTable.of("Columns", rows, note, n_names=3)


def _unseen_table(found: Monitoring) -> TextTable:
    rows = [
        {"Column": name, "Levels": listing(column.unseen_levels, 3), "Rows": percent(column.unseen)}
        for name, column in found.columns.items()
        if column.unseen
    ]
    note = "As far as can be told, the model has not learnt of these."
    return TextTable.of("Unseen levels", rows[:MOST_ROWS], note, n_names=2)


def _priors_table(found: Monitoring, class_order: Indices) -> TextTable:
    assert found.priors is not None
    assert found.priors_interval is not None
    assert found.reference_priors is not None
    rows = [
        [
            str(found.classes[k]),
            percent(found.reference_priors[k]),
            percent(found.priors[k]),
            span(*found.priors_interval[k]),
        ]
        for k in class_order
    ]
    note = "The estimate takes each class to look as it does in the reference"
    note += "." if found.explained_by_priors else ", which does not hold here."
    return TextTable("Class shares", ["Class", "Reference", "Estimate", "95% interval"], rows, note)
