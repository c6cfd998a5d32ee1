"""`discrimen export`."""

from typing import Annotated, Literal

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.files import LossFile, ModelFile
from discrimen.cli.flags.reading import Decimal, Encoding, Reading


def export(
    model: ModelFile,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")],
    loss: LossFile = None,
    inputs: Annotated[
        Literal["matrix", "columns"] | None,
        Option(
            help="One input X of complete rows, or one input for each column, which may have gaps. "
            "The default is columns if the model has categories."
        ),
    ] = None,
    float32: Annotated[bool, Option("--float32", help="Take numbers as float32, not float64.")] = False,
    typicality: Annotated[bool, Option("--typicality", help="Add the output typicality.")] = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Write a model as ONNX, with actions if given a loss table."""
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.atomic import check_output
    from discrimen.model import load

    check_output(output, filter(None, [model, loss]))
    fitted, reading = load(model), Reading(encoding, decimal=decimal)
    table = None if loss is None else read_loss(loss, reading, fitted.classes_)
    fitted.export_onnx(output, table, inputs, float32=float32, typicality=typicality)
    say(f"Wrote {output}.")
