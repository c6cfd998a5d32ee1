"""Arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from discrimen.io.tables import ReadOptions

_TABLES = "CSV, TSV, Parquet or xlsx files, read as one table; - is standard input."
PRIORS = "LABEL=P,..."
_COLUMNS = "COL,..."

TrainingFiles = Annotated[list[str], Argument(metavar="TRAIN", help=_TABLES)]
DataFiles = Annotated[list[str], Argument(metavar="DATA", help=_TABLES)]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model file that fit wrote.")]
Target = Annotated[str, Option("--target", metavar="COL", help="The column of class labels.")]
Ignore = Annotated[list[str] | None, Option("--ignore", metavar=_COLUMNS, help="Leave these columns out.")]
Encoding = Annotated[str, Option("--encoding", metavar="CODEC", help="The text encoding, such as cp1252.")]
Decimal = Annotated[str | None, Option("--decimal", metavar="SIGN", help="The decimal mark: '.' or ','.")]
LossFile = Annotated[
    str | None,
    Option("--loss", metavar="FILE", help="A table of what each action costs under each true class."),
]
JsonFile = Annotated[
    str | None, Option("--json", metavar="FILE", help="Also write the figures to this file, as JSON.")
]


@dataclass(frozen=True)
class Reading:
    """How to read a table."""

    encoding: Encoding = "utf-8"
    delimiter: Annotated[str | None, Option(metavar="SIGN", help="The sign between cells, or 'tab'.")] = None
    decimal: Decimal = None
    header_line: Annotated[
        int | None, Option(metavar="N", help="The line that holds the column names, from 1.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A further spelling of a gap. May be repeated.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The xlsx sheet to read.")] = None

    @property
    def options(self) -> "ReadOptions":
        from discrimen.io.tables import ReadOptions

        missing = tuple(self.missing or ())
        return ReadOptions(self.encoding, self.delimiter, self.decimal, self.header_line, missing, self.sheet)


@dataclass(frozen=True)
class Writing:
    """Where one row for each input row goes."""

    keep: Annotated[
        list[str] | None, Option(metavar=_COLUMNS, help="Input columns to copy to the output, such as an id.")
    ] = None
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="A CSV, TSV or Parquet file, in place of printing."),
    ] = None
    verbatim: Annotated[
        bool, Option("--verbatim", help="Put no apostrophe before text that a spreadsheet would run.")
    ] = False

    def protect(self, *inputs: str | None) -> None:
        from discrimen.io.atomic import refuse_overwrite

        if self.output is not None and self.output != "-":
            refuse_overwrite(self.output, filter(None, inputs))


@dataclass(frozen=True)
class Columns:
    """Which columns to learn from."""

    target: Target
    features: Annotated[
        list[str] | None, Option(metavar=_COLUMNS, help="Use only these columns. By default all are used.")
    ] = None
    ignore: Ignore = None
    categorical: Annotated[
        list[str] | None, Option(metavar=_COLUMNS, help="Columns whose numbers are codes, not amounts.")
    ] = None
    weight: Annotated[
        str | None, Option(metavar="COL", help="A column that says how many cases each row stands for.")
    ] = None


class Holds(StrEnum):
    SCORES = "scores"
    PROBABILITIES = "probabilities"


class Kind(StrEnum):
    AUTO = "auto"
    LDA = "lda"
    QDA = "qda"


@dataclass(frozen=True)
class Method:
    """Which model to fit. None and False mean that a flag was not given."""

    model: Annotated[Kind, Option(help="auto needs no tuning, and takes gaps and categories.")] = Kind.AUTO
    priors: Annotated[
        str | None, Option(metavar=PRIORS, help="Each class's prior. By default, its share of the rows.")
    ] = None
    shrinkage: Annotated[
        str | None,
        Option(metavar="X|auto", help="lda, qda: shrink covariances towards a sphere, from 0 to 1."),
    ] = None
    reg_param: Annotated[
        float | None, Option(metavar="X", help="qda: blend covariances with the identity, from 0 to 1.")
    ] = None
    pooling: Annotated[
        float | None, Option(metavar="X", help="qda: blend covariances with the pooled one, from 0 to 1.")
    ] = None
    diagonal: Annotated[bool, Option("--diagonal", help="lda, qda: ignore correlations.")] = False
    rank: Annotated[int | None, Option(metavar="N", help="lda: use only the first N canonical axes.")] = None
    predictive: Annotated[
        bool, Option("--predictive", help="lda, qda: allow for uncertain parameters (Student-t).")
    ] = False
    ddof: Annotated[
        int | None, Option(metavar="0|1", help="lda, qda: 0 divides as scikit-learn does, 1 as R does.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a parameter that is one of the dataclasses above as one flag for each of its fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)}
    flags = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        grouped = {
            name: group(*(values.pop(field.name) for field in fields(group)))
            for name, group in groups.items()
        }
        command(**values, **grouped)

    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run
