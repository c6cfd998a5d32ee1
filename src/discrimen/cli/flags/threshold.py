"""The flags that name the class that matters, and that ask for a threshold on its probability."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.errors import InputError

if TYPE_CHECKING:
    from discrimen.analysis.evaluation.evaluation import Evaluation
    from discrimen.analysis.evaluation.operating_point import OperatingPoint

# Nearer to even, the rarer class could change from one file to the next, and with it what a threshold flags.
_CLEARLY_RARER = 0.4

Positive = Annotated[
    str | None,
    Option("--positive", metavar="CLASS", help="The class that matters; by default the rarer of two."),
]


def _at_least(rate: str) -> object:
    return Option(metavar="P", help=f"Find the threshold at which the {rate} is at least this.")


@dataclass(frozen=True)
class Threshold:
    """Which threshold on the positive class's probability to find."""

    sensitivity: Annotated[float | None, _at_least("sensitivity")] = None
    specificity: Annotated[float | None, _at_least("specificity")] = None
    ppv: Annotated[float | None, _at_least("positive predictive value")] = None
    write_loss: Annotated[
        str | None, Option(metavar="FILE", help="Write the loss table that acts at that threshold.")
    ] = None

    @property
    def _n_rates(self) -> int:
        return sum(rate is not None for rate in (self.sensitivity, self.specificity, self.ppv))

    def check(self) -> None:
        """Before any rows are read."""
        if self._n_rates > 1 or (self.write_loss and not self._n_rates):
            raise InputError(
                "A threshold needs one rate. Give one of --sensitivity, --specificity and --ppv."
            )

    def find(self, evaluation: "Evaluation", positive: str | None) -> "OperatingPoint | None":
        from discrimen.analysis.evaluation.evaluation import figures_of

        if not self._n_rates:
            return None
        k = figures_of(evaluation).positive
        is_clear = k is not None and (
            evaluation.rare_calibration is not None or evaluation.class_shares[k] < _CLEARLY_RARER
        )
        if k is None or (positive is None and not is_clear):
            raise InputError(
                "A threshold flags one class, and none is clearly the rare one. Give --positive."
            )
        return evaluation.operating_point(evaluation.classes[k], self.sensitivity, self.specificity, self.ppv)

    def write(self, point: "OperatingPoint | None") -> None:
        from discrimen.scoring.loss_file import write_loss

        if point is not None and self.write_loss:
            write_loss(self.write_loss, point.loss)
