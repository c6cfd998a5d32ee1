"""`discrimen export`."""

from typing import Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.files import LossFile, ModelFile
from discrimen.cli.flags.reading import Decimal, Encoding, Reading


def export(
    model: ModelFile,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")],
    loss: LossFile = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Write a model as ONNX, with actions if given a loss table."""
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.atomic import refuse_overwrite
    from discrimen.model import load

    refuse_overwrite(output, filter(None, [model, loss]))
    fitted, reading = load(model), Reading(encoding, decimal=decimal)
    fitted.export_onnx(output, None if loss is None else read_loss(loss, reading, fitted.classes_))
    say(f"Wrote {output}.")
