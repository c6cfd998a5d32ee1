"""`discrimen export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.deciding import Rejecting, Unknown
from discrimen.cli.flags.file_flags import LossFile, ModelFile
from discrimen.cli.flags.reading_flags import Decimal, Encoding, Reading
from discrimen.errors import InputError

_TABLE = "new_rows"
_DIALECT = "postgres"


def export(
    *,
    model: ModelFile,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The file to write: SQL if .sql, or else ONNX.")
    ],
    loss: LossFile = None,
    unknown: Unknown = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help=f"SQL: the table or view to score; {_TABLE} by default.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help=f"SQL: {_DIALECT} (the default), duckdb, sqlite, mysql or clickhouse."),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL,...", help="SQL: columns to copy to the result.")
    ] = None,
    inputs: Annotated[
        Literal["matrix", "columns"] | None,
        Option(help="ONNX: one input X, or one for each column. The default is X where it can hold them."),
    ] = None,
    float32: Annotated[
        bool, Option("--float32", help="ONNX: take numbers, but not dates, as float32.")
    ] = False,
    typicality: Annotated[bool, Option("--typicality", help="ONNX: add the output typicality.")] = False,
    rejecting: Rejecting,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Write a model as ONNX or SQL, with actions if given a loss table."""
    from discrimen.atomic import atomic_write, check_output
    from discrimen.cli.flags.lists import declare_unknown, split_names
    from discrimen.cli.flags.loss_flag import read_loss
    from discrimen.model_file import read_classifier

    suffix = Path(output).suffix.lower()
    is_sql = suffix == ".sql" or (suffix != ".onnx" and dialect is not None)
    rejection = rejecting.rejection()
    if is_sql and (inputs or float32 or typicality or rejection):
        raise InputError(
            "--inputs, --float32, --typicality and --reject are for ONNX. "
            "Leave them out, or name an output that ends in .onnx."
        )
    if not is_sql and (table or dialect or keep):
        raise InputError("--table, --dialect and --keep are for SQL. Name an output that ends in .sql.")
    check_output(output, filter(None, [model, loss]))

    classifier = declare_unknown(read_classifier(model), unknown)
    losses = None if loss is None else read_loss(loss, Reading(encoding, decimal=decimal), classifier.classes)
    if is_sql:
        from discrimen.export.sql.query import select_statement

        table = table or _TABLE
        dialect = dialect or _DIALECT
        query = select_statement(classifier, table, dialect, losses, split_names(keep))
        with atomic_write(output) as file:
            file.write(f"{query}\n".encode())
        say(f"Wrote {output}: a SELECT from {table!r}, for {dialect}.")
    else:
        from discrimen.export.onnx import write_onnx

        write_onnx(
            classifier, output, losses, inputs, float32=float32, typicality=typicality, rejection=rejection
        )
        say(f"Wrote {output}.")
