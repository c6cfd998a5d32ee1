"""The flags that choose a model."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.flags.file_flags import PRIORS

if TYPE_CHECKING:
    from discrimen.specification import Specification


class ModelKind(StrEnum):
    AUTO = "auto"
    SCORECARD = "scorecard"
    LDA = "lda"
    QDA = "qda"


@dataclass(frozen=True)
class Method:
    """Which model to fit. A flag at its default was not given."""

    model: Annotated[
        ModelKind, Option(help="auto and scorecard need no tuning, and take missing values and categories.")
    ] = ModelKind.AUTO
    priors: Annotated[
        str | None,
        Option(metavar=f"{PRIORS}|equal", help="Each class's prior. By default, its share of the rows."),
    ] = None
    flexible: Annotated[
        bool | None,
        Option(
            "--flexible/--no-flexible",
            help="auto: also try boundaries that no Gaussian classes give. It does by default.",
            show_default=False,
        ),
    ] = None
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COL=CLASS,...", help="scorecard: as COL rises, CLASS never gets less probable."),
    ] = None
    special: Annotated[
        list[str] | None,
        Option(metavar="COL=CODE,...", help="scorecard: give this code in COL a bin of its own."),
    ] = None
    max_features: Annotated[int | None, Option(metavar="N", help="scorecard: use at most N columns.")] = None
    not_identifiers: Annotated[
        list[str] | None,
        Option(
            metavar="COL,...", help="auto, scorecard: use these columns, though they look like identifiers."
        ),
    ] = None
    shrinkage: Annotated[
        str | None,
        Option(metavar="X|auto", help="lda, qda: shrink covariances towards a sphere, from 0 to 1."),
    ] = None
    reg_param: Annotated[
        float | None, Option(metavar="X", help="qda: blend covariances with the identity, from 0 to 1.")
    ] = None
    pooling: Annotated[
        float | None, Option(metavar="X", help="qda: blend covariances with the pooled one, from 0 to 1.")
    ] = None
    diagonal: Annotated[bool, Option("--diagonal", help="lda, qda: ignore correlations.")] = False
    rank: Annotated[int | None, Option(metavar="N", help="lda: use only the first N canonical axes.")] = None
    select: Annotated[
        str | None,
        Option(metavar="stepwise|sparse", help="lda: choose features, by Wilks' lambda or for wide data."),
    ] = None
    predictive: Annotated[
        bool, Option("--predictive", help="lda, qda: allow for uncertain parameters (Student-t).")
    ] = False
    robust: Annotated[
        bool, Option("--robust", help="lda, qda: set wild rows aside, by the minimum covariance determinant.")
    ] = False
    ddof: Annotated[
        int | None, Option(metavar="0|1", help="lda, qda: 0 divides as scikit-learn does, 1 as R does.")
    ] = None

    def specification(self) -> "Specification":
        """Checks the flags, so that a mistake shows before any rows are read."""
        from discrimen.cli.flags.lists import parse_monotone, parse_priors, parse_special, split_names
        from discrimen.specification import specify

        given = {name: value for name, value in asdict(self).items() if value is not getattr(Method, name)}
        if self.priors is not None:
            given["priors"] = parse_priors(self.priors)
        if self.monotone is not None:
            given["monotone"] = parse_monotone(self.monotone)
        if self.special is not None:
            given["special"] = parse_special(self.special)
        if self.not_identifiers is not None:
            given["not_identifiers"] = split_names(self.not_identifiers)
        if "shrinkage" in given:
            with suppress(ValueError):  # A word such as "auto" stays text, and is checked with the options.
                given["shrinkage"] = float(given["shrinkage"])
        return specify(given.pop("model", ModelKind.AUTO).value, **given)
