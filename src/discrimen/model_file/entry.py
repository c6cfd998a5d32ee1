"""One object of a manifest, read without trusting it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from discrimen.errors import listing
from discrimen.model_file.archive import ArchiveReader, NewerError, require
from discrimen.rows.arrays import Floats, Indices
from discrimen.table.schema import Schema

Decoded = TypeVar("Decoded")


class Codec(NamedTuple):
    part: type  # a dataclass
    keys: str  # in the file, one for each of its fields in turn, so that a field can be renamed freely
    read: Callable[["Entry"], Any]


@dataclass(frozen=True)
class Context:
    archive: ArchiveReader
    decoders: Mapping[str, Callable[["Entry"], Any]]
    n_classes: int = 0
    features: Schema = field(default=Schema(()))
    # Parts by their text. One that is written twice is then one object, whose work need not be repeated.
    decoded: dict[str, Any] = field(default_factory=dict)


class Entry:
    """Each read uses up a key, so that `finish` can name those that nothing asked for."""

    def __init__(self, fields: dict[str, Any], context: Context) -> None:
        require(type(fields) is dict, "an entry is not an object")
        self._unread = dict(fields)
        self.context = context

    @property
    def n_classes(self) -> int:
        return self.context.n_classes

    @property
    def features(self) -> Schema:
        return self.context.features

    def take(self, key: str) -> Any:
        require(key in self._unread, f"it lacks {key!r}")
        return self._unread.pop(key)

    def finish(self, decoded: Decoded) -> Decoded:
        if self._unread:
            raise NewerError(f"the unknown key {listing(self._unread)}")
        return decoded

    def has(self, key: str) -> bool:
        return key in self._unread

    def is_null(self, key: str) -> bool:
        """Whether the key holds null, in which case it is used up. Any other value stays to be read."""
        if key not in self._unread or self._unread[key] is not None:
            return False
        self.take(key)
        return True

    def array(self, key: str, *shape: int | None, positive: bool = False, allow_nan: bool = False) -> Floats:
        return self.context.archive.array(self.take(key), *shape, positive=positive, allow_nan=allow_nan)

    def per_class(self, key: str) -> Floats:
        return self.array(key, self.n_classes, positive=True)

    def priors(self, key: str) -> Floats:
        priors = self.array(key, self.n_classes)
        require((priors >= 0).all() and abs(priors.sum() - 1) < 1e-9, "its priors are not probabilities")
        return priors

    def positions(self, key: str, among: int) -> Indices:
        values = self.array(key, None)
        is_known = (values >= 0) & (values < among) & (values % 1 == 0)
        require(is_known.all(), f"{key!r} names a column that it does not have")
        return values.astype(np.intp)

    def columns(self, key: str, among: int) -> Indices:
        """Ascending positions."""
        values = self.positions(key, among)
        require((np.diff(values) > 0).all(), f"the columns of {key!r} are out of order")
        return values

    def number(self, key: str, most: float = math.inf) -> float:
        return _number(self.take(key), most)

    def numbers(self, key: str, length: int, most: float = math.inf) -> tuple[float, ...]:
        values = tuple(_number(value, most) for value in self.take(key))
        require(len(values) == length > 0, f"{key!r} has the wrong length")
        return values

    def values(self, key: str, kind: type) -> tuple[Any, ...]:
        values = self.take(key)
        require(type(values) is list and all(type(v) is kind for v in values), f"{key!r} has the wrong type")
        return tuple(values)

    def part(self, key: str, role: Any) -> Any:
        return self._decode(self.take(key), role)

    def optional_part(self, key: str, role: Any) -> Any:
        return None if self.is_null(key) else self.part(key, role)

    def parts(self, key: str, role: Any) -> tuple[Any, ...]:
        return tuple(self._decode(fields, role) for fields in self.values(key, dict))

    def _decode(self, fields: dict[str, Any], role: Any) -> Any:
        entry = Entry(fields, self.context)
        if (kind := entry.take("kind")) not in self.context.decoders:
            raise NewerError(f"a part of the unknown kind {kind!r}")
        if (text := repr(fields)) not in self.context.decoded:
            self.context.decoded[text] = entry.finish(self.context.decoders[kind](entry))
        part = self.context.decoded[text]
        require(isinstance(part, role), f"a part of kind {kind!r} is out of place")
        return part


def _number(value: Any, most: float) -> float:
    require(
        type(value) in (int, float) and 0 <= value <= most and math.isfinite(value),
        "a number is out of range",
    )
    return float(value)
