"""How strongly to shrink the points, and which columns make a short card."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.screening.screened import Screened
from discrimen.data.arrays import Floats, Mask
from discrimen.data.splits import N_FOLDS
from discrimen.scorecard.bins import Binned
from discrimen.scorecard.regression import Regression

# Of the prior, in log odds: from next to no signal, up to classes that lie apart.
_DEVIATIONS = 0.2 * 2.0 ** np.arange(-6, 7)


def search(columns: Sequence[Binned], table: Screened, most: int | None) -> tuple[Sequence[Binned], float]:
    """The columns, and the prior's deviation. That does not depend on the number of rows, so some will do."""
    cases = table.cases.take(some := table.cases.evenly(settings.JUDGED_ROWS))
    regression = Regression(columns, table.cells.take(some), cases.codes, cases.rows.frequencies)
    fitted, judged = _fold_weights(cases)
    deviation = _best_deviation(regression, fitted, judged, np.ones((len(columns), fitted.shape[1]), bool))
    if most is None or most >= len(columns):
        return columns, deviation
    # Each fold makes its own choice beside the final one, so that its held-out rows can show what was luck.
    used = _select_forwards(regression, np.column_stack([cases.rows.frequencies, fitted]), deviation, most)
    return list(compress(columns, used[:, 0])), _best_deviation(regression, fitted, judged, used[:, 1:])


def _fold_weights(cases: Cases) -> tuple[Floats, Floats]:
    """Each (n_cases, n_folds): to fit, and to judge. A count of cases is dealt among the folds."""
    weights = cases.rows.frequencies
    if cases.are_counts and cases.splits.is_independent:
        order, shares = np.argsort(cases.keys), np.full(N_FOLDS, 1 / N_FOLDS)
        dealt = np.random.default_rng(0).multinomial(weights[order].astype(int), shares)[np.argsort(order)]
        return weights[:, None] - dealt, dealt * 1.0
    fitted, judged = np.zeros((2, len(weights), max(cases.splits.n_folds, 1)))
    for fold, (some, others) in enumerate(cases.splits):
        fitted[some, fold], judged[others, fold] = weights[some], weights[others]
    return fitted, judged


def _best_deviation(regression: Regression, fitted: Floats, judged: Floats, used: Mask) -> float:
    """Walk downhill in held-out loss from the middle deviation."""
    best = len(_DEVIATIONS) // 2
    z = regression.fit(fitted, _DEVIATIONS[best], used)
    least = regression.loss(z, judged)[0]
    for step in (1, -1):
        while 0 <= best + step < len(_DEVIATIONS) and step * (best - len(_DEVIATIONS) // 2) >= 0:
            trial = regression.fit(fitted, _DEVIATIONS[best + step], used, z)
            if (loss := regression.loss(trial, judged)[0]) >= least:
                break
            best, z, least = best + step, trial, loss
    return float(_DEVIATIONS[best])


def _select_forwards(regression: Regression, weights: Floats, deviation: float, n_columns: int) -> Mask:
    """(n_all_columns, n_folds) the columns that each fold takes, one at a time."""
    used = np.zeros((regression.n_columns, weights.shape[1]), bool)
    z: Floats = np.zeros(1)
    for _ in range(n_columns):
        z = regression.mode(weights, deviation * used, z)
        best = np.where(used, -1, regression.gains(z, weights, deviation)).argmax(axis=0)
        used[best, np.arange(len(best))] = True
    return used
