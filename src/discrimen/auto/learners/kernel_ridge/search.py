"""The search for the kernel ridge regression.

The bandwidth, the penalty and the coordinates' weights are chosen on a pilot fit to few rows. If that would
gain, all the rows are fitted, and with more landmarks if the gain is large.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.learners.kernel_ridge.coordinates import (
    filled,
    fit_coordinates,
    sensitivities,
    usual_differences,
)
from discrimen.auto.learners.kernel_ridge.ridge import Ridge, Solution
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.logistic import LogisticFit, fit_logistic
from discrimen.bayes.posterior import softmax
from discrimen.classifier.kernel_ridge import Coordinates, KernelRidge, Metric, link_terms
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells

_MOST_PENALTY_STEPS = 3


class _Fitted(NamedTuple):
    loss: float
    metric: Metric
    points: Floats
    penalty: float
    solution: Solution
    link: LogisticFit


@dataclass(frozen=True)
class _Problem:
    coordinates: Floats
    cases: Cases
    held: HeldOut
    targets: Floats  # (n_rows, n_classes)
    importance: Floats  # (n_rows,)

    @classmethod
    def of(cls, coordinates: Floats, cases: Cases, held: HeldOut) -> "_Problem":
        return cls(coordinates, cases, held, np.eye(len(cases.priors))[cases.codes], np.ones(len(cases.rows)))

    def fit(self, metric: Metric, points: Floats, penalty: float, *, retune: bool = False) -> _Fitted:
        """With `retune`, the penalty moves up or down for as long as the loss falls."""
        ridge = Ridge(metric, points, self.coordinates, self.targets, self.importance, self.cases, self.held)

        def at(penalty: float) -> _Fitted:
            solution = ridge.solve(penalty)
            link = self._link(link_terms(solution.held_out, self.cases.priors))
            return _Fitted(round(link.loss, 4), metric, points, penalty, solution, link)

        first = best = at(penalty)
        for step in (settings.PENALTY_STEP, 1 / settings.PENALTY_STEP) if retune else ():
            for _ in range(_MOST_PENALTY_STEPS):
                if (tried := at(best.penalty * step)).loss >= best.loss:
                    break
                best = tried
            if best is not first:
                break
        return best

    def _link(self, terms: Floats) -> LogisticFit:
        held, usual = self.held, np.array([len(self.cases.priors) + 2.0, 0.0][: len(terms)])
        return fit_logistic(held.log_priors, terms, held.codes, held.weights, usual, 1e-3, 1.0)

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


def learn_kernel_ridge(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    cases, held = table.cases, table.held
    if held.weights.sum() < settings.FEWEST_CASES or len(cases.priors) > settings.MOST_CLASSES:
        return
    cells = table.cells
    if any(member.is_flexible for member in stack.members):
        judged = held.take(stack.judged)
        if judged.loss(stack.scores[stack.judged]) > settings.SEPARABLE * judged.prior_loss:
            return
        # A fit to few rows could never beat the trees, so its promise is judged without them.
        stack, kept = stack.inflexible, np.union1d(held.positions, cases.evenly(settings.ROWS_BESIDE_TREES))
        cells, cases, held = (
            cells.take(kept),
            cases.take(kept),
            held._replace(positions=kept.searchsorted(held.positions)),
        )
    numbers = cases.rows.numbers[cases.evenly(settings.JUDGED_ROWS)]
    mapping = fit_coordinates(numbers, table.categories, table.informative)
    if not (coordinates := mapping(cells)).size:
        return
    complete = filled(coordinates, len(mapping.numeric))
    n_pilot, n_first, n_most = settings.LANDMARKS

    def member(fit: _Fitted, judged: Indices = held.positions) -> Member:
        scores = np.full((len(held.codes), len(cases.priors)), np.nan)
        _, here, there = np.intersect1d(held.positions, judged, assume_unique=True, return_indices=True)
        scores[here] = fit.link.scores[there]
        scorer = _scorer(fit, mapping, cases.priors)
        rescore = partial(_rescore, scorer, fit.solution, table.held)
        return Member(scorer, scores, _notes(len(fit.points)), True, rescore)

    few = cases.evenly(settings.PILOT_ROWS * (1 + (len(cases.rows) > 10_000)))
    small = _Problem.of(coordinates[few], some := cases.take(few), some.held_out(len(few)))
    tuned = _tune(small, complete[few][np.argsort(some.keys)], n_pilot, len(mapping.numeric))
    pilot = member(tuned, few[small.held.positions])
    if stack.gain([pilot]) < settings.PILOT_GAIN + settings.LEAST_SHARE * tuned.loss:
        return

    problem, so_far = _Problem.of(coordinates, cases, held), pilot.scores.copy()
    unjudged = np.isnan(so_far[:, 0])
    so_far[unjudged] = pilot.scorer.log_likelihoods(cells.take(held.positions[unjudged]))
    best = problem.fit(tuned.metric, complete[_hardest(so_far, cases, held, n_first)], tuned.penalty)
    if (
        best.loss > settings.NEWTON_LOSS
        and len(cases.priors) <= settings.NEWTON_CLASSES
        and len(cases.rows) > 1_000
    ):
        stepped = problem.newton_step(best)
        refined = stepped.fit(best.metric, best.points, best.penalty, retune=True)
        problem, best = min((problem, best), (stepped, refined), key=lambda pair: pair[1].loss)
    gain = stack.gain([member(best)]) - settings.LEAST_GAIN
    n_most = min(n_most, settings.LANDMARK_CELLS // coordinates.shape[1], len(cases.rows))
    if n_most > 1.2 * n_first and gain > settings.LARGE_GAIN * best.loss:
        points = complete[_hardest(best.link.scores, cases, held, n_most)]
        best = min(best, problem.fit(best.metric, points, best.penalty), key=lambda fit: fit.loss)
    if gain > settings.LEAST_SHARE * best.loss:
        yield [member(best)]


def _tune(problem: _Problem, shuffled: Floats, n_landmarks: int, n_ordered: int) -> _Fitted:
    points, n_coordinates = shuffled[:n_landmarks], shuffled.shape[1]
    differences = usual_differences(shuffled, n_ordered)

    def metric(weights: Floats, bandwidth: float) -> Metric:
        total = weights @ differences
        return Metric(weights / (total * bandwidth), weights * differences / total, n_ordered)

    def evenly_weighted(bandwidth: float) -> _Fitted:
        penalty = settings.FIRST_PENALTY / bandwidth**2  # A wider kernel needs less for the same freedom.
        return problem.fit(metric(np.ones(n_coordinates), bandwidth), points, penalty, retune=True)

    fits = {bandwidth: evenly_weighted(bandwidth) for bandwidth in settings.BANDWIDTHS}
    bandwidth, best = min(fits.items(), key=lambda each: each[1].loss)
    # The weights are learnt from the held-out rows too. Among many columns they would find a signal in noise.
    has_signal = problem.held.prior_loss - best.loss > settings.CLEAR_SIGNAL
    fewest, per_coordinate = settings.REWEIGHTED_WITH_SIGNAL if has_signal else settings.REWEIGHTED_WITHOUT
    if n_coordinates == 1 or problem.held.weights.sum() < max(fewest, per_coordinate * n_coordinates):
        return best
    moves = sensitivities(best.metric, points, best.solution.coefficients, shuffled)
    weights = (moves / max(moves.mean(), 1e-300) + 0.1) ** settings.REWEIGHTING_POWER
    tried = problem.fit(metric(weights, bandwidth), points, best.penalty, retune=True)
    return min(best, tried, key=lambda fit: fit.loss)


def _hardest(log_likelihoods: Floats, cases: Cases, held: HeldOut, n_landmarks: int) -> Indices:
    """Rows drawn at random, the likelier the worse that they were predicted."""
    chances = np.full(len(cases.rows), 1e-6)
    right = softmax(log_likelihoods + held.log_priors)[np.arange(len(held.codes)), held.codes]
    chances[held.positions] = 1.1 - right
    return np.sort(np.argsort(-np.log(cases.uniform_draws) / chances)[:n_landmarks])


def _scorer(fit: _Fitted, mapping: Coordinates, priors: Floats) -> KernelRidge:
    weights, shares, _ = fit.metric
    coefficients, intercepts, *_ = fit.solution
    slopes = tuple(fit.link.weights.tolist())
    return KernelRidge(
        mapping, weights, shares, fit.points, coefficients, intercepts, slopes, fit.link.offsets, priors
    )


def _rescore(
    scorer: KernelRidge, solution: Solution, held: HeldOut, cells: Cells, positions: Indices
) -> Floats:
    changed = scorer.coordinates(cells)
    return scorer.link(solution.held_out_at(changed, held.positions.searchsorted(positions)), changed)


def _notes(n_landmarks: int) -> tuple[str, ...]:
    return (
        f"kernel ridge regression on {n_landmarks:,} landmarks",
        "Landmarks are training rows, so the model file holds their values. To keep rows out of it, fit with "
        "flexible=False or --no-flexible.",
    )
