"""The flags that say how to read a table."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from typer import Option

if TYPE_CHECKING:
    from discrimen.data.features import Features
    from discrimen.io.tables import Table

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

    def with_missing_of(self, features: "Features") -> Self:
        remembered = features.declared_missing.spellings if features.declared_missing else ()
        return replace(self, missing=list(dict.fromkeys([*remembered, *(self.missing or ())])))

    def open(self, paths: Sequence[str]) -> AbstractContextManager["Table"]:
        from discrimen.cli.display.progress import progress
        from discrimen.io.tables import ReadOptions, open_table

        options: dict[str, Any] = vars(self) | {"missing": tuple(self.missing or ())}
        return open_table(paths, ReadOptions(**options), progress)
