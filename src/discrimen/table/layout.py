"""The part that each column plays in a fit, how a batch becomes training rows, and which are left out."""

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from discrimen.errors import AUTOMATIC, InputError, Option, as_flag_value, counted, listing, warn
from discrimen.results.display import by_class
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import label_text
from discrimen.rows.rows import Rows
from discrimen.table.batches import Batch
from discrimen.table.fields import Field
from discrimen.table.files import Table
from discrimen.table.inputs import as_instants
from discrimen.table.schema import Schema

if TYPE_CHECKING:
    from discrimen.classifier.classifier import Classifier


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

    def check(self) -> None:
        named = [name for name in (self.target, self.weight, self.groups, *self.features) if name is not None]
        if len(set(named)) < len(named):
            raise InputError("--target, --weight, --groups and --features share a column. Give each its own.")
        if self.time is not None and (self.time == self.target or self.in_time_order):
            raise InputError(
                "--time cannot be the target, or go with --in-time-order. Give one source of time."
            )


@dataclass(frozen=True)
class Layout:
    target: str
    features: Schema
    weight: Field | None
    groups: str | None
    complete_only: bool  # LDA and QDA take neither missing values nor categories
    time: Field | None = None
    in_time_order: bool = False
    numeric: Sequence[str] = ()  # what the table calls the numeric features
    has_file_weights: bool = False  # whether the weight is the file's own WEIGHT BY

    @classmethod
    def of(cls, table: Table, roles: Roles, complete_only: bool, earlier: Schema | None = None) -> Self:
        """`earlier` is the schema of a model that the rows add to."""
        roles.check()
        table.refuse_missing_header(roles.target)
        weight = roles.weight or _file_weight(table, roles)

        if earlier is None:
            schema = table.infer(_feature_names(table, roles), roles.categorical, numbers_only=complete_only)
            numeric: Sequence[str] = schema.names
        else:
            schema = earlier
            numeric = roles.features
        schema = replace(
            schema,
            declared_missing=table.style.declared_missing,
            target=roles.target,
            class_order=schema.class_order or table.order_of(roles.target),
            has_declared_classes=roles.target in roles.categorical,
        )
        if table.reads_below_limit and not schema.reads_below_limit:
            schema = table.with_stand_ins(schema, numeric)

        return cls(
            roles.target,
            schema,
            None if weight is None else table.numeric_fields([weight])[0],
            roles.groups,
            complete_only,
            None if roles.time is None else Field(roles.time, as_instants(table.numeric_kind(roles.time))),
            roles.in_time_order,
            numeric,
            has_file_weights=weight != roles.weight,
        )

    def batches(self, table: Table) -> Generator[Batch, None, None]:
        numeric: list[str | Field] = [*self.numeric, *filter(None, [self.weight, self.time])]
        labels = [self.target, *filter(None, [self.groups])]
        return table.batches(numeric, self.features.categorical, labels, features=self.features)

    def rows(self, batch: Batch) -> Rows:
        """Every row of a batch, usable or not."""
        n_numeric = self.features.n_numeric
        labels = batch.labels[0]

        def refuse_any(is_bad: Mask, column: str, complaint: str) -> None:
            is_bad = is_bad & (labels.codes != MISSING)
            if is_bad.any():
                raise InputError(f"{batch.place(int(is_bad.argmax()))}, column {column!r}: {complaint}")

        weights = None
        if self.weight is not None:
            weights = batch.numbers[:, n_numeric]
            if self.has_file_weights:  # SPSS leaves out a case whose weight is missing or negative.
                weights = np.fmax(weights, 0)
            complaint = "the weight is missing or negative. Give a frequency of zero or more."
            refuse_any(~(weights >= 0), self.weight.name, complaint)
        groups = None
        if self.groups is not None:
            groups = batch.labels[1]
            refuse_any(groups.codes == MISSING, self.groups, "the group is missing. Give every row one.")
        time = None
        if self.time is not None:
            time = batch.numbers[:, -1]
            refuse_any(np.isnan(time), self.time.name, "the time is missing. Give every row one.")
        return Rows(
            batch.numbers[:, :n_numeric], labels, weights, tuple(batch.categories), groups=groups, time=time
        )

    def is_usable(self, rows: Rows) -> Mask:
        is_usable: Mask = rows.labels.codes != MISSING
        if self.complete_only and np.isnan(rows.numbers.min()):
            is_usable &= ~np.isnan(rows.numbers).any(axis=1)
        return is_usable

    def usable(self, rows: Rows) -> tuple[Rows, "LeftOut"]:
        """The rows that can be fitted, and an account of the others."""
        is_usable = self.is_usable(rows)
        is_labelled = rows.labels.codes != MISSING
        incomplete = rows.take(np.flatnonzero(is_labelled & ~is_usable))
        if not is_usable.all():
            rows = rows.take(is_usable)
            rows = replace(rows, labels=rows.labels.compact())
        if self.in_time_order:
            rows = replace(rows, time=rows.start + np.arange(len(rows), dtype=np.float64))

        labels = incomplete.labels.compact()
        n_missing = np.zeros((len(labels.levels), self.features.n_numeric), np.intp)
        np.add.at(n_missing, labels.codes, np.isnan(incomplete.numbers))
        left_out = LeftOut(
            self.features.names,
            kept=_totals_by_class(rows.labels),
            n_unlabelled=int((~is_labelled).sum()),
            incomplete=_totals_by_class(labels),
            incomplete_weight=_totals_by_class(labels, incomplete.weights),
            n_missing=dict(zip(labels.levels.tolist(), n_missing, strict=True)),
        )
        return rows, left_out


def _file_weight(table: Table, roles: Roles) -> str | None:
    """The column of SPSS's WEIGHT BY, unless the user has given it another part."""
    column = table.weighted_by
    if column is None or column in (roles.target, roles.groups, *roles.ignored, *roles.features):
        return None
    warn(
        f"{table.name} was saved under WEIGHT BY {column}, so each row counts by its weight. To count each "
        "once, save it with WEIGHT OFF, or fit with ",
        Option("ignore", column),
        ".",
    )
    return column


def _feature_names(table: Table, roles: Roles) -> list[str]:
    taken = {roles.target, roles.weight, roles.groups, *roles.ignored}
    # To call an index categorical is to ask for it.
    by_default = [name for name in (*table.columns, *roles.categorical) if name != table.weighted_by]
    names = [name for name in dict.fromkeys(roles.features or by_default) if name not in taken]
    if not names:
        raise InputError(
            f"No column of {table.name} is left to learn from. It has {listing(table.columns)}: "
            "check --ignore and --delimiter."
        )
    return names


def _totals_by_class(labels: Coded, weights: Floats | None = None) -> Counter[str]:
    totals = np.bincount(labels.codes, weights, minlength=len(labels.levels))
    return Counter(dict(zip(labels.levels.tolist(), totals.tolist(), strict=True)))


@dataclass(frozen=True)
class LeftOut:
    """The training rows that cannot be used, and the classes that go with them."""

    columns: Sequence[str]
    kept: Counter[str]  # the rows that can be used, by class
    n_unlabelled: int
    incomplete: Counter[str]  # the rows that lack a number, by class
    incomplete_weight: Counter[str]
    n_missing: Mapping[str, Indices]  # by class, how many of those rows lack each column

    def merge(self, other: "LeftOut") -> "LeftOut":
        n_missing = dict(self.n_missing)
        for label, counts in other.n_missing.items():
            n_missing[label] = counts + n_missing.get(label, 0)
        return LeftOut(
            self.columns,
            self.kept + other.kept,
            self.n_unlabelled + other.n_unlabelled,
            self.incomplete + other.incomplete,
            self.incomplete_weight + other.incomplete_weight,
            n_missing,
        )

    def counted_in(self, classifier: "Classifier") -> "Classifier":
        """The classifier of the other rows, with notes on these, and priors in which they count too.

        Values are seldom missing equally often in each class, so the complete rows' shares would be biased.
        """
        classifier = replace(classifier, notes=classifier.notes + self.notes)
        weights = Counter(classifier.features.incomplete_weight)
        weights.update({label_text(label): weight for label, weight in self.incomplete_weight.items()})
        # Of a class that has no complete row, the model keeps nothing.
        by_label = {
            text: float(weights[text]) for text in map(label_text, classifier.classes) if weights[text]
        }
        if not by_label or classifier.counts is None:
            return classifier
        schema = replace(classifier.features, incomplete_weight=by_label)
        if classifier.has_given_priors:
            return replace(classifier, features=schema)
        return replace(
            classifier, features=schema, priors=schema.class_shares(classifier.classes, classifier.counts)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.n_unlabelled:
            notes.append(f"Left out {counted(self.n_unlabelled, 'row')} with no label.")
        if self.incomplete:
            columns = sorted(compress(self.columns, np.any(list(self.n_missing.values()), axis=0)))
            notes.append(
                f"Left out {counted(self.incomplete.total(), 'row')} with missing values in "
                f"{listing(columns)}. {by_class(self.incomplete)}"
            )
        return tuple(notes)

    @property
    def lost_classes(self) -> tuple[str | Option, ...]:
        """A message on the classes that have no complete row, and the columns most to blame; or nothing."""
        lost = sorted(label for label in self.n_missing if not self.kept[label])
        if not lost:
            return ()
        is_worst = np.any([self.n_missing[label] == self.n_missing[label].max() for label in lost], axis=0)
        columns = list(compress(self.columns, is_worst))
        return (
            f"Every row of {listing(lost)} has a missing value, most often in {listing(columns)}, and LDA "
            "and QDA leave such rows out. To keep them, pass ",
            Option("ignore", as_flag_value(columns[:12]), python="X without those columns"),
            " or use ",
            AUTOMATIC,
            ".",
        )
