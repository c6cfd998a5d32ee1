"""The cheapest way to give each row one action, where an action has only so many places.

An assignment is the cheapest exactly when no *exchange* lowers its cost: a cycle of actions, each of which
passes a row, or an empty place, to the next. Cycles run among the few actions, not among the many rows,
and each is repeated for as many rows as gain by it, so a handful of NumPy passes settle a million rows.
"""

import numpy as np

from discrimen.rows.arrays import EPSILON, Floats, Indices

# Every move is charged this share of its risks, so that rounding alone never looks like a gain.
_ROUNDING = 8 * EPSILON


def assign(risks: Floats, places: Floats, preferred: Indices) -> tuple[Indices, Floats]:
    """Each row's action, and for each action the fall in the total that one more place would bring.

    `risks` is rows × actions, and `places` must add up to the rows at least. Rows start from their
    `preferred` actions, and leave them only for a reason.
    """
    assignment = _Assignment(risks, places, _within_limits(risks, places, preferred))
    while cycle := _best_cycle(assignment.cheapest_moves):
        if not assignment.exchange(cycle):
            break
    # One more place starts the best chain of moves that ends there.
    chains = np.zeros(len(places))
    for _ in places:
        chains = np.minimum(chains, (chains[:, None] + assignment.cheapest_moves).min(axis=0))
    return assignment.actions, np.abs(chains)


def smallest(values: Floats, count: int) -> Indices:
    """The positions of the `count` smallest values, in order of position. Earlier ones win ties."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    bound = np.partition(values, count - 1)[count - 1]
    chosen = values < bound
    chosen[np.flatnonzero(values == bound)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen)


def _within_limits(risks: Floats, places: Floats, preferred: Indices) -> Indices:
    """Each overfull action keeps the rows that would lose most by leaving, and then takes no more."""
    actions = preferred.copy()
    is_open = np.ones(len(places), np.bool_)
    while (overfull := np.flatnonzero(np.bincount(actions, minlength=len(places)) > places)).size:
        full = overfull[0]
        is_open[full] = False
        rows = np.flatnonzero(actions == full)
        actions[rows] = np.where(is_open, risks[rows], np.inf).argmin(axis=1)
        gains = risks[rows, actions[rows]] - risks[rows, full]
        # All its rows have just moved to their next best action. Those that gain most by it move back.
        staying = smallest(-gains, int(places[full]))
        actions[rows[staying]] = full
    return actions


class _Assignment:
    """The action of each row, and the cheapest move of one row from each action to each other."""

    def __init__(self, risks: Floats, places: Floats, actions: Indices) -> None:
        self.actions = actions
        self._places = places
        # Both are (n_actions, n_rows). Moving a row from a to b costs to_leave[a, row] + to_enter[b, row].
        rounding = _ROUNDING * np.abs(risks.T)
        self._to_enter = np.add(risks.T, rounding, order="C")
        self._to_leave = np.add(-risks.T, rounding, order="C")
        self._members = [np.empty(0, np.intp)] * len(places)
        self.cheapest_moves = np.empty((len(places), len(places)))  # from the row's action to the column's
        for action in range(len(places)):
            self._update(action)

    def _update(self, action: int) -> None:
        rows = np.flatnonzero(self.actions == action)
        self._members[action] = rows
        costs = self._to_enter.take(rows, axis=1) + self._to_leave[action, rows]
        empty_place = 0 if len(rows) < self._places[action] else np.inf
        self.cheapest_moves[action] = costs.min(axis=1, initial=empty_place)
        self.cheapest_moves[action, action] = np.inf

    def exchange(self, cycle: list[int]) -> bool:
        """Move as many rows round the cycle as lower the total, and say whether any did."""
        steps = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
        costs = [self._costs(*step) for step in steps]
        most_rounds = min(map(len, costs))
        # The i-th time round the cycle, every step makes its i-th cheapest move.
        cost_of_round = np.sum([np.sort(each)[:most_rounds] for each in costs], axis=0)
        count = int((cost_of_round < 0).sum())
        for (source, target), each in zip(steps, costs, strict=True):
            rows = self._members[source]
            cheapest = smallest(each, count)
            # Positions past the rows are empty places, which need no record.
            moved_rows = rows[cheapest[cheapest < len(rows)]]
            self.actions[moved_rows] = target
        for action in cycle:
            self._update(action)
        return count > 0

    def _costs(self, source: int, target: int) -> Floats:
        """What it costs to move each row of `source`, and then each of its empty places, which is nothing."""
        rows = self._members[source]
        n_empty = int(min(self._places[source], len(self.actions) + 1)) - len(rows)
        return np.append(self._to_enter[target, rows] + self._to_leave[source, rows], np.zeros(n_empty))


def _best_cycle(moves: Floats) -> list[int]:
    """The cycle with the lowest mean cost per move (Karp's method), or none if that is not negative."""
    n = len(moves)
    # walks[length, action] is the cost of the cheapest walk of that length which ends at that action.
    walks = np.zeros((n + 1, n))
    came_from = np.zeros((n + 1, n), np.intp)
    for length in range(1, n + 1):
        longer = walks[length - 1, :, None] + moves
        walks[length] = longer.min(axis=0)
        came_from[length] = longer.argmin(axis=0)
    # Karp: the lowest mean is the least, over actions, of the most over k of (walks[n] − walks[k]) / (n − k).
    with np.errstate(invalid="ignore"):
        means = np.nanmax((walks[n] - walks[:n]) / np.arange(n, 0, -1)[:, None], axis=0)
    action = int(means.argmin())
    if means[action] >= 0:
        return []
    # Follow the cheapest walk backwards until it meets itself.
    walk: list[int] = []
    while action not in walk:
        walk.append(action)
        action = int(came_from[n + 1 - len(walk), action])
    return walk[walk.index(action) :][::-1]
