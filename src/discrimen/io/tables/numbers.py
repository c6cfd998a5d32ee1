"""Numbers as people type them: either decimal mark, grouped digits and the spellings of a gap."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from discrimen.data.below_limit import BARE_MARK, LESS_THAN
from discrimen.data.declared_gaps import DeclaredGaps, blank_numbers
from discrimen.data.spelling import MISSING_WORDS
from discrimen.io.tables.arrays import NO_TEXT, Arrow, from_mask, from_texts, to_floats, to_mask

# A dash is a gap among numbers, but among categories it is often the opposite of "+".
_NUMBER_GAPS = from_texts([*MISSING_WORDS, "-", "--", "–", "—"])

_SPACERS = " '\u2019\u00a0\u2009\u202f"


def _written_with(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?$|^[+-]?inf(?:inity)?$"


_WITH_POINT = _written_with(".", ",")
_WITH_COMMA = _written_with(",", ".")
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# Wider than what is read, so that a column of "12%", "$5" or "4.1 mm" is refused, not taken for categories.
_LIKE_A_NUMBER = (
    rf"^[(<>$€£¥ +-]*(?:[.,]?\d[\d.,{_SPACERS}]*(?:e[+-]?\d+)?|inf(?:inity)?)[ %$€£¥)]*$"
    r"|^-?\d+(?:[.,]\d+ ?[a-zµ°/²³]{2,6}|(?:[.,]\d+)? [a-zµ°/²³]{1,3})$"
)
_BELOW_LIMIT = rf"{LESS_THAN}[\d.,]*(?:e[+-]?\d+)?$|{BARE_MARK}"


class BadCell(Exception):
    """A cell that is not a usable number. Whoever knows its place turns this into an `InputError`."""

    def __init__(self, index: int, complaint: str) -> None:
        self.index = index
        self.complaint = complaint


@dataclass(frozen=True)
class NumberStyle:
    """How one file writes numbers.

    Most cells show their own decimal mark. `mark` settles those like 1,234 that do not, but the other sign
    is taken to group thousands there only if the user has `declared` the mark.
    """

    mark: str | None
    declared: bool = False
    missing: tuple[str, ...] = ()

    def parse(self, cells: Arrow) -> NDArray[np.float64]:
        """Text as float64, with NaN for gaps. Raises `BadCell` at the first cell that is neither."""
        return self.without_codes(self._parse(cells))

    def without_codes(self, values: NDArray[np.float64], single: bool = False) -> NDArray[np.float64]:
        """With NaN for the user's gaps that are numbers, such as -999. `single` values were float32."""
        return blank_numbers(values, self._codes, single)

    @property
    def declared_gaps(self) -> DeclaredGaps | None:
        return DeclaredGaps(self.missing, tuple(filter(math.isfinite, self._codes))) if self.missing else None

    @cached_property
    def _codes(self) -> list[float]:
        codes: list[float] = []
        for text in self.missing:
            with suppress(BadCell):
                codes += NumberStyle(self.mark or ".")._parse(from_texts([text])).tolist()
        return codes

    def _parse(self, cells: Arrow) -> NDArray[np.float64]:
        if self.mark == ".":
            with suppress(pa.ArrowInvalid):
                return to_floats(cells.cast(pa.float64()))
        tidy = plain_cells(cells, self.missing)
        if self.mark == ".":
            with suppress(pa.ArrowInvalid):
                return to_floats(tidy.cast(pa.float64()))

        point, comma = matches(tidy, _WITH_POINT), matches(tidy, _WITH_COMMA)
        unclear = np.zeros_like(point)
        if self.declared:
            point, comma = point & (self.mark == "."), comma & (self.mark == ",")
        else:
            unclear = matches(tidy, _EITHER_WAY)
            if self.mark:
                settled = unclear & to_mask(pc.match_substring(tidy, self.mark))
                unclear, point = unclear & ~settled, point & ~(settled & (self.mark == ","))
        bad = unclear | (to_mask(tidy.is_valid()) & ~point & ~comma)
        if bad.any():
            index = int(bad.argmax())
            raise BadCell(index, _complaint(cells[index].as_py().strip(), bool(unclear[index])))

        values = np.full(len(cells), np.nan)
        for rows, mark, other in ((comma & ~point, ",", "."), (point, ".", ",")):
            digits = pc.replace_substring_regex(tidy.filter(from_mask(rows)), f"[{other}{_SPACERS}]", "")
            values[rows] = to_floats(pc.replace_substring(digits, mark, ".").cast(pa.float64()))
        return values


def _complaint(cell: str, unclear: bool) -> str:
    if unclear:
        return (
            f"{cell!r} could be {re.sub('[.,]', '', cell)} or a decimal fraction. "
            "Name the file's decimal mark with --decimal . or --decimal ,"
        )
    if re.match(_BELOW_LIMIT, cell.lower()):
        return (
            f"{cell!r} is a result below a detection limit. To read it as half the limit, pass --below-limit "
            "half when fitting; the model remembers it. A column of categories needs --categorical."
        )
    return (
        f"{cell[:60]!r} is not a number. Correct the cell, or pass it to --missing if it marks a gap. "
        "In training data, a column of categories needs --categorical, and --ignore leaves one out."
    )


def shown_mark(cells: Arrow, default: str | None) -> str | None:
    """The decimal mark that a sample of cells shows: `default` if it shows neither, None if both."""
    tidy = plain_cells(cells, ())
    point, comma = matches(tidy, _WITH_POINT), matches(tidy, _WITH_COMMA)
    shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return default if not shown else shown[0] if len(shown) == 1 else None


def numeric_votes(cells: Arrow, missing: Sequence[str] = ()) -> NDArray[np.int_]:
    """+1 for each cell that looks like a number, −1 for a word, and 0 for a gap or a mark such as ND."""
    tidy = plain_cells(cells, missing)
    is_word = to_mask(tidy.is_valid()) & ~matches(tidy, _BELOW_LIMIT)
    return np.where(matches(tidy, _LIKE_A_NUMBER), 1, -1 * is_word)


def plain_cells(cells: Arrow, missing: Sequence[str]) -> Arrow:
    """Trimmed, in lower case, with a plain minus sign, and with nulls for gaps."""
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    declared = pc.ascii_lower(from_texts([text.strip() for text in missing]))
    is_gap = pc.is_in(cells, value_set=pa.concat_arrays([_NUMBER_GAPS, declared]))
    return pc.replace_substring(pc.if_else(is_gap, NO_TEXT, cells), "−", "-")


def matches(cells: Arrow, pattern: str) -> NDArray[np.bool_]:
    return to_mask(pc.match_substring_regex(cells, pattern))
