"""Reading the table's cells in SQL, by the rules of the library's reader.

Each reader is made in the first stage of the query, where it converts its column. Its methods serve any later
stage.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from sqlglot import exp

from discrimen.export.level_spellings import LevelSpellings, is_decimal
from discrimen.export.number_rules import missing_codes
from discrimen.export.sql.expressions import Sql, call, first_of, number
from discrimen.export.sql.stages import Stages
from discrimen.table.fields import ONE_OR_BLANK
from discrimen.table.missing_values import MISSING_NUMBERS
from discrimen.table.schema import Schema

LARGEST = 1e308

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MIDNIGHTS = ("00:00:00", "00:00:00.000", "00:00:00.000000")


class NumberReader:
    """Of a column of numbers or dates.

    Its `value` is a double, which may be NULL, NaN, infinite or a code for a missing value.
    """

    def __init__(self, name: str, features: Schema, stages: Stages) -> None:
        engine = stages.engine
        column = stages.column(name)
        kind = features.kind_of(name)
        value = engine.seconds(column, kind) if name in features.dates else engine.number(column)

        declared = features.declared_missing.spellings if features.declared_missing else ()
        words = sorted({*MISSING_NUMBERS, *map(str.lower, declared)})
        text = call("COALESCE", call("TRIM", engine.text(column)), "")
        is_blank = engine.lower(text, "").isin(*words)
        self._codes = [number(code) for code in missing_codes(features, name)]
        if kind == ONE_OR_BLANK:
            is_unticked = is_blank.or_(value.isin(*self._codes)) if self._codes else is_blank
            value = first_of([(is_unticked, number(0))], value)
            self._codes = []

        self.value = stages.compute("value", value)
        self._blank = stages.compute("blank", first_of([(is_blank, exp.convert(1))], exp.convert(0)))

    def choose(self, if_usable: Sql, if_missing: Sql | None = None, bound: float = LARGEST) -> Sql:
        """One of two results, or NULL if the cell is neither missing nor a number within the bound."""
        choices: list[tuple[Sql, Sql]] = []
        if self._codes:
            choices.append((self.value.isin(*self._codes), if_missing or exp.null()))
        choices.append((exp.Abs(this=self.value.copy()) <= number(bound), if_usable))
        if if_missing is not None:
            choices.append((self._blank.eq(1), if_missing))
        return first_of(choices)

    def usable_value(self, bound: float) -> Sql:
        """The value, or NULL if it is missing, is no number, or is past the bound."""
        return self.choose(self.value, bound=bound)


class LevelReader:
    """Of a categorical column, as `LevelSpellings` describes."""

    def __init__(self, column: int, features: Schema, stages: Stages) -> None:
        self._engine = stages.engine
        spellings = LevelSpellings.of(features, column)
        self._exact = spellings.exact
        self._other = spellings.other
        self._words = {key: code for key, code in spellings.loose.items() if not is_decimal(key)}
        self._decimals = {key: code for key, code in spellings.loose.items() if is_decimal(key)}
        text = self._engine.text(stages.column(features.categorical[column]))

        # Typed cells whose text is not what Python makes of them: midnight, and booleans held as numbers.
        for day in [key for key in self._words if _DAY.fullmatch(key)]:
            for midnight in _MIDNIGHTS:
                self._words.setdefault(f"{day} {midnight}", self._words[day])
        if not self._engine.has_booleans and {"false", "true"} & self._words.keys():
            text = self._engine.with_bits_as_digits(text)
            for digit, word in (("0", "false"), ("1", "true")):
                self._decimals.setdefault(digit, self._words.get(word, self._other))

        text = self._engine.trimmed(text)
        if any(" " in spelling for spelling in [*self._exact, *self._words]):
            text = self._engine.with_plain_spaces(text)
        self._text = stages.compute("text", call("COALESCE", text, ""))

    def look_up(self, entries: Mapping[int, int]) -> Sql:
        """The entry for the cell's code, which may be ``MISSING`` or that of an unseen level."""
        letters_in_words = "".join(sorted(set("".join(self._words))))
        lowered = self._engine.lower(self._text, letters_in_words)
        choices: list[tuple[Sql, Sql]] = []
        for entry, texts in _texts_by_entry(self._exact, entries):
            choices.append((self._text.isin(*texts), entry))
        for entry, keys in _texts_by_entry(self._words, entries):
            choices.append((self._engine.is_among(lowered, keys), entry))
        for entry, keys in _texts_by_entry(self._decimals, entries):
            choices.append((self._without_trailing_zeros().isin(*keys), entry))
        return first_of(choices, exp.convert(entries[self._other]))

    def _without_trailing_zeros(self) -> Sql:
        """3 for 3.00. What it makes of text that is no number equals no number."""
        has_zeros = self._text.like("%.%0").and_(self._text.like("%.%.%").not_())
        shortened = self._engine.without_trailing(self._engine.without_trailing(self._text, "0"), ".")
        return first_of([(has_zeros, shortened)], self._text)


def _texts_by_entry(codes: Mapping[str, int], entries: Mapping[int, int]) -> list[tuple[Sql, list[str]]]:
    texts = defaultdict(list)
    for text, code in sorted(codes.items()):
        texts[entries[code]].append(text)
    return [(exp.convert(entry), texts[entry]) for entry in sorted(texts)]
