"""The part that each column plays in a fit, and how a batch becomes training rows."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from discrimen.data.arrays import Mask
from discrimen.data.coded import MISSING
from discrimen.data.columns.deciding import only_numbers
from discrimen.data.columns.kinds import NUMBER, Kind
from discrimen.data.features import Features
from discrimen.data.rows import Rows
from discrimen.errors import InputError, listing, warn
from discrimen.io.rows.left_out import LeftOut
from discrimen.io.tables import Batch, Table


class Roles(NamedTuple):
    """What the user has said of a table's columns."""

    target: str
    weight: str | None = None
    groups: str | None = None
    features: Sequence[str] = ()  # none means all
    ignored: Sequence[str] = ()
    categorical: Sequence[str] = ()
    time: str | None = None
    in_time_order: bool = False


@dataclass(frozen=True)
class Layout:
    target: str
    features: Features
    weight: str | None
    groups: str | None
    complete_only: bool  # LDA and QDA take neither missing values nor categories
    time: str | None = None
    in_time_order: bool = False
    numeric: Sequence[str] = ()  # what the table calls the numeric features

    @classmethod
    def of(
        cls,
        table: Table,
        roles: Roles,
        complete_only: bool,
        earlier: Features | None = None,
        whole: bool = False,
    ) -> Self:
        """`earlier` holds the features of a model that the rows add to. `whole` is as in `Table.kinds`."""
        target, weight, groups, chosen, ignored, coded, time, in_time_order = roles
        named = [name for name in (target, weight, groups, *chosen) if name is not None]
        if len(set(named)) < len(named):
            raise InputError("--target, --weight, --groups and --features share a column. Give each its own.")
        if time is not None and (time == target or in_time_order):
            raise InputError(
                "--time cannot be the target, or go with --in-time-order. Give one source of time."
            )
        table.refuse_missing_header(target)
        if weight is None and table.weighted_by not in (None, *ignored):
            warn(
                f"{table.name} was saved under WEIGHT BY {table.weighted_by}, but each row counts once. "
                f"To weight them, pass --weight {table.weighted_by}; if not, --ignore {table.weighted_by}."
            )
        unused = {target, weight, groups, *ignored}
        offered = chosen or dict.fromkeys([*table.columns, *coded])  # To name an index is to ask for it.
        used = [name for name in offered if name not in unused]
        if not used:
            raise InputError(
                f"No column of {table.name} is left to learn from. It has {listing(table.columns)}: "
                "check --ignore and --delimiter."
            )
        if earlier is None:
            kinds = table.kinds(used, coded, whole, ticks=not complete_only)
            earlier = Features.of_kinds(_as_numbers(table, kinds, coded) if complete_only else kinds)
            used = list(earlier.names)
        features = replace(
            earlier, declared_missing=table.style.declared_missing, has_declared_classes=target in coded
        )
        features = replace(
            features, target=target, class_order=features.class_order or table.order_of(target)
        )
        if features.below_limit is None and table.reads_below_limit:
            features = replace(features, below_limit=table.stand_ins(used, features) if used else {})
        return cls(target, features, weight, groups, complete_only, time, in_time_order, used)

    def batches(self, table: Table) -> Generator[Batch, None, None]:
        numeric = [*self.numeric, *filter(None, [self.weight, self.time])]
        labels = [self.target, *filter(None, [self.groups])]
        return table.batches(numeric, self.features.categorical, labels, features=self.features)

    def rows(self, batch: Batch) -> Rows:
        """Every row of a batch, usable or not."""
        numbers, (labels, *groups) = batch.numbers[:, : self.features.n_numeric], batch.labels
        weights = None if self.weight is None else batch.numbers[:, self.features.n_numeric]
        if weights is not None and (bad := (labels.codes != MISSING) & ~(weights >= 0)).any():
            raise InputError(
                f"{batch.place(int(bad.argmax()))}, column {self.weight!r}: the weight is missing or "
                "negative. Give a frequency of zero or more."
            )
        if groups and (bad := (labels.codes != MISSING) & (groups[0].codes == MISSING)).any():
            place = batch.place(int(bad.argmax()))
            raise InputError(f"{place}, column {self.groups!r}: the group is missing. Give every row one.")
        time = None if self.time is None else batch.numbers[:, -1]
        if time is not None and (bad := (labels.codes != MISSING) & np.isnan(time)).any():
            place = batch.place(int(bad.argmax()))
            raise InputError(f"{place}, column {self.time!r}: the time is missing. Give every row one.")
        return Rows(numbers, labels, weights, tuple(batch.categories), 0, groups[0] if groups else None, time)

    def is_usable(self, rows: Rows) -> Mask:
        kept: Mask = rows.labels.codes != MISSING
        if self.complete_only and np.isnan(rows.numbers.min()):
            kept &= ~np.isnan(rows.numbers).any(axis=1)
        return kept

    def usable(self, rows: Rows) -> tuple[Rows, LeftOut]:
        kept, (levels, codes) = self.is_usable(rows), rows.labels
        is_incomplete = ~kept & (codes != MISSING)
        classes, where = np.unique(codes[is_incomplete], return_inverse=True)
        counts = np.zeros((len(classes), self.features.n_numeric), np.intp)
        np.add.at(counts, where, np.isnan(rows.numbers[is_incomplete]))
        missing = dict(zip(levels[classes].tolist(), counts, strict=True))
        incomplete = Counter(dict(zip(missing, np.bincount(where).tolist(), strict=True)))
        if not kept.all():
            rows = rows.take(kept)
            rows = replace(rows, labels=rows.labels.compact())
        if self.in_time_order:
            rows = replace(rows, time=rows.start + np.arange(len(rows), dtype=np.float64))
        kept_classes = frozenset(rows.labels.levels.tolist())
        unlabelled = int((codes == MISSING).sum())
        return rows, LeftOut(self.features.names, kept_classes, unlabelled, incomplete, missing)


def _as_numbers(table: Table, kinds: dict[str, Kind], declared: Sequence[str]) -> dict[str, Kind]:
    """The kinds for LDA and QDA."""
    words = [name for name, kind in kinds.items() if kind.is_categorical and name not in declared]
    if by_codes := list(filter(table.has_numbered_labels, words)):
        warn(
            f"LDA and QDA use the codes behind the value labels of {listing(by_codes)} as numbers. That "
            "suits ratings and pairs. For unordered categories, pass --ignore or use --model auto."
        )
    return only_numbers(kinds | dict.fromkeys(by_codes, NUMBER))
