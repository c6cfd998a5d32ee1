"""SPSS and Stata files, whose codes may have value labels. They are held in memory whole."""

import codecs
import datetime
import math
import re
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from discrimen.data.columns.arrow import Arrow, from_numbers, from_texts, is_number, to_floats
from discrimen.data.columns.levels import cell_text, tidy
from discrimen.errors import InputError, require_extra
from discrimen.io.tables.names import Names
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import Block, TableFile


class SpssOrStata(TableFile):
    """A column with value labels gives those as text, and its codes as numbers."""

    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions, is_spss: bool) -> None:
        data, notes = _read(path, name, options.encoding, is_spss)
        self.name, self.names = name, Names([field or "" for field in data], name, name)
        self.style = options.style()
        self.weighted_by = _weighted_by(path, notes) if is_spss else None
        self._columns: dict[int, Arrow] = {}
        self._codes: dict[int, Arrow] = {}
        self.categorical: set[int] = set()
        self.value_labels: dict[int, Mapping[Any, str]] = {}
        self.shared_labels: dict[str, str] = {}
        missing = set(map(tidy, options.missing))
        for at, (field, values) in enumerate(data.items()):
            single = notes.readstat_variable_types[field] == "float"
            if not (labels := notes.variable_value_labels.get(field)):
                self._columns[at] = _column(values, single)
                continue
            texts = self.value_labels[at] = _distinct(labels)
            self.shared_labels |= {text: labels[code] for code, text in texts.items() if text != labels[code]}
            blank = {
                code
                for code, label in labels.items()
                if not missing.isdisjoint([cell_text(code), tidy(label), texts.get(code)])
            }
            values = [None if value in blank else value for value in values]
            self._codes[at] = _column(values, single)
            self._columns[at] = from_texts([texts.get(value) or cell_text(value) for value in values])
            # Labels on only some values, such as the ends of a scale, leave it a number.
            if set(values) - {None} <= labels.keys():
                self.categorical.add(at)

    def stored_type(self, position: int) -> Arrow:
        return self._columns[position].type

    def order_of(self, position: int) -> Sequence[str]:
        if position not in self._codes or not is_number(self._codes[position].type):
            return ()
        _, firsts = np.unique(to_floats(self._codes[position]), return_index=True)
        return list(filter(None, self._columns[position].take(from_numbers(firsts)).to_pylist()))

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        if lines := range(1, len(self._columns[0]) + 1):
            yield Block(
                {at: self._columns[at] for at in wanted}, len(lines), lines.__getitem__, 1, self._codes
            )


def _read(path: Path, name: str, encoding: str | None, is_spss: bool) -> tuple[dict[str, list[Any]], Any]:
    """The values of each column, with None for those declared missing, and the file's notes."""
    require_extra("readstat", "pyreadstat")
    import pyreadstat

    reader: Any = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    read = partial(reader, str(path), encoding=encoding and _iconv_name(encoding), output_format="dict")
    try:
        data, notes = read()
        clocks = [field for field, values in data.items() if datetime.time in map(type, values)]
        if is_spss and clocks:  # pyreadstat makes a time of day of any duration.
            for field, spans in read(usecols=clocks, disable_datetime_conversion=True)[0].items():
                data[field] = [
                    clock if clock is None or 0 <= span < 86_400 else datetime.timedelta(seconds=span)
                    for clock, span in zip(data[field], spans, strict=True)
                ]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is not a readable {'SPSS' if is_spss else 'Stata'} file ({error}). Save it again, "
            "or name its --encoding."
        ) from None
    return data, notes


def _weighted_by(path: Path, notes: Any) -> str | None:
    """The header counts from 1 to the column of WEIGHT BY, in units of 8 bytes of a row; or holds 0."""
    with path.open("rb") as file:
        header = file.read(80)
    order: Literal["little", "big"] = "little" if header[64] else "big"  # The layout code there is 2 or 3.
    position = 1
    for field in notes.column_names:
        if position == int.from_bytes(header[76:], order):
            return str(field)
        width = notes.variable_storage_width[field]
        padding = 4 * ((width - 1) // 252) if width > 255 else 0  # Longer text takes 256 bytes for each 252.
        position += math.ceil((width + padding) / 8)
    return None


def _iconv_name(encoding: str) -> str:
    """ReadStat converts text with iconv, which knows most codecs by other names than Python does."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return {"mac-roman": "macintosh"}.get(name, re.sub("^iso(?=\\d)", "iso-", name).replace("_", "-"))


def _column(values: Sequence[Any], single: bool) -> Arrow:
    if all(value is None or isinstance(value, int | float) for value in values):
        return from_numbers(np.array(values, np.float32 if single else float))
    return from_texts([cell_text(value) for value in values])


def _distinct(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Codes that share a label stay apart: it is followed by the code, as in ".. (2)"."""
    uses = Counter(map(tidy, labels.values()))
    return {
        code: label if uses[tidy(label)] == 1 else f"{label} ({cell_text(code)})"
        for code, label in labels.items()
        if tidy(label)
    }
