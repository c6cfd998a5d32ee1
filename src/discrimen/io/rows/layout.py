"""The part that each column plays in a fit, and how a batch becomes training rows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.data.rows import Rows
from discrimen.errors import InputError, counted, listing
from discrimen.io.tables import Batch, Table


class Roles(NamedTuple):
    """What the user has said of a table's columns."""

    target: str
    weight: str | None = None
    groups: str | None = None
    features: Sequence[str] = ()  # none means all
    ignored: Sequence[str] = ()
    categorical: Sequence[str] = ()


@dataclass(frozen=True)
class LeftOut:
    unlabelled: int = 0
    incomplete: int = 0
    gappy_columns: frozenset[str] = frozenset()
    gappy_classes: frozenset[str] = frozenset()

    def merge(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(
            self.unlabelled + other.unlabelled,
            self.incomplete + other.incomplete,
            self.gappy_columns | other.gappy_columns,
            self.gappy_classes | other.gappy_classes,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"Left out {counted(self.unlabelled, 'row')} with no label."] if self.unlabelled else []
        if self.incomplete:
            columns = listing(sorted(self.gappy_columns))
            notes.append(f"Left out {counted(self.incomplete, 'row')} with gaps in {columns}.")
        return tuple(notes)


@dataclass(frozen=True)
class Layout:
    target: str
    features: Features
    weight: str | None
    groups: str | None
    complete_only: bool  # LDA and QDA take neither gaps nor categories

    @classmethod
    def of(cls, table: Table, roles: Roles, complete_only: bool) -> Self:
        target, weight, groups, chosen, ignored, coded = roles
        named = [name for name in (target, weight, groups, *chosen) if name is not None]
        if len(set(named)) < len(named):
            raise InputError("--target, --weight, --groups and --features share a column. Give each its own.")
        unused = {target, weight, groups, *ignored}
        used = [name for name in chosen or table.columns if name not in unused]
        if not used:
            raise InputError(
                f"No column of {table.name} is left to learn from. It has {listing(table.columns)}: "
                "check --ignore and --delimiter."
            )
        numeric = dict.fromkeys(name for name in used if name not in coded and table.is_numeric(name))
        categorical = tuple(name for name in used if name not in numeric)
        if categorical and complete_only:
            raise InputError(
                f"LDA and QDA take only numbers, not the text or categories in {listing(categorical)}. "
                f"Pass --ignore {','.join(categorical[:12])!r}, or use --model auto."
            )
        return cls(target, Features(len(numeric), tuple(numeric), categorical), weight, groups, complete_only)

    def batches(self, table: Table) -> Generator[Batch, None, None]:
        numeric = [*self.features.names, *filter(None, [self.weight])]
        return table.batches(numeric, self.features.categorical, [self.target, *filter(None, [self.groups])])

    def rows(self, batch: Batch) -> Rows:
        """Every row of a batch, usable or not."""
        numbers, (labels, *groups) = batch.numbers[:, : self.features.n_numeric], batch.labels
        weights = None if self.weight is None else batch.numbers[:, -1]
        if weights is not None and (bad := (labels.codes != MISSING) & ~(weights >= 0)).any():
            raise InputError(
                f"{batch.place(int(bad.argmax()))}, column {self.weight!r}: the weight is missing or "
                "negative. Give a frequency of zero or more."
            )
        if groups and (bad := (labels.codes != MISSING) & (groups[0].codes == MISSING)).any():
            place = batch.place(int(bad.argmax()))
            raise InputError(f"{place}, column {self.groups!r}: the group is missing. Give every row one.")
        return Rows(numbers, labels, weights, tuple(batch.categories), groups=groups[0] if groups else None)

    def usable(self, rows: Rows) -> tuple[Rows, LeftOut]:
        kept = rows.labels.codes != MISSING
        left_out = LeftOut(int((~kept).sum()))
        if self.complete_only and np.isnan(rows.numbers.min()):
            gaps = np.isnan(rows.numbers)
            gappy = kept & gaps.any(axis=1)
            columns = frozenset(compress(self.features.names, gaps[gappy].any(axis=0)))
            classes = frozenset(rows.labels.take(gappy).compact().levels.tolist())
            left_out = LeftOut(left_out.unlabelled, int(gappy.sum()), columns, classes)
            kept &= ~gappy
        if not kept.all():
            rows = rows.take(kept)
            rows = replace(rows, labels=rows.labels.compact())
        return rows, left_out
