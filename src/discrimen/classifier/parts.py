"""The two roles that a part of a classifier can play. Parts are frozen dataclasses."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import log_softmax, softmax
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.scoring import Output


class Transform(ABC):
    """Maps cells to cells."""

    @abstractmethod
    def __call__(self, cells: Cells) -> Cells: ...

    @abstractmethod
    def describe(self, features: Features) -> str: ...


class Scorer(ABC):
    """Maps cells to one log likelihood per class, by itself or by combining other scorers."""

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the caches behind."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @abstractmethod
    def log_likelihoods(self, cells: Cells) -> Floats:
        """(n_rows, n_classes) log f_k(x), up to a constant per row.

        Fortran order is the faster, since NumPy works along a short contiguous axis slowly.
        """

    @abstractmethod
    def describe(self, features: Features) -> Iterator[str]:
        """A line on this part, and indented lines on those inside it."""

    def score(
        self, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
    ) -> Floats:
        """Bayes' rule. Without a true density, the scores are the log posteriors."""
        normalise = softmax if output == "posterior" else log_softmax

        def of_block(block: Cells) -> Floats:
            return normalise(self.log_likelihoods(block) + log_priors).astype(dtype, "C", copy=False)

        return cells.by_blocks(of_block, len(log_priors))

    @property
    def holds_rows(self) -> bool:
        """Whether this part, or one inside it, stores training rows."""
        values = (each if isinstance(each, tuple) else (each,) for each in vars(self).values())
        return any(part.holds_rows for parts in values for part in parts if isinstance(part, Scorer))

    @property
    def densities_alone(self) -> Densities | None:
        """The class densities, if they are all there is to this scorer."""
        return None


def indented(lines: Iterable[str], prefix: str = "") -> Iterator[str]:
    for number, line in enumerate(lines):
        yield f"  {prefix * (not number)}{line}"
