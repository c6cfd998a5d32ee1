"""How many of a column's cells take each form, which is all that its kind depends on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from discrimen.rows.arrays import Floats
from discrimen.table.arrow_columns import (
    Arrow,
    as_text,
    decoded,
    distinct_values,
    is_date,
    is_duration,
    is_number,
    matches,
    to_floats,
)
from discrimen.table.dates import DAY, parse_date, parse_duration, typed_seconds
from discrimen.table.forms import DATE_FORMS, DURATION_FORMS, Form, form_of, unit_of
from discrimen.table.levels import cell_text, level_of
from discrimen.table.missing_values import blank_numbers
from discrimen.table.numbers import CellStyle

FEW_VALUES = 25
FEW_WORDS = 5

_SPELLINGS_OF_FEW = 4 * FEW_VALUES  # allowing for 1, 1.0 and spaces around them
_SECONDS_A_YEAR = 365.2425 * DAY

# The first few spellings of something, each with where it first is, such as " in line 7".
Examples = dict[str, str]


@dataclass
class FormCounts:
    """Of the rows of one column that have been added so far."""

    is_declared: bool = False  # whether the user or the origin has said that the column is categorical
    rows: Counter[Form] = field(default_factory=Counter)
    examples: dict[Form, Examples] = field(default_factory=dict)
    levels: set[str] = field(default_factory=set)  # were it a category, until they are more than few
    # Of numbers:
    units: dict[str, Examples] = field(default_factory=dict)
    separators: dict[str, Examples] = field(default_factory=dict)  # the signs that may group thousands
    has_small_whole: bool = False  # whether a cell is a whole number below a thousand
    # Of dates and durations:
    years: Counter[int] = field(default_factory=Counter)
    short_years: dict[int, Examples] = field(default_factory=dict)  # those written with two digits
    zones: set[str] = field(default_factory=set)
    has_seconds: bool = False

    def add(self, column: Arrow, style: CellStyle, place: Callable[[int], str]) -> None:
        """Count some more rows. `place` words where the row at a position of `column` is."""
        column = decoded(column)
        if is_number(column.type):
            self._add_stored(Form.NUMBER, blank_numbers(to_floats(column), style.missing_numbers))
        elif is_duration(column.type):
            seconds = self._add_stored(Form.DURATION, typed_seconds(column))
            self.has_seconds |= bool((seconds % 60).any())
        elif is_date(column.type):
            seconds = self._add_stored(Form.DATE, typed_seconds(column))
            years, counts = np.unique(1970 + seconds // _SECONDS_A_YEAR, return_counts=True)
            self.years.update(dict(zip(map(int, years), counts.tolist(), strict=True)))
            if zone := getattr(column.type, "tz", None):
                self.zones.add(zone)
        else:
            self._add_texts(column, style, place)

    def _add_stored(self, form: Form, values: Floats) -> Floats:
        """Count typed values, and return those that are not missing."""
        present = values[~np.isnan(values)]
        self.rows[form] += len(present)
        self.rows[Form.MISSING] += len(values) - len(present)
        if len(self.levels) <= FEW_VALUES:
            self.levels.update(map(cell_text, np.unique(present)[: FEW_VALUES + 1].tolist()))
        return present

    def _add_texts(self, column: Arrow, style: CellStyle, place: Callable[[int], str]) -> None:
        values, indices = distinct_values(column)
        cells = as_text(values)
        n_empty, *counts = np.bincount(indices + 1, minlength=len(cells) + 1).tolist()
        self.rows[Form.MISSING] += n_empty

        def note(examples: Examples, at: int) -> None:
            if len(examples) <= FEW_WORDS:
                where = "" if examples else place(int((indices == at).argmax()))
                examples.setdefault(cells[at].as_py().strip(), where)

        for sign in ".,":
            if (may_group := matches(cells, rf"\d[{sign}]\d{{3}}(\D|$)")).any():
                note(self.separators.setdefault(sign, {}), int(may_group.argmax()))
        self.has_small_whole |= bool(matches(cells, r"^[^\d.,]*\d{1,3}[^\d.,]*$").any())

        # Python looks at the odd cells, and at enough plain ones to tell whether the values are few.
        declared = [text.strip().lower() for text in style.missing]
        is_plain = style.are_plain(cells)
        is_skipped = is_plain & (np.cumsum(is_plain) > _SPELLINGS_OF_FEW + len(declared))
        self.rows[Form.NUMBER] += int(np.dot(counts, is_skipped))
        looked_at = np.flatnonzero(~is_skipped)
        for at, text in zip(looked_at.tolist(), cells.take(pa.array(looked_at)).to_pylist(), strict=True):
            if counts[at]:
                for examples in self._add_text(text or "", counts[at], declared):
                    note(examples, at)

    def _add_text(self, text: str, n_rows: int, declared: Sequence[str]) -> list[Examples]:
        """Count one text, and return the examples to which it belongs."""
        cell = text.strip().lower()
        form = Form.MISSING if cell in declared else form_of(cell)
        self.rows[form] += n_rows
        if len(self.levels) <= FEW_VALUES and cell not in declared and (level := level_of(text)):
            self.levels.add(level.lower())

        belongs_to = [self.examples.setdefault(form, {})]
        if form == Form.AMOUNT:
            belongs_to.append(self.units.setdefault(unit_of(cell), {}))
        elif form in DURATION_FORMS and (duration := parse_duration(cell)):
            self.has_seconds |= bool(duration.seconds % 60)
        elif form in DATE_FORMS and (written := parse_date(cell)):
            self.years[written.year] += n_rows
            if written.zone:
                self.zones.add(written.zone)
            if written.has_short_year:
                belongs_to.append(self.short_years.setdefault(written.year, {}))
        return belongs_to

    def merge(self, other: "FormCounts") -> "FormCounts":
        """The counts of both parts of a column. An empty part has no say in whether it is declared."""
        with_values = [counts for counts in (self, other) if counts.forms] or [self, other]
        return FormCounts(
            all(counts.is_declared for counts in with_values),
            self.rows + other.rows,
            {
                form: self.examples.get(form, {}) | other.examples.get(form, {})
                for form in self.examples | other.examples
            },
            self.levels | other.levels,
            other.units | self.units,
            other.separators | self.separators,
            self.has_small_whole or other.has_small_whole,
            self.years + other.years,
            other.short_years | self.short_years,
            self.zones | other.zones,
            self.has_seconds or other.has_seconds,
        )

    def count(self, *forms: Form) -> int:
        return sum(self.rows[form] for form in forms)

    def examples_of(self, *forms: Form, each: int | None = None) -> Examples:
        """Those of several forms together, and at most so many of `each`."""
        return {
            text: where for form in forms for text, where in list(self.examples.get(form, {}).items())[:each]
        }

    @property
    def forms(self) -> list[Form]:
        """Those of the cells that are not missing."""
        return [form for form, count in self.rows.items() if count and form != Form.MISSING]

    @property
    def n_filled(self) -> int:
        return self.count(*self.forms)

    @property
    def has_few_values(self) -> bool:
        """Few, and each in two rows or more on average, as measurements are not."""
        return len(self.levels) <= min(FEW_VALUES, self.n_filled / 2)

    @property
    def has_one_mark(self) -> bool:
        """Whether it may be a tick box: one mark, or else a blank."""
        return len(self.levels) == 1 and bool(self.rows[Form.MISSING] and self.forms)
