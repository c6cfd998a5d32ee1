"""The landmark model's coordinates, and how much each should weigh."""

from collections.abc import Sequence

import numpy as np

from discrimen.classifier.kernel_ridge import Coordinates, Metric
from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import MISSING

_KNOTS = 41
_PROBES = 128


def fit_coordinates(numbers: Floats, categorical: Sequence[int], informative: Indices) -> Coordinates:
    """A number's coordinate is the mean of its softly limited standard score and its rank's normal score."""
    columns, lines = [], []
    shares = 1 / (1 + np.exp(-np.linspace(-6, 6, _KNOTS) * np.abs(np.linspace(-1, 1, _KNOTS)) ** 0.3))
    for j, column in enumerate(numbers.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) < 2:
            continue
        ranks, scaled = (np.cumsum(counts) - counts / 2) / counts.sum(), (values - values[0]) / np.ptp(values)
        scaled -= counts @ scaled / counts.sum()
        scores = scaled / np.sqrt(counts @ scaled**2 / counts.sum())
        heights = (scores / np.sqrt(1 + (scores / 4) ** 2) + 0.57 * np.log(ranks / (1 - ranks))) / 2
        if len(values) <= _KNOTS:
            knots = np.pad(values, (0, _KNOTS - len(values)), "edge")
        else:
            knots = np.r_[values[0], np.interp(shares[1:-1], ranks, values), values[-1]]
        columns.append(j)
        lines.append((knots, np.interp(knots, values, heights)))
    knots, heights = np.reshape(lines, (-1, 2, _KNOTS)).swapaxes(0, 1).copy()
    return Coordinates(
        np.array(columns, np.intp), knots, heights, np.array(categorical, np.intp), informative
    )


def filled(coordinates: Floats, n_ordered: int) -> Floats:
    """A landmark needs every coordinate: the mean on an ordered axis, and a code of its own on another."""
    lacking = np.isnan(coordinates)
    fill = np.nansum(coordinates, axis=0) / np.maximum((~lacking).sum(axis=0), 1)
    fill[n_ordered:] = MISSING
    return np.where(lacking, fill, coordinates)


def usual_differences(rows: Floats, n_ordered: int) -> Floats:
    """(n_axes,) the mean difference between two complete rows, whatever their order."""
    ordered, n_rows = np.sort(rows, axis=0), len(rows)
    sizes = (4 * np.arange(n_rows) - 2 * n_rows + 2) @ ordered / n_rows**2
    for j in range(n_ordered, rows.shape[1]):
        sizes[j] = 1 - ((np.unique(ordered[:, j], return_counts=True)[1] / n_rows) ** 2).sum()
    return np.maximum(sizes, 1e-9)


def sensitivities(metric: Metric, points: Floats, coefficients: Floats, rows: Floats) -> Floats:
    """(n_axes,) how much the scores move when each coordinate in turn is taken from another row."""
    rows = rows[:_PROBES]
    others, similar = np.roll(rows, 1, axis=0), metric.similarities(rows, points)
    moves = np.empty(rows.shape[1])
    for j in range(len(moves)):
        along = metric._replace(n_ordered=int(j < metric.n_ordered))
        before, after = (along.differences(x[:, j, None, None], points[:, j])[:, 0] for x in (rows, others))
        change = np.expm1(np.minimum(metric.weights[j] * (before - after), 300)) * similar
        moves[j] = np.linalg.norm(change @ coefficients)
    return moves
