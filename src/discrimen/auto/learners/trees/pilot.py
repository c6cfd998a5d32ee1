"""Whether trees could pay for their time, found without growing any."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.posterior import softmax

_CUTS = (1 / 6, 1 / 2, 5 / 6)
_MOST_PAIRED = 40


def learn_trees(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    cases = table.cases
    fewest = max(settings.FEWEST_TREE_CASES, settings.CASES_PER_COLUMN * table.features.n_columns)
    if len(cases.rows) < fewest or len(cases.priors) > settings.MOST_CLASSES or not len(stack.judged):
        return
    if table.categories or table.features.dates or table.informative.size or _has_pattern(table, stack):
        from discrimen.auto.learners.trees.search import grow_trees  # which loads scikit-learn

        yield from grow_trees(table)


def _has_pattern(table: Screened, stack: Stacking) -> bool:
    """A score test: whether a cut of one column, or of two, predicts the stack's held-out residuals."""
    held = table.held.take(at := stack.judged)
    residuals = np.eye(len(held.log_priors))[held.codes] - softmax(stack.scores[at] + held.log_priors)
    numbers = table.cases.rows.numbers[held.positions]
    cuts = np.sort(numbers, axis=0)[(np.array(_CUTS) * len(at)).astype(np.intp)]
    sides = np.hstack([np.ones((len(at), 1)), *((numbers > cut) - (numbers > cut).mean(0) for cut in cuts)])
    sides = sides.astype(np.float32)
    partners = sides if numbers.shape[1] <= _MOST_PAIRED else sides[:, :1]
    needed = 2 * math.log(sides.shape[1] * partners.shape[1] * residuals.shape[1]) + settings.SURPRISE
    squares = np.square(sides)
    for each in (residuals.T * held.weights).astype(np.float32):
        terms = partners * each[:, None]
        if (np.square(sides.T @ terms) > needed * (squares.T @ np.square(terms))).any():
            return True
    return False
