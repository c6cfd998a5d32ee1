"""The two roles that a part of a classifier can play. Parts are frozen dataclasses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import log_softmax, softmax
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.scoring import Output
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells


class Transform(ABC):
    """Maps cells to cells."""

    @abstractmethod
    def __call__(self, cells: Cells) -> Cells: ...


class Scorer(ABC):
    """Maps cells to one log likelihood per class, by itself or by combining other scorers."""

    is_flexible: ClassVar[bool] = False  # as the parts are that `flexible=False` leaves out

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the caches behind."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @abstractmethod
    def log_likelihoods(self, cells: Cells) -> Floats:
        """(n_rows, n_classes) log f_k(x), up to a constant per row.

        Fortran order is the faster, since NumPy works along a short contiguous axis slowly.
        """

    def score(
        self, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
    ) -> Floats:
        """Bayes' rule. Without a true density, the scores are the log posteriors."""
        normalise = softmax if output == "posterior" else log_softmax

        def of_block(block: Cells) -> Floats:
            return normalise(self.log_likelihoods(block) + log_priors).astype(dtype, "C", copy=False)

        return cells.by_blocks(of_block, len(log_priors))

    def parts(self) -> Iterator["Scorer | Transform"]:
        """This part, and all those inside it."""
        yield self
        for value in vars(self).values():
            for part in value if isinstance(value, tuple) else (value,):
                if isinstance(part, Scorer):
                    yield from part.parts()
                elif isinstance(part, Transform):
                    yield part

    @property
    def has_flexible_part(self) -> bool:
        return any(isinstance(part, Scorer) and part.is_flexible for part in self.parts())

    @property
    def densities_alone(self) -> Densities | None:
        """The class densities, if they are all there is to this scorer."""
        return None
