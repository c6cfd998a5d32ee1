"""The space in which the kernel compares rows, and the landmarks in it, none of which is anyone's row.

A landmark is the mean of five cases that lie close together, or is made from such a mean. No row is in two
means, or the rows could be solved for. The classes play no part: a row would draw a landmark of its own
class towards itself, and then seem better predicted than a new row will be.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.learners.value_runs import SortedValues, from_0_to_1
from discrimen.auto.screening.screened import Screened
from discrimen.classifier.kernel_ridge import Coordinates, Metric
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.coded import MISSING

# Knots lie at these shares of the rows, which crowd into the tails, where the coordinate bends most.
_KNOT_SHARES = np.sin(np.linspace(0, np.pi / 2, 42)[1:-1]) ** 2
_LOGISTIC_DEVIATION = np.pi / np.sqrt(3)
_SEEDS_AT_ONCE = 64


def fit_coordinates(table: Screened) -> Coordinates:
    """A coordinate for each number that varies, each category and each informative missing value."""
    cases = table.cases.take(table.cases.evenly(settings.JUDGED_ROWS))
    n_knots = len(_KNOT_SHARES) + 1
    columns = []
    knots = []
    heights = []
    for j, values in enumerate(cases.rows.numbers.T):
        column = SortedValues.of(values, cases)
        starts = column.with_enough_cases(column.at_quantiles(_KNOT_SHARES))
        if not starts.size:
            continue
        own_knots = column.sign * column.run_means(column.values, starts)
        own_heights = column.run_means(_heights(column), starts)
        # In ascending order, and with the last repeated to fill the line.
        order = np.argsort(own_knots, kind="stable").take(np.arange(n_knots), mode="clip")
        columns.append(j)
        knots.append(own_knots[order])
        heights.append(own_heights[order])
    return Coordinates(
        np.array(columns, np.intp),
        np.reshape(knots, (-1, n_knots)),
        np.reshape(heights, (-1, n_knots)),
        np.array(table.categories, np.intp),
        table.informative,
    )


def _heights(column: SortedValues) -> Floats:
    """Each value's coordinate: the mean of a softly limited standard score and a rank's logistic score."""
    shares = column.n_rows / column.n_rows.sum()
    scaled = from_0_to_1(column.values)
    centred = scaled - shares @ scaled
    scores = centred / np.sqrt(shares @ centred**2)
    limited = scores / np.sqrt(1 + (scores / settings.SCORE_LIMIT) ** 2)
    ranks = np.cumsum(shares) - shares / 2
    rank_scores = np.log(ranks / (1 - ranks)) / _LOGISTIC_DEVIATION
    heights: Floats = (limited + rank_scores) / 2
    return heights


def filled(coordinates: Floats, n_ordered: int) -> Floats:
    """A landmark needs every coordinate: the mean on an ordered axis, and a code of its own on another."""
    is_missing = np.isnan(coordinates)
    n_known = (~is_missing).sum(axis=0)
    fill = np.nansum(coordinates, axis=0) / np.maximum(n_known, 1)
    fill[n_ordered:] = MISSING
    return np.where(is_missing, fill, coordinates)


def usual_differences(rows: Floats, n_ordered: int) -> Floats:
    """(n_coordinates,) the mean difference between two of some complete rows."""
    n_rows, n_coordinates = rows.shape
    # Gini's mean difference: the value of rank i is the greater in i pairs, and the lesser in n − 1 − i.
    net_pairs = 2 * np.arange(n_rows) - (n_rows - 1)
    differences = 2 * net_pairs @ np.sort(rows, axis=0) / n_rows**2
    for j in range(n_ordered, n_coordinates):
        shares = np.unique(rows[:, j], return_counts=True)[1] / n_rows
        differences[j] = 1 - shares @ shares
    return np.maximum(differences, 1e-9)


class Landmarks:
    """Makes as many landmarks as are asked for.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_coordinates)
        The cases' coordinates, with none missing.
    cases : Cases
    metric : Metric
        Says which rows are close.
    places : ndarray of shape (n_ordered,)
        A place for each ordered coordinate, which its contents decide. Noise is drawn in this order.
    """

    def __init__(self, rows: Floats, cases: Cases, metric: Metric, places: Indices) -> None:
        order = np.argsort(cases.uniform_draws)
        self._rows = rows[order]
        self._places = places
        self._more_groups = _close_groups(self._rows, cases.case_ids[order], metric)
        self._groups: list[list[int]] = []

    def first(self, n_landmarks: int) -> Floats:
        """(n_landmarks, n_coordinates) means and, if those run out, copies of them with noise.

        There are none if the rows have fewer than five cases.
        """
        n_rows, n_coordinates = self._rows.shape
        # They may outnumber the rows only while they take little memory.
        n_landmarks = min(n_landmarks, max(n_rows, settings.LANDMARK_CELLS // n_coordinates))
        self._groups += islice(self._more_groups, max(0, n_landmarks - len(self._groups)))
        if not self._groups:
            return self._rows[:0]
        members = self._rows[np.array(self._groups[:n_landmarks])]
        n_groups = len(members)
        ordered, unordered = np.split(members, [len(self._places)], axis=2)
        means = np.hstack([ordered.mean(axis=1), _commonest(unordered)])

        landmarks = means[np.arange(n_landmarks) % n_groups]
        usual_deviation = ordered.std(axis=1, ddof=1).mean(axis=0)
        noise = np.random.default_rng(0).normal(size=(n_landmarks - n_groups, len(self._places)))
        for landmark, own_noise in zip(landmarks[n_groups:], noise, strict=True):
            landmark[: len(self._places)] += usual_deviation * own_noise[self._places]
        # Without ordered coordinates, many are equal.
        first_of_each: dict[bytes, int] = {}
        for position, landmark in enumerate(landmarks):
            # Adding 0 turns −0 into 0.
            first_of_each.setdefault((landmark.round(9) + 0.0).tobytes(), position)
        return landmarks[list(first_of_each.values())]


def _close_groups(rows: Floats, case_ids: Indices, metric: Metric) -> Iterator[list[int]]:
    """Each row in turn that is still free, with the nearest free rows of four other cases."""
    is_free = np.ones(len(rows), bool)
    while is_free.any():
        free = np.flatnonzero(is_free)
        free_ids = case_ids[free]
        seeds = free[:_SEEDS_AT_ONCE]
        # Rounded, equal distances stay equal in any order of the columns, and the earlier row is taken.
        similarities = metric.similarities(rows[free], rows[seeds]).T.astype(np.float32, order="C")
        for seed, similarity in zip(seeds, similarities, strict=True):
            if not is_free[seed]:
                continue
            similarity[~is_free[free]] = -1
            group = [int(seed)]
            while len(group) < settings.FEWEST_SHARING:
                similarity[free_ids == case_ids[group[-1]]] = -1
                nearest = similarity.argmax()
                if similarity[nearest] < 0:
                    return
                group.append(int(free[nearest]))
            is_free[group] = False
            yield group


def _commonest(codes: Floats) -> Floats:
    """(n_groups, n_columns) of codes (n_groups, n_members, n_columns).

    A tie goes to the lowest code and not to the first member, whose whole row would often be the result.
    """
    codes = np.sort(codes, axis=1)
    n_equal = (codes[:, :, None] == codes[:, None]).sum(axis=2)
    return np.take_along_axis(codes, n_equal.argmax(axis=1, keepdims=True), axis=1)[:, 0]
