"""Several sets of densities scored at once, since for a few rows the cost lies in NumPy's calls."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells, check_cells
from discrimen.gaussian.covariance.factors import DenseFactor
from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.quadratic import Profile
from discrimen.gaussian.density.scoring import HUGE_SCORE

# Joining repeats a shared factor for each class, which is cheap only up to this many cells.
_JOINED_CELLS = 4096


@dataclass(frozen=True)
class Bundle:
    """Members that differ only in profile share their distances, and small ones are measured together."""

    members: tuple[Densities, ...]
    measured: tuple[Densities, ...]
    places: tuple[tuple[int, slice], ...]  # for each member, which of those has its classes, and where

    @classmethod
    def of(cls, members: Sequence[Densities]) -> "Bundle":
        batches: dict[Hashable, dict[Hashable, Densities]] = {}
        for member in members:
            batches.setdefault(_batch(member), {})[_shape(member)] = member
        places = []
        for member in members:
            batch, n_classes = _batch(member), len(member.means)
            first = list(batches[batch]).index(_shape(member)) * n_classes
            places.append((list(batches).index(batch), slice(first, first + n_classes)))
        measured = (_joined(list(batch.values())) for batch in batches.values())
        return cls(tuple(members), tuple(measured), tuple(places))

    def log_densities(self, cells: Cells) -> Floats | None:
        """(n_members, n_classes, n_rows). None if a row lies so far out that it needs `score_rows`."""
        rows = cells.numbers
        check_cells(rows, range(len(rows)), cells.allow_missing)
        result = np.empty((len(self.members), len(self.members[0].means), len(rows)))
        with np.errstate(all="ignore"):
            found = [densities.distances(rows) for densities in self.measured]
            for logs, member, (batch, classes) in zip(result, self.members, self.places, strict=True):
                # NumPy works along a short contiguous axis slowly.
                squared, log_determinants = (
                    np.asfortranarray(each[..., classes]) for each in found[batch][:2]
                )
                own = Distances(squared, log_determinants, found[batch].dimensions)
                logs.T[:] = member.log_densities(own)
            return result if np.vdot(result, result) < HUGE_SCORE**2 else None


def _shape(densities: Densities) -> Hashable:
    """All that the distances depend on."""
    return tuple(map(id, densities.factors)), densities.means.tobytes(), densities.kept.tobytes()


def _batch(densities: Densities) -> Hashable:
    """The same for densities that can be joined."""
    is_small = densities.means.size * len(densities.kept) <= _JOINED_CELLS
    can_join = is_small and isinstance(densities.factors[0], DenseFactor)
    return densities.kept.tobytes() if can_join else _shape(densities)


def _joined(batch: Sequence[Densities]) -> Densities:
    """Densities whose classes are those of each in turn. Only their distances mean anything."""
    if len(batch) == 1:
        return batch[0]
    means = np.concatenate([densities.means for densities in batch])
    factors = (each.factors[0 if each.shared else k] for each in batch for k in range(len(each.means)))
    return Densities(means, batch[0].kept, tuple(factors), Profile(np.ones(len(means))))
