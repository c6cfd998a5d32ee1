"""The flags that turn probabilities into actions and sets."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from discrimen.cli.flags.files import LossFile
from discrimen.errors import InputError


@dataclass(frozen=True)
class Deciding:
    """What to conclude from each row's probabilities."""

    loss: LossFile = None
    capacity: Annotated[
        list[str] | None, Option(metavar="ACTION=N,...", help="The most rows that an action can take.")
    ] = None
    sets: Annotated[
        str | None, Option(metavar="FILE", help="Add prediction sets, learnt from these held-out rows.")
    ] = None
    target: Annotated[
        str | None, Option(metavar="COL", help="The column of true classes in the held-out rows.")
    ] = None
    coverage: Annotated[
        float | None, Option(metavar="P", help="How often a set holds the true class; 0.9 by default.")
    ] = None
    adaptive: Annotated[
        bool, Option("--adaptive", help="Give sets that are never empty and grow on hard rows.")
    ] = False
    per_class: Annotated[bool, Option("--per-class", help="Reach the coverage within every class.")] = False

    def check(self, calibrate: str | None = None) -> None:
        """Refuse a flag that would do nothing, before any rows are read."""
        if self.capacity and self.loss is None:
            raise InputError("--capacity limits the actions of a loss table. Give one with --loss.")
        if self.sets is None and (self.coverage is not None or self.adaptive or self.per_class):
            raise InputError(
                "--coverage, --adaptive and --per-class shape prediction sets. Ask for them with --sets."
            )
        has_held_out = self.sets is not None or calibrate is not None
        if has_held_out and self.target is None:
            raise InputError("Held-out rows need their true classes. Name that column with --target.")
        if self.target is not None and not has_held_out:
            raise InputError(
                "--target names the true classes of held-out rows, and there are none. "
                "To copy a column to the output, pass it to --keep."
            )
