"""The chance that a normal class has a member farther out: Hotelling's T², or chi-squared."""

from functools import lru_cache
from typing import Any

import numpy as np

from discrimen.rows.arrays import Floats

# One exact tail takes longer than reading and scoring a row, so many rows get theirs from a table.
_PIECES = 2048
_MARGIN = 10  # how far past a member's usual distance the table goes
_NODES = (1 + np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2  # Chebyshev's, within a piece


def tail(statistic: Floats, dimensions: Any, freedom: Floats | None) -> Floats:
    """`statistic` is rows × classes. `freedom` is that of each covariance, or None if they are known."""
    from scipy.special import betainc, chdtrc

    if freedom is None:
        return chdtrc(dimensions, statistic)
    a, b, ratio = np.broadcast_arrays((freedom - dimensions + 1) / 2, dimensions / 2, statistic / freedom)
    chances = np.asarray(betainc(a, b, 1 / (1 + ratio)))
    near = statistic < 0.01  # Adding 1 to so small a ratio would lose its digits.
    chances[near] = 1 - betainc(b[near], a[near], ratio[near] / (1 + ratio[near]))
    return chances


def largest_tail(statistic: Floats, dimensions: Any, freedom: Floats | None) -> Floats:
    """Each row's largest `tail`, to nine digits. It is exact for an incomplete row, or past the table."""
    dimensions = np.broadcast_to(dimensions, (len(statistic), 1))
    largest = np.empty(len(statistic))
    is_known = np.zeros(len(statistic), np.bool_)
    if len(statistic) >= _PIECES:
        complete = int(dimensions.max())
        logs, floor = _largest_in_tables(statistic, complete, freedom)
        largest = np.exp(np.minimum(logs, 0))
        is_known = (logs > floor) & (dimensions[:, 0] == complete)
    largest[~is_known] = tail(statistic[~is_known], dimensions[~is_known], freedom).max(axis=1)
    return largest


def _largest_in_tables(statistic: Floats, dimensions: int, freedom: Floats | None) -> tuple[Floats, float]:
    """Each row's largest log tail, and the floor under which some class's table has ended."""
    logs = np.full(len(statistic), -np.inf)
    floor = -np.inf
    pieces_per_unit = _PIECES / _last_distance(dimensions)
    for k, column in enumerate(statistic.T):
        cubics = _cubics(dimensions, None if freedom is None else float(freedom[k]))
        place = np.fmin(np.sqrt(column) * pieces_per_unit, _PIECES - 1)
        piece = place.astype(np.intp)
        within = place - piece
        a, b, c, d = cubics.take(piece, axis=0).T
        np.maximum(logs, ((a * within + b) * within + c) * within + d, out=logs)
        floor = max(floor, cubics[-1, -1])
    return logs, floor


def _last_distance(dimensions: int) -> float:
    return float(np.sqrt(dimensions)) + _MARGIN


@lru_cache(maxsize=1024)
def _cubics(dimensions: int, freedom: float | None) -> Floats:
    """(pieces, 4) the log tail as a cubic in each piece of the distance, the highest power first."""
    distances = (np.arange(_PIECES)[:, None] + _NODES) * (_last_distance(dimensions) / _PIECES)
    logs = np.log(tail(distances**2, dimensions, None if freedom is None else np.array(freedom)))
    return logs @ np.linalg.inv(np.vander(_NODES)).T
