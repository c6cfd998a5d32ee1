"""The warning that neighbours in a file are alike, as in a series or among repeated measurements."""

import numpy as np

from discrimen.data.arrays import Floats, Indices
from discrimen.data.copies import squared_distances, z_scores
from discrimen.data.rows import Rows
from discrimen.data.sample import keys_of
from discrimen.errors import Option, warn

_FEWEST_PAIRS, _MOST_PAIRS = 20, 200
_MOST_COLUMNS = 256
# A row is close to the next if few of its rivals are closer: the other rows of that class, some lines away.
_CLOSEST = 0.05
_FEWEST_RIVALS = 10
_LINES_AWAY = 5
_ALARMING_SHARE = 0.46  # Cases that are each measured twice give over a half.


def warn_about_file_order(rows: Rows, positions: Indices) -> bool:
    """Whether it warned. `positions` are the rows' places in their file, and may be a sparse sample."""
    is_due = rows.groups is None and rows.time is None and _share_alike(rows, positions) > _ALARMING_SHARE
    if is_due:
        warn(
            "Rows that stand next to each other are far more alike than chance would make them. Held-out "
            "rows then look easier than new ones, so probabilities may be too sure and errors too low. If "
            "the rows are a series, give ",
            Option("time"),
            ". If several come from one person or batch, and new rows will come from others, give ",
            Option("groups"),
            ".",
        )
    return is_due


def _share_alike(rows: Rows, positions: Indices) -> float:
    """The share of rows that are close to the next one, beyond what sorting explains. Chance gives 0.05."""
    order = np.argsort(positions)
    steps = np.diff(positions[order])
    if len(steps) < _FEWEST_PAIRS:
        return 0.0
    # Even a sparse sample holds some pairs of neighbours. Take the nearest, from all over the file.
    pairs = np.sort(np.argsort(steps + keys_of(np.arange(len(steps))) / 2.0**64)[:_MOST_PAIRS])
    used = np.union1d(pairs, pairs + 1)
    codes, lines = rows.labels.codes[order[used]], positions[order[used]]
    scores = z_scores(rows.numbers[order[used], :: rows.numbers.shape[1] // _MOST_COLUMNS + 1])
    first = used.searchsorted(pairs)
    first = first[(abs(scores[first] - scores[first + 1]) > 1e-9).any(axis=1)]  # Copies are dealt with.

    scores = _without_sorting(scores, codes)
    distances = squared_distances(scores[first], scores)
    rivals = (codes == codes[first + 1, None]) & (abs(lines - lines[first, None]) > _LINES_AWAY)
    closer = rivals & (distances <= distances[np.arange(len(first)), first + 1, None] + 1e-9)
    is_close = (closer.sum(axis=1) < _CLOSEST * rivals.sum(axis=1))[rivals.sum(axis=1) >= _FEWEST_RIVALS]
    return float(is_close.mean()) if len(is_close) >= _FEWEST_PAIRS else 0.0


def _without_sorting(scores: Floats, codes: Indices) -> Floats:
    """Within each class, the residuals of a regression on the columns that nearly always rise, or fall."""
    by_class = np.argsort(codes, kind="stable")
    steps = np.diff(scores[by_class], axis=0)[np.diff(codes[by_class]) == 0]
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    is_sorted = 10 * np.minimum(rises, falls) <= np.maximum(rises, falls)
    for members in (codes == k for k in np.unique(codes) if is_sorted.any()):
        rank = np.linspace(-1, 1, members.sum())
        known = np.column_stack([scores[members][:, is_sorted], np.vander(rank, 3)])
        scores[members] -= known @ np.linalg.lstsq(known, scores[members], rcond=None)[0]
    return scores
