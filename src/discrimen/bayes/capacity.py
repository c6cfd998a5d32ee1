"""Limits on how many rows an action can take, and which rows get its places."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from discrimen.bayes.assignment import assign, smallest
from discrimen.errors import InputError, Option, counted, listing
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels

Capacity: TypeAlias = Mapping[Any, float]

_CAPACITY = Option("capacity")


class Allocation(NamedTuple):
    """The rows that have a place. Every other row takes the best of the actions without a limit."""

    limited: Mask  # (n_actions,)
    rows: Indices  # ascending
    actions: Indices  # of those rows
    savings: Floats  # for each limited action, the fall in the total risk from one more place

    def allowed(self, block: slice) -> Mask:
        """The actions that are open to each of some consecutive rows."""
        allowed = np.tile(~self.limited, (block.stop - block.start, 1))
        inside = slice(*np.searchsorted(self.rows, [block.start, block.stop]))
        allowed[self.rows[inside] - block.start] = self.actions[inside, None] == np.arange(len(self.limited))
        return allowed


def read_capacity(capacity: Capacity, actions: Labels) -> Floats:
    """The places of each action, which are infinite where it has no limit."""
    if not hasattr(capacity, "items"):
        raise InputError(_CAPACITY, f" is {capacity!r}. Give {{action: the most rows it can take}}.")
    places = np.full(len(actions), np.nan)
    for action, limit in capacity.items():
        (at,) = find_labels([action], actions)
        if at == MISSING or not np.isnan(places[at]):
            raise InputError(
                _CAPACITY, f" names {action!r}. Name each at most once, from the actions {listing(actions)}."
            )
        is_number = isinstance(limit, numbers.Real) and not isinstance(limit, bool)
        if not is_number or limit < 0 or limit != np.floor(float(limit)):
            raise InputError(
                _CAPACITY, f" gives {action!r} {limit!r} places. Give a whole number, 0 or more."
            )
        places[at] = limit
    return np.where(np.isnan(places), np.inf, places)


def allocate(blocks: Iterable[tuple[Indices, Floats]], places: Floats) -> Allocation:
    """Share out the places for the least total risk, given blocks of each row's best action and risks.

    Memory follows the number of places, not of rows.
    """
    limited = np.isfinite(places)
    n_limited = int(limited.sum())
    n_places = int(places[limited].sum())
    # Actions without a limit act as one, which comes last.
    merged = np.where(limited, np.cumsum(limited) - 1, n_limited)
    merged_places = places if limited.all() else np.append(places[limited], np.inf)

    # Only the rows that may still get a place are kept from block to block.
    rows = np.empty(0, np.intp)
    preferred = np.empty(0, np.intp)
    risks = np.empty((0, len(merged_places)))
    n_rows = 0
    for best, block in blocks:
        if not limited.all():
            block = np.column_stack([block[:, limited], block[:, ~limited].min(axis=1)])
        rows = np.append(rows, n_rows + np.arange(len(block)))
        preferred = np.append(preferred, merged[best])
        risks = np.vstack([risks, block])
        n_rows += len(block)
        if n_rows > merged_places.sum():
            raise InputError(
                _CAPACITY,
                f" limits every action, and there are more rows than its {counted(n_places, 'place')}. "
                "Raise a limit, or leave one action without.",
            )
        kept = _contenders(risks, n_limited, n_places)
        rows = rows[kept]
        preferred = preferred[kept]
        risks = risks[kept]
    chosen, savings = assign(risks, merged_places, preferred)
    placed = chosen < n_limited
    return Allocation(limited, rows[placed], np.flatnonzero(limited)[chosen[placed]], savings[:n_limited])


def _contenders(risks: Floats, n_limited: int, n_places: int) -> Mask:
    """Which rows may get a place: for each limited action, the `n_places` + 1 that gain most by it.

    The gain is over the last action. The one extra row is needed to find what one more place would save.
    """
    contends = np.zeros(len(risks), np.bool_)
    for column in risks.T[:n_limited]:
        contends[smallest(column - risks[:, -1], n_places + 1)] = True
    return contends
