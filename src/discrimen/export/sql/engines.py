"""What each database does in its own way: how a column of any type becomes a number, a date or a text.

The query is written without sight of the table, so each expression must be valid for every type that the
column may have. An engine is listed here only if the tests run it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from sqlglot import exp

from discrimen.errors import InputError, Option, listing
from discrimen.export.level_spellings import NO_BREAK_SPACE, WHITESPACE
from discrimen.export.number_rules import zone_offsets
from discrimen.export.sql.expressions import Sql, as_double, call, cast, first_of, number
from discrimen.table.dates import UTC, is_named_zone, loses_clock_in_utc
from discrimen.table.fields import Kind


class Engine(ABC):
    dialect: ClassVar[str]  # SQLGlot's name for it
    has_booleans: ClassVar[bool] = True  # If not, they are the numbers 1 and 0.

    @abstractmethod
    def number(self, column: Sql) -> Sql:
        """The column as a double. Text that is no number gives NULL or an error, and never 0."""

    def seconds(self, column: Sql, kind: Kind) -> Sql:
        """A date or a time, as the seconds since 1970 began on the clock of a column of this kind."""
        if is_named_zone(kind.zone):
            return self._seconds_in_zone(column, kind.zone)
        shown = self._seconds_shown(column)
        if loses_clock_in_utc(kind):
            return first_of([(self._has_lost_its_offset(column), exp.null())], shown)
        return shown

    @abstractmethod
    def _seconds_shown(self, column: Sql) -> Sql:
        """The time as the engine shows it, without any offset."""

    def _seconds_in_zone(self, column: Sql, zone: str) -> Sql:
        """The time on a zone's clock. One that has no zone of its own is on it already."""
        return self._seconds_shown(column)

    def _has_lost_its_offset(self, column: Sql) -> Sql:
        """Whether it is an instant that no longer tells its local time."""
        return exp.false()

    def text(self, column: Sql) -> Sql:
        """The column as text, which compares letter by letter whatever the column's collation."""
        return cast(column, "TEXT")

    @abstractmethod
    def trimmed(self, text: Sql) -> Sql:
        """Without any kind of white space at either end."""

    def with_plain_spaces(self, text: Sql) -> Sql:
        return call("REPLACE", text, call("CHR", ord(NO_BREAK_SPACE)), " ")

    def with_bits_as_digits(self, text: Sql) -> Sql:
        """The text of a column of single bits, as "0" and "1"."""
        return text

    def without_trailing(self, text: Sql, character: str) -> Sql:
        return call("RTRIM", text, character)

    def lower(self, text: Sql, letters: str) -> Sql:
        """In lower case, for `is_among`. Beyond ASCII, only the capitals of `letters` matter."""
        return call("LOWER", text)

    def is_among(self, lowered: Sql, keys: Sequence[str]) -> Sql:
        """Whether the result of `lower` is one of some texts in lower case."""
        return lowered.isin(*keys)

    def exponential(self, power: Sql) -> Sql:
        return call("EXP", power)

    def computed_once(self, select: exp.Select) -> exp.Select:
        """A subquery whose expressions are not pasted into each use, which multiplies work at every stage."""
        return select


class _LikePostgres(Engine):
    """What DuckDB takes from PostgreSQL: its collation "C", and its two types of timestamp."""

    def text(self, column: Sql) -> Sql:
        return exp.Collate(this=cast(column, "TEXT"), expression=exp.to_identifier("C", quoted=True))

    def _seconds_shown(self, column: Sql) -> Sql:
        return self._by_type(column, if_instant=cast(column, "TIMESTAMP"))

    def _seconds_in_zone(self, column: Sql, zone: str) -> Sql:
        return self._by_type(column, if_instant=call("TIMEZONE", zone, cast(column, "TIMESTAMPTZ")))

    def _has_lost_its_offset(self, column: Sql) -> Sql:
        return self._has_type(column, "timestamp with time zone")

    def _by_type(self, column: Sql, if_instant: Sql) -> Sql:
        def epoch(time: Sql) -> Sql:
            return as_double(exp.Extract(this=exp.var("EPOCH"), expression=time.copy()))

        return first_of([(self._has_lost_its_offset(column), epoch(if_instant))], epoch(column))

    @abstractmethod
    def _has_type(self, column: Sql, sql_type: str) -> Sql: ...


class _Postgres(_LikePostgres):
    dialect = "postgres"

    def number(self, column: Sql) -> Sql:
        # There is no cast from a boolean to a double, even in a branch that is never taken.
        text = cast(column, "TEXT")
        by_type = [
            (self._has_type(column, "boolean"), cast(text.eq("true"), "INTEGER")),
            (self._has_type(column, "real"), cast(text, "REAL")),
        ]
        return first_of(by_type, as_double(text))

    def trimmed(self, text: Sql) -> Sql:
        return call("REGEXP_REPLACE", text, _white_ends(r"\u{:04x}"), "", "g")

    def lower(self, text: Sql, letters: str) -> Sql:
        # Under the collation "C", LOWER changes only ASCII.
        small = "".join(letter for letter in letters if _has_capital(letter))
        lowered = call("LOWER", text)
        return call("TRANSLATE", lowered, small.upper(), small) if small else lowered

    def computed_once(self, select: exp.Select) -> exp.Select:
        return select.offset(0, copy=False)

    def _has_type(self, column: Sql, sql_type: str) -> Sql:
        return call("PG_TYPEOF", column).eq(cast(exp.convert(sql_type), "REGTYPE"))


class _DuckDb(_LikePostgres):
    dialect = "duckdb"

    def number(self, column: Sql) -> Sql:
        return exp.TryCast(this=column.copy(), to=exp.DataType.build("double"))

    def trimmed(self, text: Sql) -> Sql:
        return call("REGEXP_REPLACE", text, _white_ends(r"\x{{{:x}}}"), "", "g")

    def _has_type(self, column: Sql, sql_type: str) -> Sql:
        return call("TYPEOF", column).eq(sql_type.upper())


class _Sqlite(Engine):
    dialect = "sqlite"
    has_booleans = False

    def number(self, column: Sql) -> Sql:
        # Any column can hold text, which a cast would take for zero.
        is_number = cast(column, "NUMERIC").eq(column)
        return first_of([(is_number, as_double(column))])

    def _seconds_shown(self, column: Sql) -> Sql:
        before_offset = call("SUBSTR", column, 1, call("LENGTH", column) - len("+01:00"))
        return self._unix_time(first_of([(self._has_offset(column), before_offset)], column))

    def _seconds_in_zone(self, column: Sql, zone: str) -> Sql:
        unix_time = self._unix_time(column)
        if zone == UTC:
            return unix_time
        # It knows no zones, so the query lists the offsets. Times in UTC sort as their text does.
        changes, offsets = zone_offsets(zone)
        starts = np.datetime_as_string(changes.astype("datetime64[s]")).tolist()
        listed = zip(["", *starts], offsets.tolist(), strict=True)
        in_utc = call("STRFTIME", "%Y-%m-%dT%H:%M:%S", column)
        offset = (
            exp.select("column2")
            .from_(exp.values(list(listed)))
            .where(exp.column("column1") <= in_utc)
            .order_by("column1 DESC")
            .limit(1)
        )
        is_instant = self._has_offset(column).or_(self._has_lost_its_offset(column))
        return unix_time + first_of([(is_instant, offset.subquery())], number(0))

    def _has_lost_its_offset(self, column: Sql) -> Sql:
        return column.like("%Z")

    def _has_offset(self, column: Sql) -> Sql:
        return exp.Glob(this=column.copy(), expression=exp.convert("*:*[+-]??:??"))

    def _unix_time(self, text: Sql) -> Sql:
        whole = as_double(call("STRFTIME", "%s", text))
        fraction = call("STRFTIME", "%f", text) - call("STRFTIME", "%S", text)
        return whole + fraction

    def trimmed(self, text: Sql) -> Sql:
        return call("TRIM", text, call("CHAR", *map(ord, WHITESPACE)))

    def with_plain_spaces(self, text: Sql) -> Sql:
        return call("REPLACE", text, call("CHAR", ord(NO_BREAK_SPACE)), " ")

    def is_among(self, lowered: Sql, keys: Sequence[str]) -> Sql:
        # Its LOWER changes only ASCII, so each other letter is matched by a pattern with both its cases.
        matches = []
        plain = []
        for key in keys:
            if any(map(_has_capital, key)):
                pattern = "".join(map(_glob_for_either_case, key))
                matches.append((exp.Glob(this=lowered.copy(), expression=exp.convert(pattern)), exp.true()))
            else:
                plain.append(key)
        return first_of(matches, lowered.isin(*plain))

    def computed_once(self, select: exp.Select) -> exp.Select:
        return select.limit(-1, copy=False).offset(0, copy=False)


class _MySql(Engine):
    """MySQL and MariaDB. The patterns have no backslash, whose meaning depends on the server's mode."""

    dialect = "mysql"
    has_booleans = False

    def number(self, column: Sql) -> Sql:
        # A cast would take "NA" for zero, and "1,200" for one.
        pattern = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
        is_number = call("REGEXP_INSTR", self.text(column), pattern) > 0
        return first_of([(is_number, as_double(column))])

    def _seconds_shown(self, column: Sql) -> Sql:
        microseconds = call("TIMESTAMPDIFF", exp.var("MICROSECOND"), "1970-01-01", column)
        return exp.Div(this=as_double(microseconds), expression=number(1e6), typed=True, safe=True)

    def text(self, column: Sql) -> Sql:
        # The usual collations overlook accents as well as case.
        unicode = cast(column, "CHAR CHARACTER SET utf8mb4")
        return exp.Collate(this=unicode, expression=exp.var("utf8mb4_bin"))

    def trimmed(self, text: Sql) -> Sql:
        return call("REGEXP_REPLACE", text, "^[[:space:]]+|[[:space:]]+$", "")

    def with_plain_spaces(self, text: Sql) -> Sql:
        return call("REPLACE", text, exp.var(f"_utf8mb4 X'{NO_BREAK_SPACE.encode().hex()}'"), " ")

    def with_bits_as_digits(self, text: Sql) -> Sql:
        with_zeros = call("REPLACE", text, exp.var("_utf8mb4 X'00'"), "0")
        return call("REPLACE", with_zeros, exp.var("_utf8mb4 X'01'"), "1")

    def without_trailing(self, text: Sql, character: str) -> Sql:
        return exp.Trim(this=text.copy(), expression=exp.convert(character), position="TRAILING")

    def computed_once(self, select: exp.Select) -> exp.Select:
        return select.limit(2**64 - 1, copy=False)


class _ClickHouse(Engine):
    dialect = "clickhouse"

    def number(self, column: Sql) -> Sql:
        # SQLGlot makes the type nullable, so that text which is no number gives NULL.
        return as_double(column)

    def _seconds_shown(self, column: Sql) -> Sql:
        return call("toFloat64", call("toDateTime64OrNull", self.text(column), 6, UTC))

    def _seconds_in_zone(self, column: Sql, zone: str) -> Sql:
        return self._seconds_shown(call("toDateTime64", column, 6, zone))

    def _has_lost_its_offset(self, column: Sql) -> Sql:
        return call("toTypeName", column).like("%'UTC'%")

    def text(self, column: Sql) -> Sql:
        return call("toString", column)

    def trimmed(self, text: Sql) -> Sql:
        return call("replaceRegexpAll", text, _white_ends(r"\x{{{:x}}}"), "")

    def with_plain_spaces(self, text: Sql) -> Sql:
        return call("replaceAll", text, call("unhex", NO_BREAK_SPACE.encode().hex()), " ")

    def lower(self, text: Sql, letters: str) -> Sql:
        return call("lowerUTF8", text)

    def exponential(self, power: Sql) -> Sql:
        # Its own exp is an approximation.
        return call("pow", number(math.e), power)


_ENGINES = {
    "postgres": _Postgres(),
    "duckdb": _DuckDb(),
    "sqlite": _Sqlite(),
    "mysql": _MySql(),
    "clickhouse": _ClickHouse(),
}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql"}


def find_engine(dialect: str) -> Engine:
    name = str(dialect).lower()
    name = _OTHER_NAMES.get(name, name)
    if name not in _ENGINES:
        raise InputError(
            f"There is no SQL dialect {dialect!r}: one is offered only if it is tested on its engine. Give ",
            Option("dialect"),
            f" one of {listing(_ENGINES)}, or export the model as ONNX.",
        )
    return _ENGINES[name]


def _white_ends(escape: str) -> str:
    """A regular expression for white space at either end. `escape` is the format of one code point."""
    codes = {ord(character) for character in WHITESPACE}
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    ranges = ""
    for first, last in zip(firsts, lasts, strict=True):
        ranges += escape.format(first)
        if last > first:
            ranges += "-" + escape.format(last)
    return f"^[{ranges}]+|[{ranges}]+$"


def _has_capital(letter: str) -> bool:
    """Whether it is the lower case of a letter beyond ASCII."""
    capital = letter.upper()
    return not letter.isascii() and capital != letter and capital.lower() == letter


def _glob_for_either_case(letter: str) -> str:
    if _has_capital(letter):
        return f"[{letter}{letter.upper()}]"
    return f"[{letter}]" if letter in "*?[" else letter
