"""How unusual a row's levels are, and what that does to its typicality."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.data.arrays import Floats, Indices

# A level is rare if it and all rarer ones hold at most this share of the rows. Counting commoner levels
# would give many rows one and the same typicality.
_RARE = 0.05


@dataclass(frozen=True)
class Rarity:
    """A level's chance is the share of training rows whose own level, without them, is at most as common."""

    counts: tuple[Floats, ...]  # for each categorical column, the training rows at each level

    def combine(self, chances: Floats, codes: Sequence[Indices]) -> Floats:
        """How often an ordinary row does as badly as each row's worst chance, from its numbers or a level.

        `chances` is (n_rows, n_any) and uniform. The code after the last level's stands for an unseen one.
        """
        for of_level, column in zip(self.level_chances, codes, strict=True):
            chances = np.minimum(chances, of_level[column][:, None])
        steps, shares = self.worst_level
        as_rare = shares[np.searchsorted(steps, chances, side="right")]
        return chances + (1 - chances) * as_rare

    @cached_property
    def level_chances(self) -> list[Floats]:
        """Per column: of each level, of an unseen one, and of a missing value."""
        tables = []
        for counts in self.counts:
            ascending = np.sort(counts)
            rows_up_to = np.append(0, ascending.cumsum())
            # Held out, a row of a level with one row more would find its level no commoner than this one.
            as_rare = np.searchsorted(ascending, np.append(counts, 0) + 1 + 1e-9)
            chances = (rows_up_to[as_rare] + 0.5) / (counts.sum() + 1)
            chances[:-1][chances[:-1] > _RARE] = 1
            tables.append(np.append(chances, 1.0))
        return tables

    @cached_property
    def worst_level(self) -> tuple[Floats, Floats]:
        """The step function that gives the share of rows with some level at or under a chance."""
        steps = np.unique(np.concatenate([[1.0], *self.level_chances]))[:-1]
        clear = np.ones(len(steps))
        for counts, chances in zip(self.counts, self.level_chances, strict=True):
            # Held out, the only row of a level has an unseen one.
            held_out = np.where(counts <= 1, chances[-2], chances[:-2])
            at_step = np.bincount(np.searchsorted(steps, held_out), counts, len(steps) + 1)[:-1]
            clear *= 1 - at_step.cumsum() / (counts.sum() + 1)
        return steps, np.append(0, 1 - clear)
