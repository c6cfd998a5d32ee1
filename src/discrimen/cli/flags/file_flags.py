"""The arguments and flags that name files."""

import glob
import os
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

_TABLES = "CSV, TSV, Parquet, Excel, SPSS or Stata files, read as one table; - is standard input."
PRIORS = "LABEL=P,..."
COLUMNS = "COL,..."


def expand_patterns(names: list[str]) -> list[str]:
    """The names, with the matching files in place of a pattern, which Windows' shells do not expand."""
    expanded: list[str] = []
    for name in names:
        matches = [] if os.path.lexists(name) else sorted(glob.glob(name))  # noqa: PTH207
        expanded += matches or [name]  # A name that matches nothing is refused when it is opened.
    return expanded


TrainingFiles = Annotated[list[str], Argument(metavar="TRAIN", help=_TABLES, callback=expand_patterns)]
DataFiles = Annotated[list[str], Argument(metavar="DATA", help=_TABLES, callback=expand_patterns)]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model file that fit wrote.")]
LossFile = Annotated[
    str | None,
    Option("--loss", metavar="FILE", help="A table of what each action costs under each true class."),
]
PageFile = Annotated[
    str | None, Option("--output", "-o", metavar="PAGE.html", help="Also write a page with plots.")
]
JsonFile = Annotated[
    str | None, Option("--json", metavar="FILE", help="Also write the figures to this file, as JSON.")
]


class Holds(StrEnum):
    SCORES = "scores"
    PROBABILITIES = "probabilities"
