"""The search for the landmark part, which is kept only where held-out rows show a gain.

The reach, the penalty and the axes' weights are chosen on a small fit. Rows and landmarks are added after
that, the more the larger the gain, and where the other parts go wrong.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import Cases, HeldOutCases
from discrimen.auto.learners.frequencies import Evidence
from discrimen.auto.learners.kernel_ridge.coordinates import (
    filled,
    sensitivities,
    usual_differences,
    usual_weights,
)
from discrimen.auto.learners.kernel_ridge.ridge import Ridge, Solution
from discrimen.auto.weighing import Weighing, prior_loss, weigh
from discrimen.bayes.posterior import softmax
from discrimen.classifier.landmarks import Axes, Landmarks, Metric, link_terms
from discrimen.classifier.pool import Pool, floored, say_of
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells

_FEWEST_CASES = 20
_MOST_CLASSES = 100
_TUNING_ROWS = 1_200
_TUNING_LANDMARKS = 200
_FIRST_LANDMARKS = 500
_MOST_LANDMARKS = 1_600
_MOST_LANDMARK_CELLS = 400_000
# The distance at which similarity falls by a factor e, as a multiple of the usual one between two rows.
_REACHES = (0.5, 2.0)
_FIRST_PENALTY = 0.3
_PENALTY_STEP = 5.0
_MOST_PENALTY_STEPS = 3
_REWEIGHTINGS = 2
_REWEIGHTED_CASES = 120
# Gains are in summed held-out log loss; slight and large ones are shares of it.
_WORTH_TRYING = 0.5
_WORTH_KEEPING = 1.3
_LUCKY_CASES = 200  # with as few as this, luck alone can add 1 to a gain
_SLIGHT_GAIN = 0.003
_LARGE_GAIN = 0.04
# The held-out rows also chose the reach, the weights and the landmarks, so they flatter the pool a little.
_MODESTY = 0.91
# The Newton step leans on held-out scores and gives all classes one curvature. So it needs many errors, and
# few classes.
_NEWTON_LOSS = 100
_NEWTON_CLASSES = 7


class _Fitted(NamedTuple):
    loss: float
    metric: Metric
    points: Floats
    penalty: float
    solution: Solution
    link: Weighing


@dataclass(frozen=True)
class _Problem:
    coordinates: Floats
    cases: Cases
    held: HeldOutCases
    targets: Floats  # (n_rows, n_classes)
    importance: Floats  # (n_rows,)

    @classmethod
    def of(cls, coordinates: Floats, cases: Cases, held: HeldOutCases) -> "_Problem":
        return cls(coordinates, cases, held, np.eye(len(cases.priors))[cases.codes], np.ones(len(cases.rows)))

    def fit(self, metric: Metric, points: Floats, penalty: float, *, retune: bool = False) -> _Fitted:
        """With `retune`, the penalty moves up or down for as long as the loss falls."""
        ridge = Ridge(metric, points, self.coordinates, self.targets, self.importance, self.cases, self.held)

        def at(penalty: float) -> _Fitted:
            solution = ridge.solve(penalty)
            link = self._link(link_terms(solution.held_out, self.cases.priors))
            return _Fitted(round(link.loss, 4), metric, points, penalty, solution, link)

        first = best = at(penalty)
        for step in (_PENALTY_STEP, 1 / _PENALTY_STEP) if retune else ():
            for _ in range(_MOST_PENALTY_STEPS):
                if (tried := at(best.penalty * step)).loss >= best.loss:
                    break
                best = tried
            if best is not first:
                break
        return best

    def _link(self, terms: Floats) -> Weighing:
        priors = self.cases.priors
        return weigh(
            np.log(priors), terms, self.held, np.array([len(priors) + 2.0, 0.0][: len(terms)]), 1e-3, 1.0
        )

    def newton_step(self, fit: _Fitted) -> "_Problem":
        """One step of logistic regression, which stops spending effort on rows that are already certain."""
        others = np.setdiff1d(np.arange(len(self.targets)), self.held.positions)
        sums, log_priors = np.empty(self.targets.shape), np.log(self.cases.priors)
        sums[self.held.positions] = fit.solution.held_out
        similar = fit.metric.similarities(self.coordinates[others], fit.points)
        sums[others] = similar @ fit.solution.coefficients + fit.solution.intercepts
        link = self._link(fit.solution.held_out[None])
        scores = link.weights[0] * sums + link.offsets
        posteriors = softmax(scores + log_priors)
        curvature = 2 * (posteriors * (1 - posteriors)).max(axis=1) + 0.05
        moved = scores - scores.mean(axis=1, keepdims=True) + (self.targets - posteriors) / curvature[:, None]
        return replace(self, targets=moved / max(link.weights[0], 1), importance=curvature / curvature.mean())


def with_landmarks(
    base: Evidence, cells: Cells, axes: Axes, cases: Cases, held: HeldOutCases
) -> tuple[Evidence, int]:
    """The base pooled with a landmark model, unless that does no better, and the number of landmarks."""
    coordinates = axes(cells)
    if held.weights.sum() < _FEWEST_CASES or len(cases.priors) > _MOST_CLASSES or not coordinates.size:
        return base, 0
    complete = filled(coordinates, len(axes.numeric))
    judged_cells = cells.take(held.positions)

    def pooled(fit: _Fitted, among: Indices | slice, judged: HeldOutCases) -> tuple[float, Weighing]:
        """The gain over the base, and the pool that gives it."""
        alone, say = (
            base.held_out[among],
            say_of(judged_cells, _column_shares(axes, fit.metric, cells))[among],
        )
        opinions = say * floored(np.array([alone, fit.link.scores]), cases.priors)
        found = weigh((1 - say) * alone + np.log(cases.priors), opinions, judged, np.full(2, 0.5), 5.0, 5.0)
        # The base gets a weight and offsets too, or those would pass for a gain.
        without = weigh((1 - say) * alone + np.log(cases.priors), opinions[:1], judged, np.ones(1), 5.0, 5.0)
        gain = without.loss - found.loss - _SLIGHT_GAIN * without.loss
        return gain, found._replace(scores=found.scores + (1 - say) * alone)

    few = np.intersect1d(cases.evenly(_TUNING_ROWS * (1 + (len(cases.rows) > 10_000))), held.positions)
    if len(np.unique(cases.codes[few])) < len(cases.priors):  # a class that cannot be held out
        few = np.union1d(few, cases.evenly(0))
    small = _Problem.of(coordinates[few], some := cases.take(few), some.held_out(len(few)))
    tuned = _tune(small, complete[few][np.argsort(some.keys)], axes)
    among = np.searchsorted(held.positions, few[small.held.positions]).clip(max=len(held.codes) - 1)
    if pooled(tuned, among, small.held)[0] < _WORTH_TRYING:
        return base, 0

    problem = _Problem.of(coordinates, cases, held)
    best = problem.fit(
        tuned.metric, complete[_hardest(base.held_out, cases, held, _FIRST_LANDMARKS)], tuned.penalty
    )
    if best.loss > _NEWTON_LOSS and len(cases.priors) <= _NEWTON_CLASSES and len(cases.rows) > 1_000:
        stepped = problem.newton_step(best)
        refined = stepped.fit(best.metric, best.points, best.penalty, retune=True)
        problem, best = min((problem, best), (stepped, refined), key=lambda pair: pair[1].loss)
    gain, weights = pooled(best, slice(None), held)
    n_most = min(_MOST_LANDMARKS, _MOST_LANDMARK_CELLS // coordinates.shape[1], len(cases.rows))
    if gain > _LARGE_GAIN * weights.loss and n_most > 1.2 * _FIRST_LANDMARKS:
        points = complete[_hardest(weights.scores, cases, held, n_most)]
        best = min(best, problem.fit(best.metric, points, best.penalty), key=_loss)
        gain, weights = pooled(best, slice(None), held)
    if gain < _WORTH_KEEPING + _LUCKY_CASES / held.weights.sum():
        return base, 0
    shares = _column_shares(axes, best.metric, cells)
    flexible = _scorer(best, axes, cases.priors)
    multiples, offsets = (_MODESTY * weights.weights).tolist(), _MODESTY * weights.offsets
    both = Pool(base.scorer, flexible, tuple(multiples), offsets, cases.priors, shares)
    return Evidence(both, weights.scores), len(best.points)


def _tune(problem: _Problem, shuffled: Floats, axes: Axes) -> _Fitted:
    points, n_ordered, usual = shuffled[:_TUNING_LANDMARKS], len(axes.numeric), usual_weights(axes)
    differences = usual_differences(shuffled, n_ordered)

    def metric(weights: Floats, reach: float) -> Metric:
        total = weights @ differences
        return Metric(weights / (total * reach), weights * differences / total, n_ordered)

    # A longer reach needs a lighter penalty for the same freedom.
    fits = {r: problem.fit(metric(usual, r), points, _FIRST_PENALTY / r**2, retune=True) for r in _REACHES}
    reach = min(fits, key=lambda reach: fits[reach].loss)
    best, n_rows, n_axes = fits[reach], problem.held.weights.sum(), shuffled.shape[1]
    # The weights are learnt from the held-out rows too. Among many axes they would find a signal in noise.
    signal = prior_loss(problem.cases.priors, problem.held) - best.loss
    may_reweight = n_rows >= max(10 * n_axes, 2 * _REWEIGHTED_CASES) or (
        5 * n_rows >= n_axes and n_rows >= _REWEIGHTED_CASES and signal > 15
    )
    for turn in range(_REWEIGHTINGS if may_reweight and n_axes > 1 else 0):
        moves = sensitivities(best.metric, points, best.solution.coefficients, shuffled)
        weights = usual * (moves / max(moves.mean(), 1e-300) + 0.1) ** 0.7
        tried = problem.fit(metric(weights, reach), points, best.penalty, retune=turn == 0)
        if tried.loss >= best.loss:
            break
        best = tried
    return best


def _hardest(log_likelihoods: Floats, cases: Cases, held: HeldOutCases, n_landmarks: int) -> Indices:
    """Rows drawn at random, the likelier the worse that they were predicted."""
    chances = np.full(len(cases.rows), 1e-6)
    right = softmax(log_likelihoods + np.log(cases.priors))[np.arange(len(held.codes)), held.codes]
    chances[held.positions] = 1.1 - right
    # Independent of the keys that chose the held-out rows, which are all low.
    uniform = ((cases.keys & np.uint64(2**32 - 1)) + 0.5) / 2**32
    return np.sort(np.argsort(-np.log(uniform) / chances)[:n_landmarks])


def _column_shares(axes: Axes, metric: Metric, cells: Cells) -> Floats:
    n_numeric = cells.numbers.shape[1]
    columns = np.r_[axes.numeric, n_numeric + axes.categorical]
    shares = np.bincount(columns, metric.shares[: len(columns)], n_numeric + len(cells.categories))
    normalised: Floats = shares / max(shares.sum(), 1e-300)
    return normalised


def _scorer(fit: _Fitted, axes: Axes, priors: Floats) -> Landmarks:
    weights, shares, _ = fit.metric
    coefficients, intercepts, _ = fit.solution
    slopes = tuple(fit.link.weights.tolist())
    return Landmarks(
        axes, weights, shares, fit.points, coefficients, intercepts, slopes, fit.link.offsets, priors
    )


def _loss(fit: _Fitted) -> float:
    return fit.loss
