"""The warning that neighbours in a file are alike, as in a series or among repeated measurements."""

import numpy as np

from discrimen.errors import HoldingOutWarning, Option, warn
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.copies import squared_distances, z_scores
from discrimen.rows.rows import Rows
from discrimen.rows.sample import keys_of

_FEWEST_PAIRS = 20
_MOST_PAIRS = 200
_MOST_COLUMNS = 256
# A row is close to the next if few of its rivals are closer: the other rows of that class, some lines away.
_CLOSEST = 0.05
_FEWEST_RIVALS = 10
_LINES_AWAY = 5
_ALARMING_SHARE = 0.46  # Cases that are each measured twice give over a half.


def warn_about_file_order(rows: Rows, positions: Indices) -> bool:
    """Whether it warned. `positions` are the rows' places in their file, and may be a sparse sample."""
    if rows.groups is not None or rows.time is not None or _share_alike(rows, positions) <= _ALARMING_SHARE:
        return False
    warn(
        "Rows that stand next to each other are far more alike than chance would make them. Held-out rows "
        "then look easier than new ones, so probabilities may be too sure and errors too low. If the rows "
        "are a series, give ",
        Option("time"),
        ". If several come from one person or batch, and new rows will come from others, give ",
        Option("groups"),
        ".",
        kind=HoldingOutWarning,
    )
    return True


def _share_alike(rows: Rows, positions: Indices) -> float:
    """The share of rows that are close to the next one, beyond what sorting explains. Chance gives 0.05."""
    in_file_order = np.argsort(positions)
    steps = np.diff(positions[in_file_order])
    if len(steps) < _FEWEST_PAIRS:
        return 0.0

    # Even a sparse sample holds some pairs of neighbours. Take the nearest, from all over the file.
    tie_breaks = keys_of(np.arange(len(steps))) / 2.0**64
    pair_starts = np.sort(np.argsort(steps + tie_breaks)[:_MOST_PAIRS])
    in_a_pair = np.union1d(pair_starts, pair_starts + 1)
    used = in_file_order[in_a_pair]
    codes = rows.labels.codes[used]
    lines = positions[used]
    column_step = rows.numbers.shape[1] // _MOST_COLUMNS + 1
    scores = z_scores(rows.numbers[used, ::column_step])

    first = in_a_pair.searchsorted(pair_starts)
    differ = (abs(scores[first] - scores[first + 1]) > 1e-9).any(axis=1)
    first = first[differ]  # Copies are held out together anyway.
    second = first + 1

    scores = _without_sorting(scores, codes)
    distances = squared_distances(scores[first], scores)
    to_next_row = distances[np.arange(len(first)), second, None]
    is_rival = (codes == codes[second, None]) & (abs(lines - lines[first, None]) > _LINES_AWAY)
    n_rivals = is_rival.sum(axis=1)
    n_closer = (is_rival & (distances <= to_next_row + 1e-9)).sum(axis=1)
    is_close = (n_closer < _CLOSEST * n_rivals)[n_rivals >= _FEWEST_RIVALS]
    return float(is_close.mean()) if len(is_close) >= _FEWEST_PAIRS else 0.0


def _without_sorting(scores: Floats, codes: Indices) -> Floats:
    """Within each class, the residuals of a regression on the columns that nearly always rise, or fall."""
    by_class = np.argsort(codes, kind="stable")
    within_class = np.diff(codes[by_class]) == 0
    steps = np.diff(scores[by_class], axis=0)[within_class]
    n_rises = (steps > 0).sum(axis=0)
    n_falls = (steps < 0).sum(axis=0)
    is_sorted = 10 * np.minimum(n_rises, n_falls) <= np.maximum(n_rises, n_falls)
    if not is_sorted.any():
        return scores
    for code in np.unique(codes):
        members = codes == code
        rank = np.linspace(-1, 1, members.sum())
        predictors = np.column_stack([scores[members][:, is_sorted], np.vander(rank, 3)])
        coefficients = np.linalg.lstsq(predictors, scores[members], rcond=None)[0]
        scores[members] -= predictors @ coefficients
    return scores
