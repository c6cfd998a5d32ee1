"""A `Schema` as keys of the manifest, and back."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from discrimen.model_file.archive import NewerError, require
from discrimen.model_file.entry import Entry
from discrimen.rows.limits import MAX_FEATURES
from discrimen.table.dates import is_zone
from discrimen.table.fields import CATEGORY, CLOCKS, DATE_ORDERS, KIND_NAMES, NUMBER, Field, Kind
from discrimen.table.missing_values import DeclaredMissing
from discrimen.table.schema import Schema, Subset


def encode_schema(schema: Schema) -> dict[str, Any]:
    stand_ins = None
    if schema.reads_below_limit:
        stand_ins = {
            field.name: field.stand_in for field in schema.numeric_fields if field.stand_in is not None
        }
    required = {
        "n_numeric": schema.n_numeric,
        "numeric": schema.numeric,
        "subset": schema.subset and schema.subset._asdict(),
        "below_limit": stand_ins,
        "categorical": [
            {"name": name, "levels": levels.tolist()}
            for name, levels in zip(schema.categorical, schema.levels, strict=True)
        ],
    }
    optional = {
        "kinds": {
            field.name: {key: value for key, value in field.kind._asdict().items() if value}
            for field in schema.fields
            if field.kind not in (NUMBER, CATEGORY)
        },
        "texts": schema.texts,
        "unused": schema.unused,
        "unknown": schema.unknown,
        "target": schema.target,
        "class_order": schema.class_order,
        "incomplete_weight": dict(schema.incomplete_weight),
        "declared_gaps": schema.declared_missing and schema.declared_missing._asdict(),
    }
    return required | {key: value for key, value in optional.items() if value}


def decode_schema(entry: Entry) -> Schema:
    n_numeric = entry.take("n_numeric")
    require(
        type(n_numeric) is int and 0 <= n_numeric <= MAX_FEATURES, "its number of features is out of range"
    )
    has_names = not entry.is_null("numeric")
    subset = None if entry.is_null("subset") else _subset(_inner(entry, "subset"), n_numeric)
    if has_names:
        numeric = entry.values("numeric", str)
    else:
        numeric = Schema(Schema.unnamed(n_numeric).fields, has_names=False, subset=subset).names
    levels = _levels(entry)
    require(len(numeric) == n_numeric and (has_names or not levels), "its feature names do not fit")

    stand_ins = None if entry.is_null("below_limit") else _numbers_by_name(entry, "below_limit")
    kinds = _kinds(entry)
    texts = _optional_names(entry, "texts")
    unused = set(_optional_names(entry, "unused"))
    unknown = set(_optional_names(entry, "unknown"))
    require(set(texts) <= levels.keys(), "its free text is in a column that it does not have")
    require(unknown <= unused, "it reads a column that is unknown")

    def field(name: str, usual: Kind) -> Field:
        kind = kinds.get(name, usual)
        require(kind.is_categorical == usual.is_categorical, f"the kind of {name!r} does not fit")
        return Field(
            name,
            kind,
            levels[name] if kind.is_categorical else None,
            is_text=name in texts,
            is_used=name not in unused,
            is_unknown=name in unknown,
            stand_in=stand_ins.get(name) if stand_ins else None,
        )

    target = entry.take("target") if entry.has("target") else None
    require(target is None or type(target) is str, "a name is not text")
    return Schema(
        (*(field(name, NUMBER) for name in numeric), *(field(name, CATEGORY) for name in levels)),
        has_names,
        subset,
        _declared_missing(entry),
        reads_below_limit=stand_ins is not None,
        target=target,
        class_order=_optional_names(entry, "class_order"),
        incomplete_weight=_numbers_by_name(entry, "incomplete_weight")
        if entry.has("incomplete_weight")
        else {},
    )


def require_sorted(labels: tuple[Any, ...]) -> None:
    require(all(a < b for a, b in pairwise(labels)), "its labels are not sorted and distinct")


def _inner(entry: Entry, key: str) -> Entry:
    return Entry(entry.take(key), entry.context)


def _optional_names(entry: Entry, key: str) -> tuple[str, ...]:
    return entry.values(key, str) if entry.has(key) else ()


def _numbers_by_name(entry: Entry, key: str) -> dict[str, float]:
    names = entry.take(key)
    numbers = Entry(names, entry.context)
    return {name: numbers.number(name) for name in names}


def _levels(entry: Entry) -> dict[str, Any]:
    """By the name of each categorical column."""
    levels = {}
    for fields in entry.values("categorical", dict):
        column = Entry(fields, entry.context)
        name = column.take("name")
        require(type(name) is str and name not in levels, "a name is not text, or is repeated")
        texts = column.values("levels", str)
        require_sorted(texts)
        # Fixed-width text would spend the length of one long level on every level.
        levels[name] = column.finish(np.array(texts, object))
    return levels


def _kinds(entry: Entry) -> Mapping[str, Kind]:
    kinds = {}
    for name, fields in (entry.take("kinds") if entry.has("kinds") else {}).items():
        column = Entry(fields, entry.context)
        kind = column.finish(Kind(**{key: column.take(key) for key in Kind._fields if column.has(key)}))
        if kind.name not in KIND_NAMES:
            raise NewerError(f"a column of the unknown kind {kind.name!r}")
        has_right_types = all(type(value) is type(usual) for value, usual in zip(kind, NUMBER, strict=True))
        is_sound = (
            has_right_types
            and kind.thousands in ("", ".", ",")
            and kind.order in ("", *DATE_ORDERS)
            and kind.clock in ("", *CLOCKS)
            and (not kind.zone or is_zone(kind.zone))
        )
        require(is_sound, f"the kind of {name!r} does not fit")
        kinds[name] = kind
    return kinds


def _subset(entry: Entry, n_numeric: int) -> Subset:
    width = int(entry.number("width", MAX_FEATURES))
    positions = entry.values("positions", int)
    is_ascending = all(a < b for a, b in pairwise([-1, *positions, width]))
    require(is_ascending and len(positions) == n_numeric, "its selected columns do not fit")
    return entry.finish(Subset(width, positions))


def _declared_missing(entry: Entry) -> DeclaredMissing | None:
    if not entry.has("declared_gaps"):
        return None
    declared = _inner(entry, "declared_gaps")
    return declared.finish(
        DeclaredMissing(declared.values("spellings", str), declared.values("numbers", float))
    )
