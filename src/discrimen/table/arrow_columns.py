"""Arrow columns in the few types that the reader handles, and their values in NumPy and as text."""

import re
import uuid
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.coded import MISSING
from discrimen.table.levels import cell_text, without_trailing_zeros

Arrow: TypeAlias = Any  # An array, a type or a record batch: pyarrow ships no annotations.

_USUAL_TYPES = (pa.float64(), pa.string(), pa.float32(), pa.int64())


class UnusableColumn(Exception):
    """A column of lists or the like. Its argument says what it holds, for whoever knows its name."""


def is_text(arrow_type: Arrow) -> bool:
    types = pa.types
    return bool(
        types.is_string(arrow_type) or types.is_large_string(arrow_type) or types.is_string_view(arrow_type)
    )


def is_number(arrow_type: Arrow) -> bool:
    types = pa.types
    return bool(types.is_floating(arrow_type) or types.is_integer(arrow_type) or types.is_decimal(arrow_type))


def is_date(arrow_type: Arrow) -> bool:
    return bool(pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type))


def is_duration(arrow_type: Arrow) -> bool:
    return bool(pa.types.is_duration(arrow_type) or pa.types.is_time(arrow_type))


def plain_type(arrow_type: Arrow) -> Arrow | None:
    """The type in which the reader handles such values, or None if it does not."""
    if arrow_type in _USUAL_TYPES:  # which is quicker to tell, for each of many columns
        return arrow_type
    types = pa.types
    if types.is_dictionary(arrow_type):
        return plain_type(arrow_type.value_type)
    is_bytes = types.is_binary(arrow_type) or types.is_large_binary(arrow_type)
    if is_text(arrow_type) or is_bytes or types.is_binary_view(arrow_type):
        return pa.string()
    if _is_uuid(arrow_type) or types.is_null(arrow_type):
        return pa.string()
    if types.is_float16(arrow_type):
        return pa.float32()
    if (
        is_number(arrow_type)
        or is_date(arrow_type)
        or is_duration(arrow_type)
        or types.is_boolean(arrow_type)
    ):
        return arrow_type
    return None


def plain_column(column: Arrow) -> Arrow:
    """One array of its `plain_type`, or a dictionary of such values. Raises `UnusableColumn`."""
    wanted = plain_type(column.type)
    if wanted is None:
        raise UnusableColumn(str(column.type))
    if isinstance(column, pa.ChunkedArray):
        if pa.types.is_dictionary(column.type):  # Arrow cannot merge dictionaries of every type.
            chunks = [plain_column(chunk) for chunk in column.chunks]
            column = pa.chunked_array(chunks, chunks[0].type if chunks else wanted)
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, plain_column(column.dictionary))
    if _is_uuid(column.type):
        return from_texts([str(uuid.UUID(bytes=cell)) if cell else "" for cell in column.storage.to_pylist()])
    try:
        column = column if column.type == wanted else column.cast(wanted)
        if wanted == pa.string():
            column.validate(full=True)
    except pa.ArrowInvalid:
        raise UnusableColumn("bytes that are not UTF-8") from None
    return column


def _is_uuid(arrow_type: Arrow) -> bool:
    return getattr(arrow_type, "extension_name", None) == "arrow.uuid"


def decoded(column: Arrow) -> Arrow:
    """A dictionary's value for each row. Any other column stays as it is."""
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def from_texts(texts: Sequence[str | None]) -> Arrow:
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # A lone surrogate, as in a name that was typed in another encoding.
        return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())


def to_floats(column: Arrow) -> Floats:
    """Numbers as float64 with NaN for nulls, and without a copy where nothing has to change."""
    if pa.types.is_decimal(column.type):  # Only by way of text does Arrow find the nearest float.
        column = column.cast(pa.string())
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)


def to_mask(column: Arrow) -> Mask:
    """Booleans, with False for nulls."""
    if column.null_count:
        column = column.fill_null(False)
    return column.to_numpy(zero_copy_only=False)


def matches(cells: Arrow, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(cells, pattern))


def as_text(column: Arrow) -> Arrow:
    """Any plain column as the text that a CSV file would hold."""
    column = decoded(column)
    return column if column.type == pa.string() else from_texts(cell_texts(column))


def cell_texts(column: Arrow) -> list[str]:
    """As `cell_text`, for each cell."""
    if is_text(column.type):
        return [text or "" for text in column.to_pylist()]
    if pa.types.is_boolean(column.type) or pa.types.is_duration(column.type):
        return [cell_text(value) for value in column.to_pylist()]
    texts = [text or "" for text in column.cast(pa.string()).to_pylist()]
    if pa.types.is_floating(column.type):  # By way of text, so that a float32 0.1 stays 0.1.
        return [text and cell_text(float(text)) for text in texts]
    if pa.types.is_decimal(column.type):
        return list(map(without_trailing_zeros, texts))
    if pa.types.is_timestamp(column.type):
        return [re.sub(r"( 00:00:00)?(\.0+)?$", "", text) for text in texts]
    return texts


def distinct_values(column: Arrow) -> tuple[Arrow, Indices]:
    """The different values, and each row's index among them or ``MISSING``."""
    column = column.dictionary_encode()
    if len(column.dictionary) > len(column):  # Parquet gives each block the values of its whole row group.
        column = column.dictionary_decode().dictionary_encode()
    indices = column.indices.to_numpy(zero_copy_only=False)
    if column.indices.null_count:  # which have made floats of them, with NaN
        indices = np.fmax(indices, MISSING)
    return column.dictionary, indices.astype(np.intp)


def distinct_texts(parts: Sequence[Arrow]) -> tuple[list[str], Indices]:
    """Consecutive parts of a column as the texts in each, and every row's index among them or ``MISSING``."""
    texts: list[str] = []
    all_indices = []
    for part in parts:
        values, indices = distinct_values(part)
        if texts:
            indices[indices != MISSING] += len(texts)
        all_indices.append(indices)
        texts += cell_texts(values)
    return texts, np.concatenate(all_indices)
