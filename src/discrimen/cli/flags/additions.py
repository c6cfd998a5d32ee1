"""`--add`: further columns about each row, which only a model can give."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.cli.display.results import by_class
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.errors import InputError, listing


class _Addition(NamedTuple):
    values: Callable[[Classifier, Cells], Floats]
    prefixes: tuple[str, ...]  # each comes before every class; without any, the columns are canonical axes


class Additions:
    """Making one tries it on no rows, so a model that cannot give a column is refused before any work."""

    def __init__(self, lists: Sequence[str] | None, level: float | None, classifier: Classifier) -> None:
        offered = _offered(0.9 if level is None else level)
        asked = dict.fromkeys(word.strip().lower() for text in lists or () for word in text.split(","))
        if unknown := [word for word in asked if word not in offered]:
            raise InputError(f"--add does not know {listing(unknown)}. Choose among {','.join(offered)}.")
        if level is not None and "interval" not in asked:
            raise InputError("--level is that of the probabilities' intervals. Pass --add interval too.")
        self._chosen = [offered[word] for word in asked]
        self.names: list[str] = []
        for values, prefixes in self._chosen:
            width = values(classifier, _no_rows(classifier)).shape[1]
            names = [name for prefix in prefixes for name in by_class(prefix, classifier.classes)]
            self.names += names or [f"LD{axis + 1}" for axis in range(width)]

    def columns(self, classifier: Classifier, cells: Cells) -> list[Floats]:
        return [column for values, _ in self._chosen for column in values(classifier, cells).T]


def _offered(level: float) -> dict[str, _Addition]:
    return {
        "canonical": _Addition(Classifier.canonical_scores, ()),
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
