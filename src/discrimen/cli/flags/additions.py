"""`--add`: further columns about each row, which only a model can give."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.explanation import explain
from discrimen.cli.display.messages import say
from discrimen.cli.display.results import class_headers
from discrimen.errors import InputError, listing
from discrimen.rows.cells import Cells
from discrimen.rows.coded import Coded


class _Addition(NamedTuple):
    values: Callable[[Classifier, Cells], NDArray[Any]]
    prefixes: tuple[str, ...]
    is_by_class: bool = True  # whether each prefix comes before every class, or before a running number


class Additions:
    """Making one tries it on no rows, so a model that cannot give a column is refused before any work."""

    def __init__(
        self,
        lists: Sequence[str] | None,
        level: float | None,
        against: str | None,
        classifier: Classifier,
        has_plain_posteriors: bool,
    ) -> None:
        offered = _offered(0.9 if level is None else level, against)
        asked = dict.fromkeys(word.strip().lower() for text in lists or () for word in text.split(","))
        if unknown := [word for word in asked if word not in offered]:
            raise InputError(f"--add does not know {listing(unknown)}. Choose among {','.join(offered)}.")
        if level is not None and "interval" not in asked:
            raise InputError("--level is that of the probabilities' intervals. Pass --add interval too.")
        if against is not None and "reasons" not in asked:
            raise InputError("--against is the class that reasons argue against. Pass --add reasons too.")
        if not has_plain_posteriors and (
            refused := [word for word in ("reasons", "interval") if word in asked]
        ):
            raise InputError(
                f"--add {refused[0]} is for single rows under one set of priors. Leave it out, or else "
                "--groups and the columns in --priors."
            )
        if "reasons" in asked and not explain(classifier, _no_rows(classifier), None, against).is_exact:
            say("This model's reasons are estimates, and slow. A scorecard's and LDA's are exact.")
        self._chosen = [offered[word] for word in asked]
        self.names: list[str] = []
        for values, prefixes, is_by_class in self._chosen:
            width = values(classifier, _no_rows(classifier)).shape[1]
            suffixes = classifier.classes if is_by_class else np.arange(width) + 1
            self.names += [name for prefix in prefixes for name in class_headers(prefix, suffixes)]

    def columns(self, classifier: Classifier, cells: Cells) -> list[NDArray[Any]]:
        return [column for values, *_ in self._chosen for column in values(classifier, cells).T]


def _offered(level: float, against: str | None) -> dict[str, _Addition]:
    return {
        "reasons": _Addition(
            lambda of, cells: explain(of, cells, None, against).reasons(), ("reason_",), False
        ),
        "canonical": _Addition(Classifier.canonical_scores, ("LD",), False),
        "distances": _Addition(Classifier.squared_distances, ("squared_distance_",)),
        "typicalities": _Addition(lambda of, cells: of.typicality(cells, per_class=True), ("typicality_",)),
        "interval": _Addition(
            lambda of, cells: np.hstack(of.posterior_interval(cells, level)), ("low_", "high_")
        ),
    }


def _no_rows(classifier: Classifier) -> Cells:
    empty = Coded(np.empty(0, str), np.empty(0, np.intp))
    return Cells(
        np.empty((0, classifier.features.n_numeric)), (empty,) * len(classifier.features.categorical)
    )
