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
    positive: Annotated[
        str | None,
        Option(
            metavar="CLASS", help="The class that a threshold flags, and that an --against column is about."
        ),
    ] = None
    write_loss: Annotated[
        str | None, Option(metavar="FILE", help="Write the loss table that acts at that threshold.")
    ] = None

    @property
    def _n_rates(self) -> int:
        return sum(rate is not None for rate in (self.sensitivity, self.specificity, self.ppv))

    def check(self) -> None:
        """Before any rows are read."""
        if (self._n_rates or self.write_loss) and (self._n_rates != 1 or self.positive is None):
            raise InputError(
                "A threshold needs a class and a rate. Give --positive with one of --sensitivity, "
                "--specificity and --ppv."
            )

    def find(self, evaluation: "Evaluation") -> "OperatingPoint | None":
        if not self._n_rates:
            return None
        return evaluation.operating_point(self.positive, self.sensitivity, self.specificity, self.ppv)

    def write(self, point: "OperatingPoint | None") -> None:
        from discrimen.io.tables.losses import write_loss

        if point and self.write_loss:
            write_loss(self.write_loss, point.loss)
