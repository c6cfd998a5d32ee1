"""What a file and a data frame have in common: blocks of Arrow columns, and how those are read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field as dataclass_field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from discrimen.errors import InputError, Option
from discrimen.rows.arrays import Floats
from discrimen.rows.coded import Coded
from discrimen.table.arrow_columns import (
    Arrow,
    as_text,
    decoded,
    distinct_texts,
    is_date,
    is_duration,
    is_number,
    to_floats,
    to_mask,
)
from discrimen.table.dates import missing_dates, seconds_from_column, typed_dates, typed_seconds
from discrimen.table.fields import DATE, DURATION, ONE_OR_BLANK, TICK_BOX, BadCell, Field
from discrimen.table.levels import levels_from_texts, tidy
from discrimen.table.missing_values import blank_numbers
from discrimen.table.numbers import CellStyle, UnclearCell

# So many rows show where a file's header is, which decimal mark it has, and what kind a column seems to be.
HEAD_ROWS = 1000


@dataclass(frozen=True)
class Block:
    """Consecutive rows as they are stored, in arrays that have been through `plain_column`."""

    columns: Mapping[int, Arrow]  # by position in the origin
    n_rows: int
    line_of: Callable[[int], int]  # the number by which a message names a row
    done: float  # the share of the origin that has been read
    codes: Mapping[int, Arrow] = dataclass_field(default_factory=dict)  # the numbers behind labelled values

    def values(self, position: int) -> Arrow:
        """A column that is to be read as numbers."""
        return decoded(self.codes.get(position, self.columns[position]))


class Origin(ABC):
    """One file or data frame."""

    line_word = "line"
    # By position, the labels that the codes of a column have, in a file from SPSS or Stata.
    value_labels: Mapping[int, Mapping[Any, str]] = {}
    # The label behind a text such as ".. (2)", which tells apart codes that have the same one.
    shared_labels: Mapping[str, str] = {}
    # Whether numbers were stored as such and only spelled out here, so that 1.234 is surely a fraction.
    spells_stored_numbers = False

    @property
    @abstractmethod
    def style(self) -> CellStyle:
        """As far as the user and the first rows have settled it."""

    @property
    def missing(self) -> tuple[str, ...]:
        """The user's own spellings of a missing value."""
        return self.style.missing

    @abstractmethod
    def locate(self, names: Sequence[str]) -> list[int]:
        """The position of each column."""

    @abstractmethod
    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        """Blocks with at least the `wanted` columns. The `coded` ones are best given as dictionaries."""

    @abstractmethod
    def cell_error(self, line: int, position: int, *complaint: str | Option) -> InputError:
        """The refusal of one cell, with its place."""

    @abstractmethod
    def stores_numbers(self, position: int) -> bool:
        """Whether the column has a type of numbers."""

    @abstractmethod
    def is_categorical(self, position: int) -> bool:
        """Whether the origin itself says that the column is a category."""

    @abstractmethod
    def text_positions(self) -> Sequence[int]:
        """The columns whose cells may show the decimal mark."""

    @cached_property
    def settled_style(self) -> CellStyle:
        """After a look through all the rows for a cell that shows the decimal mark, if the first did not."""
        positions = [] if self.style.is_settled else self.text_positions()
        if positions:
            with closing(self.blocks(positions)) as blocks:
                for block in blocks:
                    cells = pa.concat_arrays([as_text(block.columns[position]) for position in positions])
                    style = self.style.settled_by(cells)
                    if style != self.style:
                        return style
        return self.style

    def read_numbers(self, block: Block, position: int, field: Field, share_of_limit: float | None) -> Floats:
        """A numeric column as float64, with NaN for missing values. See `CellStyle.read` for the share."""
        column = block.values(position)
        try:
            try:
                return numbers_from_column(column, field, self.style, share_of_limit)
            except UnclearCell:
                return numbers_from_column(column, field, self.settled_style, share_of_limit)
        except BadCell as bad:
            raise self.cell_error(block.line_of(bad.index), position, *bad.complaint) from None

    def read_levels(self, parts: Sequence[Arrow], position: int, field: Field) -> Coded:
        """A categorical column, from its consecutive parts."""
        texts, indices = distinct_texts(parts)
        known = field.known_levels
        if known is not None and self.shared_labels:
            texts = [self.spelled_among(text, known.codes) for text in texts]
        return levels_from_texts(
            texts,
            indices,
            known,
            missing=self.missing,
            declared=self.declared_levels(position, texts) if known is None else (),
            is_tick_box=field.kind == TICK_BOX,
        )

    def declared_levels(self, position: int, texts: Sequence[str]) -> Collection[str]:
        """The texts that are levels by the origin's own word, though they may look like missing values."""
        return self.value_labels.get(position, {}).values()

    def spelled_among(self, text: str, known: Collection[str]) -> str:
        """Codes that share a label stay apart, unless a model knows just that label."""
        label = tidy(self.shared_labels.get(text, text))
        return label if label in known and text not in known else text


def numbers_from_column(
    column: Arrow, field: Field, style: CellStyle, share_of_limit: float | None
) -> Floats:
    """As `Origin.read_numbers`, but it raises `BadCell`."""
    kind = field.kind
    if kind.name == DATE.name:
        kind = kind._replace(order=style.date_order or kind.order)
        if is_date(column.type):
            values = typed_dates(column, kind)
        else:
            values = seconds_from_column(as_text(column), kind, style.missing)
        if style.missing:
            values = np.where(np.isin(values, missing_dates(style.missing, kind)), np.nan, values)
    elif is_duration(column.type):
        values = typed_seconds(column)
    elif kind.name == DURATION.name:
        values = seconds_from_column(as_text(column), kind, style.missing)
    elif is_number(column.type) or pa.types.is_boolean(column.type):
        values = to_floats(column)
    elif is_date(column.type) and column.null_count < len(column):
        first = int(to_mask(column.is_valid()).argmax())
        raise BadCell(first, "it holds dates, where numbers are needed. Convert them.")
    else:
        values = style.read(as_text(column), field, share_of_limit)

    values = blank_numbers(values, style.missing_numbers)
    return np.where(np.isnan(values), 0, values) if kind == ONE_OR_BLANK else values
