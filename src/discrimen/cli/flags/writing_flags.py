"""The flags that say where results go."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from discrimen.cli.flags.file_flags import COLUMNS


@dataclass(frozen=True)
class Writing:
    """Where one row for each input row goes."""

    keep: Annotated[
        list[str] | None, Option(metavar=COLUMNS, help="Input columns to copy to the output, such as an id.")
    ] = None
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="A CSV, TSV, Parquet or xlsx file, in place of printing."
        ),
    ] = None
    verbatim: Annotated[
        bool, Option("--verbatim", help="Put no apostrophe before text that a spreadsheet would run.")
    ] = False

    def protect(self, *inputs: str | None) -> None:
        from discrimen.atomic import check_output

        if self.output is not None and self.output != "-":
            check_output(self.output, filter(None, inputs))
