"""Labels and category levels as text, the same from every format."""

import datetime
import math
import re
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa

from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import are_bulky, without_point
from discrimen.data.spelling import MISSING_WORDS
from discrimen.io.tables.arrays import Arrow, to_indices
from discrimen.io.tables.names import tidy

Spelling = Callable[[str], str]  # A tidy cell to its level, or to "" for a gap.


def as_label(text: str) -> str:
    return text


def as_category(text: str, levels: Collection[str]) -> str:
    """Programs differ in how they write booleans and whole numbers, so those get one spelling.

    A word such as None is a gap unless it is among the `levels` that the column is known to have.
    """
    lower = text.lower()
    if lower in MISSING_WORDS:
        return text if text in levels else ""
    if lower in ("true", "false"):
        return text.capitalize()
    return without_point(text)


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would hold it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value + 0.0).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def cell_texts(values: Arrow) -> list[str]:
    if pa.types.is_boolean(values.type):
        return [cell_text(value) for value in values.to_pylist()]
    texts = [text or "" for text in values.cast(pa.string()).to_pylist()]
    if pa.types.is_floating(values.type):  # By way of text, so that a float32 0.1 stays 0.1.
        return [text and cell_text(float(text)) for text in texts]
    if pa.types.is_timestamp(values.type):
        return [re.sub(r"( 00:00:00)?(\.0+)?$", "", text) for text in texts]
    return texts


def encode(parts: Sequence[Arrow], spelling: Spelling, missing: Sequence[str]) -> Coded:
    """Consecutive parts of one column, coded by the levels that occur in them."""
    gaps = {"", *map(spelling, map(tidy, missing))}
    coded = []
    for part in parts:
        part = part.dictionary_encode()
        spelled = map(spelling, map(tidy, cell_texts(part.dictionary)))
        texts = ["" if text in gaps else text for text in spelled]
        indices = to_indices(part.indices, null=len(texts))
        # A Parquet dictionary may list levels that no row has.
        occurs = np.bincount(indices, minlength=len(texts) + 1).tolist()
        coded.append(([text if n else "" for text, n in zip([*texts, ""], occurs, strict=True)], indices))

    levels = sorted({text for texts, _ in coded for text in texts} - {""})
    code = {"": MISSING} | {level: k for k, level in enumerate(levels)}
    codes = [np.array([code[text] for text in texts], np.intp)[indices] for texts, indices in coded]
    return Coded(np.array(levels, object if are_bulky(levels) else str), np.concatenate(codes))
