"""What monitoring finds, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from discrimen.data.arrays import Floats, Labels
from discrimen.data.target import in_order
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
    _dates: list[str]
    _class_order: tuple[str, ...]
    priors: Floats | None = None
    priors_interval: Floats | None = None
    reference_priors: Floats | None = None
    explained_by_priors: bool | None = None
    by: "dict[Any, Monitoring | None] | None" = None

    @property
    def _segments(self) -> "dict[str, Monitoring]":
        return {str(name): part for name, part in (self.by or {}).items() if part}

    @property
    def _ranked(self) -> list[str]:
        return sorted(self.columns, key=lambda name: (name not in self.drifted, -self.columns[name].shift))

    def _answers(self) -> Iterator[Answer]:
        question, n_columns = "Have the columns moved?", len(self.columns)
        detail = f"{listing(self.drifted) or 'None'} moved both beyond chance and by enough to matter."
        if self.explained_by_priors:
            detail += " That leaves aside what other class shares would do."
        if drifting := [name for name, part in self._segments.items() if part.drifted]:
            detail += f" There is drift in {len(drifting)} of the segments: {listing(drifting)}."
        if min(self.n_rows, self.n_reference_rows) < _ENOUGH_ROWS:
            detail += f" With under {_ENOUGH_ROWS} rows on either side, only a large change would show."
        calm = "Drift in segments only" if drifting else "No drift found"
        yield Answer(
            question, f"Drift in {len(self.drifted):,} of {n_columns:,}" if self.drifted else calm, detail
        )
        now, then = (
            f"{percent(each.error_rate)} wrong"
            if each.cost is None
            else f"a loss of {number(each.cost)} per row"
            for each in (self.expected, self.reference)
        )
        yield Answer(
            "What does the model expect?",
            now.capitalize(),
            f"For the reference it expected {then}. Only labels can show whether its probabilities still "
            "hold.",
        )
        yield Answer("Have the class shares changed?", *self._priors_answer())

    def _priors_answer(self) -> tuple[str, str]:
        if self.priors is None or self.priors_interval is None or self.reference_priors is None:
            return "Not estimated", self.unavailable["priors"]
        if not self.explained_by_priors:
            return "No telling", (
                "No change of class shares explains the new rows, so --priors estimate and estimate_priors "
                "would mislead. Mend the columns, or recalibrate on new labelled rows."
            )
        k = int(np.argmax(self.priors / self.reference_priors))
        low, high = self.priors_interval.T
        has_changed = ((self.reference_priors < low) | (high < self.reference_priors)).any()
        return "Yes" if has_changed else "Not clearly", (
            f"“{self.classes[k]}” is about {percent(self.priors[k])} ({span(low[k], high[k])}), against "
            f"{percent(self.reference_priors[k])} in the reference. The new rows look like the reference's "
            "classes in the estimated shares, which is no drift."
        )

    def _remarks(self) -> Iterator[str]:
        yield f"Compared {rows_text(self.n_rows)} with a reference of {rows_text(self.n_reference_rows)}."
        if self._dates:
            yield f"Dates always move on, so only their missing values are watched: {listing(self._dates)}."
        for name in (name for name, part in (self.by or {}).items() if not part):
            yield f"The segment {name} cannot be monitored. {self.unavailable[name]}"

    def _tables(self) -> Iterator[TextTable]:
        if self.by is not None:
            note = "Each against the whole reference, with what the model expects."
            note += " A class's share is estimated where other shares explain the rows." * (
                self.priors is not None
            )
            parts = (*self._segments.items(), ("All", self))
            yield TextTable.of(
                "By segment", [part._as_segment(name) for name, part in parts], note, n_names=2
            )
        yield TextTable.of(
            "Columns",
            [self._of_column(name) for name in self._ranked[:MOST_ROWS]],
            f"The shift is Cohen's h between the two shares. From {MATTERS} it matters, unless chance or "
            "other class shares explain it." + cut_short(MOST_ROWS, len(self.columns), "farthest", "columns"),
            n_names=3,
        )
        if unseen := [
            {"Column": name, "Levels": listing(column.unseen_levels, 3), "Rows": percent(column.unseen)}
            for name, column in self.columns.items()
            if column.unseen
        ]:
            yield TextTable.of(
                "Unseen levels", unseen[:MOST_ROWS], "The model takes these for unknown.", n_names=2
            )
        then, now = self._figures(self.reference), self._figures(self.expected)
        yield TextTable.of(
            "What the model expects",
            [{"": name, "Reference": then[name], "Now": now[name]} for name in now],
            "From its probabilities alone. An action's figure is the share of rows that get it.",
        )
        if self.priors is not None and self.priors_interval is not None and self.reference_priors is not None:
            shares = zip(self.classes, self.reference_priors, self.priors, self.priors_interval, strict=True)
            rows = [[str(label), percent(old), percent(new), span(*ends)] for label, old, new, ends in shares]
            yield TextTable(
                "Class shares",
                ["Class", "Reference", "Estimate", "95% interval"],
                [rows[k] for k in in_order(self.classes, self._class_order)],
                "The estimate takes each class to look as it does in the reference"
                + ", which does not hold here" * (not self.explained_by_priors)
                + ".",
            )

    def _of_column(self, name: str) -> dict[str, str]:
        column = self.columns[name]
        return {
            "Column": name,
            "Drifted": "yes" * (name in self.drifted),
            "What moved most": column.event,
            "Reference": percent(column.reference_share),
            "Now": percent(column.share),
            "Shift": f"{column.shift:.2f}",
            "Missing before": percent(column.reference_missing),
            "Missing now": percent(column.missing),
        }

    def _figures(self, outlook: Outlook) -> dict[str, str]:
        figures = {"Error rate": percent(outlook.error_rate)}
        if self.actions is None or outlook.cost is None or outlook.action_shares is None:
            return figures
        shares = {
            f"“{action}”": percent(share)
            for action, share in zip(self.actions, outlook.action_shares, strict=True)
        }
        return figures | {"Loss per row": number(outlook.cost)} | shares

    def _as_segment(self, name: str) -> dict[str, str]:
        cells = {"Segment": name, "Drifted": listing(self.drifted, 3), "Rows": count(self.n_rows)}
        cells |= list(self._figures(self.expected).items())[:_MOST_SIDE_BY_SIDE]
        if self.priors is not None and self.reference_priors is not None:
            k = int(self.reference_priors.argmin())
            cells[f"Share of {self.classes[k]}"] = (
                percent(self.priors[k]) if self.explained_by_priors else "-"
            )
        return cells
