"""Several sets of densities scored at once, since for a few rows the cost lies in NumPy's calls.

Members that differ only in profile share their distances, and small ones are measured together.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.factors import DenseFactor, Factor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile
from discrimen.kernels.averages import MemberTerms
from discrimen.rows.arrays import Floats, Indices

# Joining repeats a shared factor for each class, which is cheap only up to this many cells.
_JOINED_CELLS = 4096


class _Alike(NamedTuple):
    """Members whose distances are measured together, and whose profiles have one formula."""

    members: Indices
    batch: int  # which of the measured densities has their classes
    classes: Indices  # where, for each member's classes in turn
    profile: Profile  # of those classes


@dataclass(frozen=True)
class Bundle:
    n_members: int
    n_classes: int
    measured: tuple[Densities, ...]
    alike: tuple[_Alike, ...]

    @classmethod
    def of(cls, members: Sequence[Densities]) -> "Bundle":
        n_classes = len(members[0].means)
        # For each batch, one member of each shape. Dictionaries keep them in the order in which they came.
        batches: dict[Hashable, dict[Hashable, Densities]] = {}
        places: dict[tuple[int, Hashable], list[tuple[int, int]]] = {}
        for number, member in enumerate(members):
            shape = _shape(member)
            batch_key = member.kept.tobytes() if _can_join(member) else shape
            shapes = batches.setdefault(batch_key, {})
            shapes.setdefault(shape, member)
            formula = member.profile.degrees_of_freedom is None, member.profile.inverse_temperature is None
            batch = list(batches).index(batch_key)
            places.setdefault((batch, formula), []).append((number, list(shapes).index(shape)))

        alike = []
        for (batch, _), pairs in places.items():
            numbers, positions = np.array(pairs).T
            classes = (positions[:, None] * n_classes + np.arange(n_classes)).ravel()
            profile = _joined_profile([members[number].profile for number in numbers])
            alike.append(_Alike(numbers, batch, classes, profile))
        measured = tuple(_joined(list(shapes.values())) for shapes in batches.values())
        return cls(len(members), n_classes, measured, tuple(alike))

    def distances(self, rows: Floats) -> Floats:
        """(n_rows, n_distances) of complete rows. `terms` turns them into each member's log densities."""
        found = [densities.distances(rows).squared for densities in self.measured]
        return found[0] if len(found) == 1 else np.hstack(found)

    @cached_property
    def terms(self) -> MemberTerms:
        shape = self.n_members, self.n_classes
        terms = MemberTerms(np.empty(shape, np.intp), np.empty(shape), np.empty(shape), np.zeros(shape))
        first_columns = np.cumsum([0] + [len(densities.means) for densities in self.measured])
        for members, batch, classes, profile in self.alike:
            measured = self.measured[batch]
            offsets, slopes, rates = profile.terms(measured.log_determinants[classes], measured.dimension)
            terms.columns[members] = first_columns[batch] + classes.reshape(len(members), -1)
            terms.offsets[members] = offsets.reshape(len(members), -1)
            terms.slopes[members] = slopes.reshape(len(members), -1)
            if rates is not None:
                terms.rates[members] = rates.reshape(len(members), -1)
        return terms

    def log_densities(self, rows: Floats) -> Floats:
        """(n_rows, n_members × n_classes) of any rows, one member after another."""
        result = np.empty((self.n_members, self.n_classes, len(rows)))
        with np.errstate(all="ignore"):
            found = [densities.distances(rows) for densities in self.measured]
            for members, batch, classes, profile in self.alike:
                squared, log_determinants, dimensions = found[batch]
                if log_determinants.shape[-1] > 1:
                    log_determinants = _columns(log_determinants, classes)
                logs = profile.terms(log_determinants, dimensions).at(_columns(squared, classes))
                result[members] = logs.T.reshape(len(members), self.n_classes, len(rows))
        return result.reshape(self.n_members * self.n_classes, len(rows)).T


def _columns(table: Floats, chosen: Indices) -> Floats:
    """In Fortran order, since NumPy works along a short contiguous axis slowly."""
    return table.T.take(chosen, axis=0).T


def _shape(densities: Densities) -> Hashable:
    """All that the distances depend on."""
    return tuple(map(id, densities.factors)), densities.means.tobytes(), densities.kept.tobytes()


def _can_join(densities: Densities) -> bool:
    is_small = densities.means.size * len(densities.kept) <= _JOINED_CELLS
    return is_small and isinstance(densities.factors[0], DenseFactor)


def _joined(batch: Sequence[Densities]) -> Densities:
    """Densities whose classes are those of each in turn. Only their distances mean anything."""
    if len(batch) == 1:
        return batch[0]
    means = np.concatenate([densities.means for densities in batch])
    factors: list[Factor] = []
    for densities in batch:
        if densities.shared:  # Joined densities need a factor for each class.
            factors += [densities.factors[0] for _ in densities.means]
        else:
            factors += densities.factors
    return Densities(means, batch[0].kept, tuple(factors), Profile(np.ones(len(means))))


def _joined_profile(profiles: Sequence[Profile]) -> Profile:
    """The profile whose classes are those of each in turn. They have the same formula."""
    contraction = np.concatenate([profile.contraction for profile in profiles])
    degrees = [each.degrees_of_freedom for each in profiles if each.degrees_of_freedom is not None]
    temperatures = [each.inverse_temperature for each in profiles if each.inverse_temperature is not None]
    return Profile(
        contraction,
        np.concatenate(degrees) if degrees else None,
        np.repeat(np.array(temperatures), len(profiles[0].contraction)) if temperatures else None,
    )
