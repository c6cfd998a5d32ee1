"""The flags that ask for an operating point."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.errors import InputError

if TYPE_CHECKING:
    from discrimen.analysis.evaluation.evaluation import Evaluation
    from discrimen.analysis.evaluation.operating_point import OperatingPoint


def _at_least(rate: str) -> object:
    return Option(metavar="P", help=f"Find the threshold at which the {rate} is at least this.")


@dataclass(frozen=True)
class Threshold:
    """Which threshold on one class's probability to find."""

    sensitivity: Annotated[float | None, _at_least("sensitivity")] = None
    specificity: Annotated[float | None, _at_least("specificity")] = None
    ppv: Annotated[float | None, _at_least("positive predictive value")] = None
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class that the threshold flags.")] = (
        None
    )
    write_loss: Annotated[
        str | None, Option(metavar="FILE", help="Write the loss table that acts at that threshold.")
    ] = None

    def check(self) -> None:
        """Before any rows are read."""
        n_rates = sum(rate is not None for rate in (self.sensitivity, self.specificity, self.ppv))
        if (n_rates, self.positive is not None) != (1, True) and (
            n_rates or self.positive or self.write_loss
        ):
            raise InputError(
                "A threshold needs a class and a rate. Give --positive with one of --sensitivity, "
                "--specificity and --ppv."
            )

    def find(self, evaluation: "Evaluation") -> "OperatingPoint | None":
        if self.positive is None:
            return None
        return evaluation.operating_point(self.positive, self.sensitivity, self.specificity, self.ppv)

    def write(self, point: "OperatingPoint | None") -> None:
        from discrimen.io.tables.losses import write_loss

        if point and self.write_loss:
            write_loss(self.write_loss, point.loss)
