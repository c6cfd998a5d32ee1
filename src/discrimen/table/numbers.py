"""Text as numbers, as people type it: either decimal mark, grouped digits, units, detection limits."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from discrimen.errors import Option
from discrimen.rows.arrays import Floats, Mask
from discrimen.table import forms
from discrimen.table.arrow_columns import Arrow, from_texts, matches, to_floats, to_mask
from discrimen.table.fields import BadCell, Field
from discrimen.table.missing_values import DeclaredMissing, missing_cells

# A result below a detection limit is read as this share of the limit.
SHARE_OF_LIMIT = 0.5

_OTHER_SIGN = {".": ",", ",": "."}


class UnclearCell(BadCell):
    """A cell such as 1,234, which another cell of the table may settle."""


@dataclass(frozen=True)
class CellStyle:
    """How one table writes its cells.

    Most numbers show their own decimal mark. `mark` settles those like 1,234 that do not, but the other sign
    is taken to group thousands there only if the mark `is_settled`, by another cell or by the user. If the
    mark `is_declared` by the user, cells with the other one are refused.
    """

    mark: str | None
    is_settled: bool = False
    is_declared: bool = False
    missing: tuple[str, ...] = ()  # the user's own spellings
    date_order: str = ""  # the user's, which overrides a model's

    @property
    def thousands(self) -> str:
        """The sign that groups digits, if that is certain."""
        return _OTHER_SIGN[self.mark] if self.mark and self.is_settled else ""

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The user's missing values that are numbers, such as -999."""
        codes: list[float] = []
        for text in self.missing:
            with suppress(BadCell):
                codes += CellStyle(self.mark or ".").parse(from_texts([text])).tolist()
        return [code for code in codes if not math.isnan(code)]

    @property
    def declared_missing(self) -> DeclaredMissing | None:
        """What a model is to remember of the user's missing values."""
        if not self.missing:
            return None
        return DeclaredMissing(self.missing, tuple(filter(math.isfinite, self.missing_numbers)))

    def settled_by(self, cells: Arrow) -> "CellStyle":
        """With the decimal mark that these cells show, or with none if they show both."""
        if self.is_settled:
            return self
        cells = cells.filter(pc.match_substring_regex(cells, r"\d[.,]|[.,]\d"))
        if not len(cells):
            return self
        bare = _without_unit(f"{forms.CURRENCY}|%|^<=?|^≤", plain_cells(cells, self.missing))
        fits_point = matches(bare, forms.WITH_POINT)
        fits_comma = matches(bare, forms.WITH_COMMA)
        shows_point = (fits_point & ~fits_comma).any()
        shows_comma = (fits_comma & ~fits_point).any()
        if shows_point and shows_comma:
            return replace(self, mark=None)
        if shows_point or shows_comma:
            return replace(self, mark="." if shows_point else ",", is_settled=True)
        return self

    def are_plain(self, cells: Arrow) -> Mask:
        """Which cells are numbers without a unit or grouped digits."""
        return matches(cells, rf"^ *[+-]?\d+(?:[{self.mark or '.'}]\d*)?(?:[eE][+-]?\d+)? *$")

    def read(self, cells: Arrow, field: Field, share_of_limit: float | None) -> Floats:
        """One column's text as float64, with NaN where it is missing. Raises `BadCell` at the first fault.

        Results below a detection limit are refused, unless there is a `share_of_limit` to read them as.
        """
        style = self
        if field.kind.thousands and not self.is_settled:
            style = replace(self, mark=_OTHER_SIGN[field.kind.thousands], is_settled=True)
        if field.kind.unit != "%":
            with suppress(BadCell):
                return style.parse(cells)
        return style._amounts(cells, field, share_of_limit)

    def parse_plain(self, cells: Arrow) -> Floats | None:
        """Numbers as a program writes them, and missing values. None if there is anything else."""
        if self.mark == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
            has_sure_mark = self.is_settled or not pc.any(pc.match_substring(cells, ",")).as_py()
            numbers = pc.replace_substring(cells, ",", ".") if has_sure_mark else None
        else:
            numbers = cells if self.mark == "." else None
        if numbers is None:
            return None
        if not self.missing:
            with suppress(pa.ArrowInvalid):
                return to_floats(numbers.cast(pa.float64()))
        is_missing = pc.is_in(cells, value_set=_usual_spellings(self.missing))
        with suppress(pa.ArrowInvalid):
            return to_floats(pc.if_else(is_missing, None, numbers).cast(pa.float64()))
        return None

    def parse(self, cells: Arrow, as_typed: Arrow | None = None) -> Floats:
        """As `read`, for numbers without units. A refusal quotes the cell `as_typed`, if that differs."""
        values = self.parse_plain(cells)
        if values is not None:
            return values
        tidy = plain_cells(cells, self.missing)
        # A model may take booleans as numbers, and a file then spells them out.
        tidy = pc.replace_substring_regex(pc.replace_substring_regex(tidy, "^true$", "1"), "^false$", "0")
        has_point, has_comma, is_unclear = self._marks(tidy)
        is_bad = is_unclear | (to_mask(tidy.is_valid()) & ~has_point & ~has_comma)
        if is_bad.any():
            index = int(is_bad.argmax())
            cell = (cells if as_typed is None else as_typed)[index].as_py().strip()
            raise _unclear(index, cell) if is_unclear[index] else _not_a_number(index, cell)

        values = np.full(len(cells), np.nan)
        for rows, mark in ((has_comma & ~has_point, ","), (has_point, ".")):
            grouping = f"[{_OTHER_SIGN[mark]}{forms.SPACERS}]"
            digits = pc.replace_substring_regex(tidy.filter(rows), grouping, "")
            values[rows] = to_floats(pc.replace_substring(digits, mark, ".").cast(pa.float64()))
        return values

    def _marks(self, cells: Arrow) -> tuple[Mask, Mask, Mask]:
        """Which cells can be read with a decimal point, which with a comma, and which are left unclear."""
        has_point = matches(cells, forms.WITH_POINT)
        has_comma = matches(cells, forms.WITH_COMMA)
        if self.is_declared:
            has_point &= self.mark == "."
            has_comma &= self.mark == ","
        is_unclear = matches(cells, forms.EITHER_WAY)
        if self.mark is None:
            return has_point, has_comma, is_unclear
        # A settled mark decides both 1.234 and 1,234. One that is only assumed decides the cell that has it.
        is_decided = is_unclear if self.is_settled else is_unclear & matches(cells, f"[{self.mark}]")
        # `parse` prefers the point where both fit, so only the comma needs the other ruled out.
        if self.mark == ",":
            has_point &= ~is_decided
        return has_point, has_comma, is_unclear & ~is_decided

    def _amounts(self, cells: Arrow, field: Field, share_of_limit: float | None) -> Floats:
        """Numbers that may have a unit, or lie below a limit."""
        bare = plain_cells(cells, self.missing)
        is_filled = to_mask(bare.is_valid())
        unit = field.kind.unit or _currency_throughout(bare.drop_null())
        has_unit = np.zeros_like(is_filled)
        if unit:
            has_unit = matches(bare, re.escape(unit.lower()))
            bare = _without_unit(re.escape(unit.lower()), bare)

        has_limit = is_mark = np.zeros_like(is_filled)
        if share_of_limit is not None:
            has_limit = matches(bare, forms.LESS_THAN)
            is_mark = matches(bare, forms.BARE_MARK)
            bare = pc.replace_substring_regex(pc.if_else(is_mark, None, bare), forms.LESS_THAN, r"\1")
        if unit == "%" and has_unit.any():
            _refuse_any(is_filled & ~has_unit & ~is_mark, cells, "is not a percentage. Correct the cell.")

        values = replace(self, missing=()).parse(bare, cells)
        values = values / np.where(has_unit & (unit == "%"), 100, 1)
        if share_of_limit is not None:
            if field.stand_in is None:
                _refuse_any(
                    is_mark,
                    cells,
                    "names no limit, and no value is known for it: that takes a model whose training rows "
                    "had such marks read, in a column without negative values. Write the limit, as in <0.01.",
                )
            values[has_limit] *= share_of_limit
            values[is_mark] = field.stand_in
        return values


def plain_cells(cells: Arrow, missing: Sequence[str]) -> Arrow:
    """Trimmed, in lower case, with a plain minus sign, and with nulls for missing values."""
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    is_missing = pc.is_in(cells, value_set=_usual_spellings(tuple(missing)))
    return pc.replace_substring(pc.if_else(is_missing, None, cells), "−", "-")


@cache
def _usual_spellings(declared: tuple[str, ...]) -> Arrow:
    """Missing values in the letter cases that programs write."""
    cells = missing_cells(declared)
    return from_texts([*declared, *cells, *map(str.upper, cells), *map(str.title, cells)])


def numeric_votes(cells: Arrow) -> NDArray[np.int_]:
    """+1 for each cell that looks like a number, −1 for a word, and 0 if missing or a mark such as ND."""
    tidy = plain_cells(cells, ())
    is_word = to_mask(tidy.is_valid()) & ~matches(tidy, forms.BELOW_LIMIT)
    return np.where(matches(tidy, forms.LIKE_A_NUMBER), 1, np.where(is_word, -1, 0))


def _currency_throughout(cells: Arrow) -> str:
    """The sign that every cell has, which is harmless where a model knows none; or else nothing."""
    unit = forms.unit_of(cells[0].as_py()) if len(cells) else ""
    return unit if unit != "%" and matches(cells, forms.CURRENCY).all() else ""


def _without_unit(unit: str, cells: Arrow) -> Arrow:
    """Amounts as bare numbers. Only those with a unit may be in an accountant's brackets."""
    has_unit = pc.match_substring_regex(cells, unit)
    if not has_unit.true_count:
        return cells
    bare = cells
    for pattern, replacement in ((forms.around(unit), ""), *forms.ACCOUNTING):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    return pc.if_else(has_unit, bare, cells)


def _refuse_any(is_bad: Mask, cells: Arrow, complaint: str) -> None:
    if is_bad.any():
        index = int(is_bad.argmax())
        raise BadCell(index, f"{cells[index].as_py().strip()[:60]!r} {complaint}")


DECIMAL_REMEDY = (
    " To settle the decimal mark, pass ",
    Option("decimal", ".", python="the column as numbers"),
    " or ",
    Option(
        "decimal", ",", python="read its file, without any currency sign, with decimal=',' and thousands='.'"
    ),
    ".",
)


def _unclear(index: int, cell: str) -> BadCell:
    whole = re.sub("[.,]", "", cell)
    return UnclearCell(index, f"{cell!r} could be {whole} or a decimal fraction.", *DECIMAL_REMEDY)


def _not_a_number(index: int, cell: str) -> BadCell:
    categorical = Option("categorical", python="a categorical type")
    if re.match(forms.BELOW_LIMIT, cell.lower()):
        return BadCell(
            index,
            f"{cell!r} is a result below a detection limit. To read it as half the limit, pass ",
            Option("below_limit", "half", python="that number in its place"),
            ". In training data, a column of categories needs ",
            categorical,
            ".",
        )
    if re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", cell):
        remedy = f"Correct the cell; or, for a month, add a day, as in {cell}-01."
        return BadCell(index, f"{cell!r} is not a number. {remedy}")
    if forms.unit_of(cell.lower()):
        return BadCell(index, f"{cell[:60]!r} is not in the unit of its column. Convert it.")
    return BadCell(
        index,
        f"{cell[:60]!r} is not a number. Correct the cell; or, if it marks a missing value, use ",
        Option("missing", cell[:60], python="NaN"),
        ". In training data, a column of categories needs ",
        categorical,
        ".",
    )
