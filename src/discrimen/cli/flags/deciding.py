"""The flags that turn probabilities into actions and sets."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.flags.file_flags import COLUMNS, LossFile
from discrimen.cli.flags.reading_flags import Reading
from discrimen.errors import InputError

if TYPE_CHECKING:
    from discrimen.bayes.conformal import SetRule
    from discrimen.bayes.decision import Rejection
    from discrimen.bayes.loss import LossTable
    from discrimen.rows.arrays import Floats
    from discrimen.scoring.batch_scoring import BatchScoring

Capacity = Annotated[
    list[str] | None,
    Option("--capacity", metavar="ACTION=N,...", help="The most rows that an action can take."),
]


def read_places(capacity: list[str] | None, loss: "LossTable | None") -> "Floats | None":
    from discrimen.bayes.capacity import read_capacity
    from discrimen.cli.flags.lists import parse_capacity

    if not capacity:
        return None
    if loss is None:
        raise InputError("--capacity limits the actions of a loss table. Give one with --loss.")
    return read_capacity(parse_capacity(capacity, loss.actions), loss.actions)


Unknown = Annotated[
    list[str] | None,
    Option(metavar=COLUMNS, help="Columns to do without, whose empty cells are then no evidence."),
]


@dataclass(frozen=True)
class Rejecting:
    """What becomes of a row that belongs to none of the classes."""

    reject: Annotated[
        float | None, Option(metavar="P", help="Reject rows whose typicality is under this, such as 0.01.")
    ] = None
    reject_as: Annotated[
        str | None, Option(metavar="ACTION", help="The action for rejected rows; none by default.")
    ] = None

    def rejection(self) -> "Rejection | None":
        from discrimen.bayes.decision import REJECT_AS, read_rejection

        return read_rejection(self.reject, REJECT_AS if self.reject_as is None else self.reject_as)


@dataclass(frozen=True)
class Deciding:
    """What to conclude from each row's probabilities."""

    loss: LossFile = None
    capacity: Capacity = None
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

    @property
    def set_names(self) -> list[str]:
        """Of the column that --sets adds."""
        return [] if self.sets is None else ["set"]

    def set_rule(self, scoring: "BatchScoring", reading: Reading) -> "SetRule | None":
        from discrimen.bayes.conformal import COVERAGE, SetMethod, SetRule

        if self.sets is None or self.target is None:
            return None
        with reading.open([self.sets]) as table:
            held_out = scoring.held_out(table, self.target)
        coverage = COVERAGE if self.coverage is None else self.coverage
        method: SetMethod = "adaptive" if self.adaptive else "smallest"
        return SetRule.fit(*held_out, scoring.classes, coverage, self.per_class, method)

    def check(self, calibrate: str | None = None) -> None:
        """Refuse a flag that would do nothing, before any rows are read."""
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
