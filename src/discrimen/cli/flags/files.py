"""The arguments and flags that name files."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

_TABLES = "CSV, TSV, Parquet or xlsx files, read as one table; - is standard input."
PRIORS = "LABEL=P,..."
COLUMNS = "COL,..."

TrainingFiles = Annotated[list[str], Argument(metavar="TRAIN", help=_TABLES)]
DataFiles = Annotated[list[str], Argument(metavar="DATA", help=_TABLES)]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model file that fit wrote.")]
LossFile = Annotated[
    str | None,
    Option("--loss", metavar="FILE", help="A table of what each action costs under each true class."),
]
JsonFile = Annotated[
    str | None, Option("--json", metavar="FILE", help="Also write the figures to this file, as JSON.")
]


class Holds(StrEnum):
    SCORES = "scores"
    PROBABILITIES = "probabilities"
