"""SPSS and Stata files, whose codes may have value labels. They are held in memory whole."""

from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discrimen.errors import InputError, require_extra
from discrimen.io.tables.arrays import Arrow, from_numbers, from_texts, is_number
from discrimen.io.tables.levels import cell_text
from discrimen.io.tables.names import Names
from discrimen.io.tables.numbers import NumberStyle, numeric_votes
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import HEAD_ROWS, Block, TableFile


class SpssOrStata(TableFile):
    """A column with value labels gives those as text, and its codes as numbers."""

    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions, is_spss: bool) -> None:
        require_extra("readstat", "pyreadstat")
        import pyreadstat

        read: Any = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
        encoding = None if options.encoding == ReadOptions.encoding else options.encoding
        try:  # Declared missing values come as None.
            data, notes = read(str(path), encoding=encoding, output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
            raise InputError(
                f"{name} is not a readable {'SPSS' if is_spss else 'Stata'} file ({error}). Save it again, "
                "or name its --encoding."
            ) from None
        self.name, self.names = name, Names([field or "" for field in data], name, name)
        self.style = NumberStyle(options.decimal or ".", options.decimal is not None, options.missing)
        self.votes = np.ones(len(data), int)
        self._columns: dict[int, Arrow] = {}
        self._codes: dict[int, Arrow] = {}
        by_field = notes.variable_value_labels
        self.value_labels = {at: by_field[field] for at, field in enumerate(data) if by_field.get(field)}
        for at, (field, values) in enumerate(data.items()):
            column = _column(values, single=notes.readstat_variable_types[field] == "float")
            if not is_number(column.type):
                self.votes[at] = numeric_votes(column[:HEAD_ROWS], options.missing).sum()
            if labels := self.value_labels.get(at):
                self._codes[at] = column
                column = _with_labels(values, labels, options.missing)
                # Labels on only some values, such as the ends of a scale, leave it a number.
                if set(values) - {None} <= labels.keys():
                    self.votes[at] = -1
            self._columns[at] = column

    def stored_type(self, position: int) -> Arrow:
        return self._columns[position].type

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        if lines := range(1, len(self._columns[0]) + 1):
            yield Block(
                {at: self._columns[at] for at in wanted}, len(lines), lines.__getitem__, 1, self._codes
            )


def _column(values: Sequence[Any], single: bool) -> Arrow:
    if all(value is None or isinstance(value, int | float) for value in values):
        return from_numbers(np.array(values, np.float32 if single else float))
    return from_texts([cell_text(value) for value in values])


def _with_labels(values: Sequence[Any], labels: Mapping[Any, str], missing: Sequence[str]) -> Arrow:
    """A code that the user has called `missing` stays a code, so that it is seen to be."""
    texts = {value: cell_text(value) for value in set(values)}
    texts |= {
        value: labels[value] for value, code in texts.items() if labels.get(value) and code not in missing
    }
    return from_texts([texts[value] for value in values])
