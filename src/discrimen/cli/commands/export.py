"""`discrimen export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.files import LossFile, ModelFile
from discrimen.cli.flags.reading import Decimal, Encoding, Reading
from discrimen.errors import InputError

_TABLE, _DIALECT = "new_rows", "postgres"


def export(
    model: ModelFile,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The file to write: SQL if .sql, or else ONNX.")
    ],
    loss: LossFile = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help=f"SQL: the table or view to score; {_TABLE} by default.")
    ] = None,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help=f"SQL: {_DIALECT} (the default), duckdb, sqlite or another.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL,...", help="SQL: columns to copy to the result.")
    ] = None,
    inputs: Annotated[
        Literal["matrix", "columns"] | None,
        Option(
            help="ONNX: one input X of complete rows, or one input for each column, which may have missing "
            "values. The default is columns if the model has categories."
        ),
    ] = None,
    float32: Annotated[bool, Option("--float32", help="ONNX: take numbers as float32, not float64.")] = False,
    typicality: Annotated[bool, Option("--typicality", help="ONNX: add the output typicality.")] = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Write a model as ONNX or SQL, with actions if given a loss table."""
    from discrimen.cli.flags.lists import split_names
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.atomic import atomic_write, check_output
    from discrimen.model import load

    suffix = Path(output).suffix.lower()
    is_sql = suffix == ".sql" or (suffix != ".onnx" and dialect is not None)
    if is_sql and (inputs or float32 or typicality):
        raise InputError("--inputs, --float32 and --typicality are for ONNX. Leave them out for SQL.")
    if not is_sql and (table or dialect or keep):
        raise InputError("--table, --dialect and --keep are for SQL. Name an output that ends in .sql.")
    check_output(output, filter(None, [model, loss]))
    fitted, reading = load(model), Reading(encoding, decimal=decimal)
    losses = None if loss is None else read_loss(loss, reading, fitted.classes_)
    if is_sql:
        table, dialect = table or _TABLE, dialect or _DIALECT
        query = fitted.to_sql(table, dialect=dialect, loss=losses, keep=split_names(keep))
        with atomic_write(output) as file:
            file.write(f"{query}\n".encode())
        say(f"Wrote {output}: a SELECT from {table!r}, for {dialect}.")
    else:
        fitted.export_onnx(output, losses, inputs, float32=float32, typicality=typicality)
        say(f"Wrote {output}.")
