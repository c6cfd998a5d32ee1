"""The commands, gathered into one program."""

from typing import Annotated

import typer

from discrimen import __version__
from discrimen.cli.commands.decide import decide
from discrimen.cli.commands.evaluate import evaluate
from discrimen.cli.commands.export import export
from discrimen.cli.commands.fit import fit
from discrimen.cli.commands.monitor import monitor
from discrimen.cli.commands.predict import predict
from discrimen.cli.commands.report import report
from discrimen.cli.commands.show import show
from discrimen.cli.commands.update import update
from discrimen.cli.display.messages import plain_messages
from discrimen.cli.flags.grouping import with_groups

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Loading Rich would double the time that --help takes.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from discrimen.kernels.library import active

        print(f"discrimen {__version__} with {active().name} kernels")
        raise typer.Exit


@app.callback()
def _discrimen(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Show the version and the kernels in use."),
    ] = False,
) -> None:
    """From a labelled table to class probabilities and least-cost decisions."""


for _command in (fit, update, predict, decide, show, evaluate, monitor, report, export):
    app.command(_command.__name__)(plain_messages()(with_groups(_command)))
