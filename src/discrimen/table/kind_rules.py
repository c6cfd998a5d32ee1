"""From the forms of a column's cells to its kind, or to the reason why that is in doubt."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from discrimen.errors import Option, as_flag_value, listing
from discrimen.table.dates import HALF_CENTURY, ORDER_REMEDY, UTC, is_named_zone
from discrimen.table.fields import (
    CATEGORY,
    DATE,
    DATE_ORDERS,
    DURATION,
    NUMBER,
    ONE_OR_BLANK,
    TICK_BOX,
    WITH_SECONDS,
    WITHOUT_SECONDS,
    Kind,
)
from discrimen.table.form_counts import FEW_WORDS, Examples, FormCounts
from discrimen.table.forms import DATE_FORMS, DURATION_FORMS, Form
from discrimen.table.numbers import DECIMAL_REMEDY

# Below this share of the rows, a word among a few numbers is a slip or a missing value, and not a level.
_YEARS_AHEAD = 15  # up to which a year of two digits is surely in this century
_STRAY_SHARE = 0.02
_MOST_NAMED = 40


class Remark(Enum):
    """What the user is told about a column."""

    FEW_VALUES = auto()
    CODES = auto()
    # The rest are refusals.
    WORD_AMONG_NUMBERS = auto()
    WORD_AMONG_DATES = auto()
    BELOW_LIMIT = auto()
    MIXED_UNITS = auto()
    UNCLEAR_POINT = auto()
    UNCLEAR_ORDER = auto()
    MIXED_ORDERS = auto()
    UNCLEAR_CENTURY = auto()
    UNCLEAR_CLOCK = auto()

    @property
    def is_refusal(self) -> bool:
        return self not in (Remark.FEW_VALUES, Remark.CODES)


class Finding(NamedTuple):
    kind: Kind
    remarks: Mapping[Remark, Examples] = {}  # each with the cells that it is about


class KindRules(NamedTuple):
    """The rules, with what the user or the table has said that bears on them."""

    date_order: str = ""
    reads_below_limit: bool = False
    numbers_only: bool = False  # as for LDA and QDA, to which a boolean is a number and a blank is missing
    thousands: str = ""  # the table's separator, where a cell has shown it
    doubts_point: bool = False  # whether nothing in the table shows that 1.234 is a fraction

    def find(self, counts: FormCounts) -> Finding:
        if counts.is_declared:
            return Finding(TICK_BOX if counts.has_one_mark else CATEGORY)
        if not counts.forms or (self.numbers_only and counts.levels <= {"true", "false"}):
            return Finding(NUMBER)
        if counts.has_one_mark and counts.levels == {"1"}:
            return Finding(NUMBER if self.numbers_only else ONE_OR_BLANK)
        if counts.has_one_mark and counts.forms in ([Form.WORD], [Form.CODE]):
            return Finding(TICK_BOX)
        if 2 * counts.count(*DATE_FORMS) > counts.n_filled:
            return self._of_dates(counts)
        if 2 * counts.count(*DURATION_FORMS) > counts.n_filled:
            return _of_durations(counts)
        n_numbers = counts.count(Form.NUMBER, Form.AMOUNT, Form.QUANTITY)
        if n_numbers < counts.count(Form.WORD, Form.CODE, *DATE_FORMS, *DURATION_FORMS):
            return Finding(CATEGORY)
        return self._of_numbers(counts)

    def _of_dates(self, counts: FormCounts) -> Finding:
        remarks = {}
        if others := [form for form in counts.forms if form not in DATE_FORMS]:
            remarks[Remark.WORD_AMONG_DATES] = counts.examples_of(*others)

        shown = [order for order in DATE_ORDERS if counts.rows[Form(order)]]
        order = shown[0] if shown else self.date_order
        # A spreadsheet set to the other order turns just the dates that fit it into its own, and swaps them.
        may_be_swapped = bool(shown and counts.rows[Form.DATE] and not self.date_order)
        if len(shown) > 1:
            remarks[Remark.MIXED_ORDERS] = counts.examples_of(*map(Form, shown), each=1)
        elif may_be_swapped or (counts.rows[Form.UNCLEAR_DATE] and not order):
            remarks[Remark.UNCLEAR_ORDER] = counts.examples_of(*DATE_FORMS, each=1)

        years = counts.short_years
        if years and _may_be_in_either_century(min(years), max(years)):
            ends = (next(iter(years[year].items())) for year in (min(years), max(years)))
            remarks[Remark.UNCLEAR_CENTURY] = dict(ends)
        kind = DATE._replace(order=order, zone=_zone_of(counts.zones), decade=_middle_decade(counts.years))
        return Finding(kind, remarks)

    def _of_numbers(self, counts: FormCounts) -> Finding:
        units = list(counts.units)
        has_mostly_units = counts.rows[Form.AMOUNT] >= counts.rows[Form.NUMBER]
        kind = NUMBER._replace(
            unit=units[0] if units and has_mostly_units else "",
            thousands=self.thousands if self.thousands in counts.separators else "",
        )
        odd_forms = [
            form for form in counts.forms if form not in (Form.NUMBER, Form.AMOUNT, Form.BELOW_LIMIT)
        ]
        words = counts.examples_of(*odd_forms)

        codes = counts.examples_of(Form.CODE)
        # Codes are mostly in capitals, and remarks such as "about 70" are not.
        if len(codes) > FEW_WORDS and 2 * sum(code == code.upper() for code in codes) > len(codes):
            return Finding(CATEGORY, {Remark.CODES: codes})
        if len(units) > 1:
            one_of_each = dict(next(iter(examples.items())) for examples in counts.units.values())
            return Finding(kind, {Remark.MIXED_UNITS: one_of_each})
        # A bare amount among dollars is dollars, but a bare 5 among percentages could be 5% or 500%.
        if units and counts.rows[Form.NUMBER] and kind.unit in ("", "%"):
            if counts.has_few_values:
                return Finding(CATEGORY, {Remark.FEW_VALUES: counts.examples_of(Form.AMOUNT)})
            return Finding(kind, {Remark.MIXED_UNITS: counts.examples_of(Form.NUMBER, Form.AMOUNT, each=1)})
        if words and counts.has_few_values and not _are_strays(words, counts.count(*odd_forms), counts):
            return Finding(CATEGORY, {Remark.FEW_VALUES: words})

        remarks = {}
        if words:
            remarks[Remark.WORD_AMONG_NUMBERS] = words
        if counts.rows[Form.BELOW_LIMIT] and not self.reads_below_limit:
            remarks[Remark.BELOW_LIMIT] = counts.examples_of(Form.BELOW_LIMIT)
        if self.doubts_point and "." in counts.separators and counts.has_small_whole:
            remarks[Remark.UNCLEAR_POINT] = counts.separators["."]
        return Finding(kind, remarks)


def _may_be_in_either_century(first: int, last: int) -> bool:
    """For years of two digits, as they were read. 58 may be a birth in 1958, or a loan that ends in 2058."""
    straddles_pivot = last - first > HALF_CENTURY and first < 2000 <= last
    return straddles_pivot or last > date.today().year + _YEARS_AHEAD


def _are_strays(words: Examples, n_rows: int, counts: FormCounts) -> bool:
    """A rare * among counts is no level of theirs, but 3+ is one, however rare."""
    has_digit = any(letter.isdigit() for word in words for letter in word)
    return not has_digit and n_rows < _STRAY_SHARE * counts.n_filled


def _of_durations(counts: FormCounts) -> Finding:
    remarks = {}
    if others := [form for form in counts.forms if form not in DURATION_FORMS]:
        if counts.has_few_values and not _are_strays(
            counts.examples_of(*others), counts.count(*others), counts
        ):
            return Finding(CATEGORY, {Remark.FEW_VALUES: counts.examples_of(*others)})
        remarks[Remark.WORD_AMONG_DATES] = counts.examples_of(*others)
    if counts.rows[Form.SHORT_DURATION] and counts.rows[Form.DURATION]:
        remarks[Remark.UNCLEAR_CLOCK] = counts.examples_of(Form.SHORT_DURATION, Form.DURATION, each=1)
    if counts.rows[Form.SHORT_DURATION]:
        return Finding(DURATION._replace(clock=WITHOUT_SECONDS), remarks)
    return Finding(DURATION._replace(clock=WITH_SECONDS if counts.has_seconds else ""), remarks)


def _zone_of(zones: set[str]) -> str:
    """The zone that the dates name; or else one of their offsets, which is +00:00 if that is among them."""
    if len(zones) <= 1:
        return next(iter(zones), "")
    if named := [zone for zone in zones if is_named_zone(zone) and zone != UTC]:
        return min(named)
    return "+00:00" if UTC in zones else min(zones)


def _middle_decade(years: Counter[int]) -> int:
    ascending = sorted(years)
    totals = accumulate(years[year] for year in ascending)
    middle = next(year for year, total in zip(ascending, totals, strict=True) if 2 * total >= years.total())
    return middle - middle % 10


_EXPLANATIONS = {
    Remark.FEW_VALUES: "has few values and not all are numbers, so it is read as a category.",
    Remark.CODES: "has codes among its numbers, so it is read as a category.",
    Remark.WORD_AMONG_NUMBERS: "holds a cell that is not a number, among numbers.",
    Remark.WORD_AMONG_DATES: "holds something else among its dates or times.",
    Remark.BELOW_LIMIT: "holds results below a detection limit.",
    Remark.MIXED_UNITS: "mixes currencies or units. Write all its amounts in the same one.",
    Remark.UNCLEAR_POINT: "holds points that could mark thousands or decimal fractions.",
    Remark.UNCLEAR_ORDER: "holds dates that could be day-first or month-first.",
    Remark.MIXED_ORDERS: "holds both day-first and month-first dates. Write them all as 2021-03-31.",
    Remark.UNCLEAR_CENTURY: "has years of two digits whose century is unclear. Write them with four.",
    Remark.UNCLEAR_CLOCK: (
        "mixes times of two and three parts, so the former could be h:mm or mm:ss. Write them all as "
        "h:mm:ss, such as 0:59:30."
    ),
}


def message(remark: Remark, columns: Mapping[str, Examples]) -> tuple[str | Option, ...]:
    """One message for all the columns that share a remark, with the cells in question."""
    named = "Column " + ", ".join(
        f"{name!r} ({listing([text[:60] for text in cells][:3])}{next(iter(cells.values()), '')})"
        for name, cells in list(columns.items())[:_MOST_NAMED]
    )
    cause = f"{named} {_EXPLANATIONS[remark]}"
    categorical = Option("categorical", as_flag_value(columns), python="a categorical type")
    match remark:
        case Remark.FEW_VALUES:
            words = [word for cells in columns.values() for word in cells if not any(map(str.isdigit, word))]
            if 0 < len(words) <= FEW_WORDS:
                return f"{cause} If the others mark missing values, pass", *_as_missing(words), "."
        case Remark.WORD_AMONG_NUMBERS:
            return cause, *_remedies(
                columns, categorical, "amounts, write them as bare numbers; if dates, as 2021-03-31"
            )
        case Remark.WORD_AMONG_DATES:
            return cause, *_remedies(columns, categorical, "dates or times, write them all alike")
        case Remark.BELOW_LIMIT:
            half = Option("below_limit", "half", python="numbers in their place, such as half the limit")
            return f"{cause} Pass ", half, "; or, if its values are categories, ", categorical, "."
        case Remark.UNCLEAR_POINT:
            return cause, *DECIMAL_REMEDY
        case Remark.UNCLEAR_ORDER:
            return f"{cause} Pass ", *ORDER_REMEDY, "."
    return (cause,)


def _remedies(columns: Mapping[str, Examples], categorical: Option, rewriting: str) -> Iterator[str | Option]:
    """A few words mark missing values, and to call their column a category would lose its numbers."""
    with_many = [name for name, cells in columns.items() if len(cells) > FEW_WORDS]
    words = [word for name, cells in columns.items() if name not in with_many for word in cells]
    if words:
        yield " Correct those cells; or, if they mark missing values, pass"
        yield from _as_missing(words)
        yield "."
    if with_many:
        yield f" If {listing(with_many)} holds {rewriting}; if codes, pass "
        yield categorical._replace(value=",".join(with_many))
        yield "."


def _as_missing(words: list[str]) -> Iterator[str | Option]:
    for at, word in enumerate(dict.fromkeys(words)):
        yield " "
        yield Option("missing", word, python=f"and NaN for {word!r}" if at else f"NaN for {word!r}")
