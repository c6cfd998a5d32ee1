"""Text as numbers, as people type it: either decimal mark, grouped digits, units, detection limits."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from discrimen.data.columns import forms
from discrimen.data.columns.arrow import (
    NO_TEXT,
    Arrow,
    distinct_texts,
    from_mask,
    from_texts,
    to_floats,
    to_mask,
)
from discrimen.data.columns.below_limit import BARE_MARK, BELOW_LIMIT, LESS_THAN, BelowLimit
from discrimen.data.columns.dates import read_seconds
from discrimen.data.columns.kinds import DATE, DURATION, BadCell, Kind
from discrimen.data.columns.missing import MISSING_NUMBERS, DeclaredMissing, blank_numbers
from discrimen.errors import Option

_MISSING_NUMBERS = from_texts([*MISSING_NUMBERS])
_OTHER_SIGN = {".": ",", ",": "."}


class UnclearCell(BadCell):
    """A cell such as 1,234, which another cell of the table may settle."""


@dataclass(frozen=True)
class NumberStyle:
    """How one table writes numbers.

    Most cells show their own decimal mark. `mark` settles those like 1,234 that do not, but the other sign
    is taken to group thousands there only if the mark `is_settled`, by another cell or by the user. If the
    user has `declared` it, cells with the other mark are refused.
    """

    mark: str | None
    is_settled: bool = False
    declared: bool = False
    missing: tuple[str, ...] = ()
    date_order: str = ""  # the user's, which overrides a model's

    @property
    def thousands(self) -> str:
        return _OTHER_SIGN[self.mark] if self.mark and self.is_settled else ""

    def settled_by(self, cells: Arrow) -> "NumberStyle":
        """With the decimal mark that these cells show, or with none if they show both."""
        if self.is_settled:
            return self
        cells = plain_cells(cells.filter(pc.match_substring_regex(cells, "[.,]")), self.missing)
        bare = _without(f"{forms.CURRENCY}|%|^<=?|^≤", cells)
        point, comma = matches(bare, forms.WITH_POINT), matches(bare, forms.WITH_COMMA)
        shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
        if len(shown) == 1:
            return replace(self, mark=shown[0], is_settled=True)
        return replace(self, mark=None) if shown else self

    def are_plain(self, cells: Arrow) -> NDArray[np.bool_]:
        """Which cells are numbers without a unit or grouped digits."""
        return matches(cells, rf"^ *[+-]?\d+(?:[{self.mark or '.'}]\d*)?(?:[eE][+-]?\d+)? *$")

    def read(self, cells: Arrow, kind: Kind, below_limit: BelowLimit | None = None) -> NDArray[np.float64]:
        """One column's text as float64, with NaN where it is missing. Raises `BadCell` at the first fault."""
        if kind.name in (DATE.name, DURATION.name):
            return self._seconds(cells, kind)
        style = self
        if kind.thousands and not self.is_settled:
            mark = _OTHER_SIGN[kind.thousands]
            agrees = self.mark in (mark, None)
            style = replace(self, mark=mark if agrees else None, is_settled=agrees)
        with suppress(BadCell):
            if kind.unit != "%":
                return style.parse(cells)
        return self.without_codes(style._amounts(cells, kind.unit, below_limit))

    def parse(self, cells: Arrow) -> NDArray[np.float64]:
        """As `read`, for bare numbers, which may be those of many columns."""
        return self.without_codes(self._parse(cells))

    def without_codes(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """With NaN for the user's missing values that are numbers, such as -999."""
        return blank_numbers(values, self._codes)

    @property
    def declared_missing(self) -> DeclaredMissing | None:
        sentinels = tuple(filter(math.isfinite, self._codes))
        return DeclaredMissing(self.missing, sentinels) if self.missing else None

    @cached_property
    def _codes(self) -> list[float]:
        codes: list[float] = []
        for text in self.missing:
            with suppress(BadCell):
                codes += NumberStyle(self.mark or ".")._parse(from_texts([text])).tolist()
        return codes

    def _seconds(self, cells: Arrow, kind: Kind) -> NDArray[np.float64]:
        if kind != DURATION:
            kind = kind._replace(order=self.date_order or kind.order)
            for zone in () if self.missing else (None, "UTC"):  # ISO 8601, which Arrow reads far faster
                with suppress(pa.ArrowInvalid):
                    return to_floats(
                        pc.if_else(_is_empty(cells), NO_TEXT, cells).cast(pa.timestamp("us", zone))
                    )
        texts, indices = distinct_texts([cells])
        try:
            return np.append(read_seconds(texts, kind, self.missing), np.nan)[indices]
        except BadCell as bad:
            raise BadCell(int((indices == bad.index).argmax()), *bad.complaint) from None

    def _amounts(self, cells: Arrow, unit: str, below_limit: BelowLimit | None) -> NDArray[np.float64]:
        """Numbers that may have a unit, or lie below a limit."""
        bare = plain_cells(cells, self.missing)
        is_filled = to_mask(bare.is_valid())
        if not unit and is_filled.any():  # A currency sign throughout is harmless, where a model knows none.
            form = forms.form_of(bare[int(is_filled.argmax())].as_py())
            if forms.is_unit(form) and form != "%" and matches(bare, forms.CURRENCY)[is_filled].all():
                unit = form
        has_unit = matches(bare, re.escape(unit.lower())) if unit else np.zeros_like(is_filled)
        if unit:
            bare = _without(re.escape(unit.lower()), bare)
        has_limit, is_mark = (
            matches(bare, pattern) & (below_limit is not None) for pattern in (LESS_THAN, BARE_MARK)
        )
        if unit == "%" and has_unit.any() and (lacks := is_filled & ~has_unit & ~is_mark).any():
            index = int(lacks.argmax())
            raise BadCell(
                index, f"{cells[index].as_py().strip()[:60]!r} is not a percentage. Correct the cell."
            )
        if below_limit is not None:
            bare = pc.replace_substring_regex(pc.if_else(from_mask(is_mark), NO_TEXT, bare), LESS_THAN, r"\1")
        values = replace(self, missing=())._parse(bare, cells) / np.where(has_unit & (unit == "%"), 100, 1)
        if below_limit is None:
            return values
        if below_limit.stand_in is None and is_mark.any():
            index = int(is_mark.argmax())
            raise BadCell(
                index,
                f"{cells[index].as_py().strip()!r} names no limit, and no value is known for it: that takes "
                "a model fitted with --below-limit half, to a column without negative values. Write the "
                "limit, as in <0.01.",
            )
        values[has_limit] *= below_limit.share
        values[is_mark] = below_limit.stand_in
        return values

    def _parse(self, cells: Arrow, as_typed: Arrow | None = None) -> NDArray[np.float64]:
        if self.mark == ".":
            with suppress(pa.ArrowInvalid):
                return to_floats(cells.cast(pa.float64()))
        tidy = plain_cells(cells, self.missing)
        if self.mark == ".":
            with suppress(pa.ArrowInvalid):
                return to_floats(tidy.cast(pa.float64()))

        point, comma = matches(tidy, forms.WITH_POINT), matches(tidy, forms.WITH_COMMA)
        if self.declared:
            point, comma = point & (self.mark == "."), comma & (self.mark == ",")
        unclear = matches(tidy, forms.EITHER_WAY)
        if self.mark:
            settled = unclear if self.is_settled else unclear & matches(tidy, f"[{self.mark}]")
            unclear, point = unclear & ~settled, point & ~(settled & (self.mark == ","))
        bad = unclear | (to_mask(tidy.is_valid()) & ~point & ~comma)
        if bad.any():
            index = int(bad.argmax())
            cell = (cells if as_typed is None else as_typed)[index].as_py().strip()
            raise _unclear(index, cell) if unclear[index] else _not_a_number(index, cell)

        values = np.full(len(cells), np.nan)
        for rows, mark in ((comma & ~point, ","), (point, ".")):
            grouping = f"[{_OTHER_SIGN[mark]}{forms.SPACERS}]"
            digits = pc.replace_substring_regex(tidy.filter(from_mask(rows)), grouping, "")
            values[rows] = to_floats(pc.replace_substring(digits, mark, ".").cast(pa.float64()))
        return values


def _unclear(index: int, cell: str) -> BadCell:
    return UnclearCell(
        index,
        f"{cell!r} could be {re.sub('[.,]', '', cell)} or a decimal fraction. Pass ",
        Option("decimal", ".", python="the column as numbers"),
        " or ",
        Option("decimal", ",", python="read its file with --decimal"),
        " to settle the decimal mark.",
    )


def _not_a_number(index: int, cell: str) -> BadCell:
    if re.match(BELOW_LIMIT, cell.lower()):
        return BadCell(
            index,
            f"{cell!r} is a result below a detection limit. To read it as half the limit, pass --below-limit "
            "half when fitting; the model remembers it. A column of categories needs --categorical.",
        )
    if re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", cell):
        return BadCell(
            index, f"{cell!r} is not a number. Correct the cell; or, for a month, add a day, as in {cell}-01."
        )
    if forms.is_unit(forms.form_of(cell.lower())):
        return BadCell(index, f"{cell[:60]!r} is not in the unit of its column. Convert it.")
    return BadCell(
        index,
        f"{cell[:60]!r} is not a number. Correct the cell; or, if it marks a missing value, use ",
        Option("missing", cell[:60], python="NaN"),
        ". In training data, a column of categories needs ",
        Option("categorical", python="a categorical type"),
        ".",
    )


def _without(unit: str, cells: Arrow) -> Arrow:
    """Amounts as bare numbers. Only those with a unit may be in an accountant's brackets."""
    has_unit, bare = pc.match_substring_regex(cells, unit), cells
    if not has_unit.true_count:
        return cells
    for pattern, replacement in ((forms.around(unit), ""), *forms.ACCOUNTING):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    return pc.if_else(has_unit, bare, cells)


def _is_empty(cells: Arrow) -> Arrow:
    return pc.invert(pc.binary_length(cells).cast("bool"))


def numeric_votes(cells: Arrow, missing: Sequence[str] = ()) -> NDArray[np.int_]:
    """+1 for each cell that looks like a number, −1 for a word, and 0 if missing or a mark such as ND."""
    tidy = plain_cells(cells, missing)
    is_word = to_mask(tidy.is_valid()) & ~matches(tidy, BELOW_LIMIT)
    return np.where(matches(tidy, forms.LIKE_A_NUMBER), 1, -1 * is_word)


def plain_cells(cells: Arrow, missing: Sequence[str]) -> Arrow:
    """Trimmed, in lower case, with a plain minus sign, and with nulls for missing values."""
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    declared = pc.ascii_lower(from_texts([text.strip() for text in missing]))
    is_missing = pc.is_in(cells, value_set=pa.concat_arrays([_MISSING_NUMBERS, declared]))
    return pc.replace_substring(pc.if_else(is_missing, NO_TEXT, cells), "−", "-")


def matches(cells: Arrow, pattern: str) -> NDArray[np.bool_]:
    return to_mask(pc.match_substring_regex(cells, pattern))
