"""The flags that say how to read a table."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from discrimen.table.files import Table
    from discrimen.table.schema import Schema

Encoding = Annotated[
    str | None, Option("--encoding", metavar="CODEC", help="The text encoding, such as cp1252, if not UTF-8.")
]

Decimal = Annotated[str | None, Option("--decimal", metavar="SIGN", help="The decimal mark: '.' or ','.")]


@dataclass(frozen=True)
class Reading:
    """How to read a table."""

    encoding: Encoding = None
    delimiter: Annotated[
        str | None, Option(metavar="SIGN", help="The sign between cells, or 'tab' or 'spaces'.")
    ] = None
    decimal: Decimal = None
    header_line: Annotated[
        int | None, Option(metavar="N", help="The line that holds the column names, from 1; 0 for none.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT",
            help="A further spelling of a missing value. May be repeated. A model remembers it.",
        ),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")] = None
    transpose: Annotated[bool, Option("--transpose", help="Each case is a column of the file.")] = False
    below_limit: Annotated[
        str | None,
        Option(
            metavar="half", help="Read results such as <0.01 and ND as half the limit. A model remembers it."
        ),
    ] = None
    date_order: Annotated[
        str | None,
        Option(metavar="day-first|month-first", help="How to read 01/02/2021. A model remembers it."),
    ] = None

    def with_missing_of(self, features: "Schema") -> "Reading":
        """For the rows of a model: with its missing values, and from the sheet that has its columns."""
        remembered = features.declared_missing.spellings if features.declared_missing else ()
        reading = replace(self, missing=list(dict.fromkeys([*remembered, *(self.missing or ())])))
        used = [field.name for field in features.fields if field.is_used]
        return reading.needing(used if features.has_names else [])

    def needing(self, columns: Sequence[str]) -> "Reading":
        """Of a workbook, read the sheet that has these columns."""
        options: dict[str, Any] = vars(self) | {"needed_columns": tuple(columns)}
        return _ReadingOfColumns(**options)

    def open(self, paths: Sequence[str]) -> AbstractContextManager["Table"]:
        from discrimen.cli.display.progress import progress
        from discrimen.table.files import open_table
        from discrimen.table.read_options import ReadOptions

        options: dict[str, Any] = vars(self) | {"missing": tuple(self.missing or ())}
        return open_table(paths, ReadOptions(**options), progress)


@dataclass(frozen=True)
class _ReadingOfColumns(Reading):
    """Apart from `Reading`, of which every field is a flag."""

    needed_columns: tuple[str, ...] = ()
