"""The learner of kernel ridge regression, in Nyström's approximation by landmarks.

1. A pilot fit to a few rows chooses the bandwidth, the penalty and the coordinates' weights.
2. If the pilot would improve the stack, all the rows are fitted.
3. If that gains much, they are fitted again with more landmarks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.learners.learner import Member
from discrimen.auto.learners.nystrom_landmarks import Landmarks, filled, fit_coordinates, usual_differences
from discrimen.auto.learners.nystrom_regression import Ridge, RidgeSolution
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.logistic import LogisticFit, fit_logistic
from discrimen.classifier.kernel_ridge import Coordinates, KernelRidge, Metric, link_terms
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells


def learn_kernel_ridge(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """Offers the regression as one member, if it gains enough to repay the time that it takes to score."""
    if table.held.weights.sum() < settings.FEWEST_KERNEL_CASES:
        return
    if len(table.cases.priors) > settings.MOST_CLASSES:
        return
    mapping = fit_coordinates(table)
    if not (mapping.numeric.size or mapping.categorical.size or mapping.informative.size):
        return

    pilot_problem = _Problem.for_pilot(table, mapping)
    pilot = _tuned(pilot_problem)
    # A fit to few rows could never beat the trees, so its promise is judged without them.
    if pilot is None or stack.inflexible.gain([pilot_problem.member(pilot)]) < _least_gain(pilot) / 4:
        return

    problem = _Problem.for_all_rows(table, mapping)
    landmarks = problem.landmarks(pilot.metric)
    _, n_first, n_most = settings.LANDMARKS
    fit = problem.fit(pilot.metric, landmarks.first(n_first), pilot.solution.penalty)
    gain = stack.gain([problem.member(fit)])
    if gain < _least_gain(fit):
        return

    n_most = min(n_most, settings.LANDMARK_CELLS // len(pilot.metric.weights), 8 * len(problem.cases.rows))
    if n_most > n_first and gain - settings.LEAST_GAIN > settings.LARGE_GAIN * fit.loss:
        larger = problem.fit(pilot.metric, landmarks.first(n_most), pilot.solution.penalty)
        fit = min(fit, larger, key=lambda each: each.loss)
    yield [problem.member(fit)]


class _Fit(NamedTuple):
    solution: RidgeSolution
    link: LogisticFit  # from its held-out predictions to log likelihoods

    @property
    def metric(self) -> Metric:
        return self.solution.ridge.metric

    @property
    def loss(self) -> float:
        """Rounded, so that the last digits of the data decide no choice."""
        return round(self.link.loss, 4)


def _least_gain(fit: _Fit) -> float:
    return settings.LEAST_GAIN + settings.LEAST_SHARE * fit.loss


@dataclass(frozen=True)
class _Problem:
    """Some of the table's cases, to be fitted and judged."""

    table: Screened
    mapping: Coordinates
    rows: Indices  # ascending, among the table's cases
    cases: Cases  # those rows
    held: HeldOut  # with positions among them

    @classmethod
    def for_pilot(cls, table: Screened, mapping: Coordinates) -> "_Problem":
        rows = table.cases.evenly(settings.PILOT_ROWS)
        cases = table.cases.take(rows)
        return cls(table, mapping, rows, cases, cases.held_out(len(rows)))

    @classmethod
    def for_all_rows(cls, table: Screened, mapping: Coordinates) -> "_Problem":
        rows = np.union1d(table.held.positions, table.cases.evenly(settings.KERNEL_ROWS))
        held = table.held._replace(positions=rows.searchsorted(table.held.positions))
        return cls(table, mapping, rows, table.cases.take(rows), held)

    @cached_property
    def coordinates(self) -> Floats:
        return self.mapping(self.table.cells.take(self.rows))

    @cached_property
    def complete(self) -> Floats:
        return filled(self.coordinates, len(self.mapping.numeric))

    def metric(self, importance: Floats, bandwidth: float) -> Metric:
        """With weights in these proportions, under which two rows are usually 1 / bandwidth apart."""
        n_ordered = len(self.mapping.numeric)
        distances = importance * usual_differences(self.complete, n_ordered)
        total = distances.sum()
        return Metric(importance / (total * bandwidth), distances / total, n_ordered)

    def landmarks(self, metric: Metric) -> Landmarks:
        place_of_column = np.argsort(self.table.column_order)
        # Each ordered coordinate's rank by content, so that its noise does not depend on the columns' order.
        by_content = np.argsort(place_of_column[self.mapping.numeric])
        places = np.argsort(by_content)
        return Landmarks(self.complete, self.cases, metric, places)

    def fit(self, metric: Metric, landmarks: Floats, penalty: float) -> _Fit:
        ridge = Ridge(metric, landmarks, self.coordinates, self.cases, self.held)
        return self._linked(ridge.solve(penalty))

    def with_best_penalty(self, first: _Fit) -> _Fit:
        """The penalty takes up to three steps, up or else down, for as long as the loss falls."""
        best = first
        for factor in (settings.PENALTY_STEP, 1 / settings.PENALTY_STEP):
            for _ in range(3):
                tried = self._linked(first.solution.ridge.solve(best.solution.penalty * factor))
                if tried.loss >= best.loss:
                    break
                best = tried
            if best is not first:
                break
        return best

    def _linked(self, solution: RidgeSolution) -> _Fit:
        held = self.held
        terms = link_terms(solution.held_out, self.cases.priors)
        # Near equal priors, a change of probability moves the log odds by about the number of classes.
        usual_slopes = np.array([len(self.cases.priors) + 2.0, 0.0])
        link = fit_logistic(
            held.log_priors, terms, held.codes, held.weights, usual_slopes, penalty=1e-3, offset_penalty=1.0
        )
        return _Fit(solution, link)

    def member(self, fit: _Fit) -> Member:
        solution = fit.solution
        scorer = KernelRidge(
            self.mapping,
            fit.metric.weights,
            fit.metric.shares,
            solution.ridge.landmarks,
            solution.coefficients,
            solution.intercepts,
            tuple(fit.link.weights.tolist()),
            fit.link.offsets,
            self.cases.priors,
        )

        # A pilot judges only some of the table's held-out cases.
        judged = self.rows[self.held.positions]
        _, in_table, in_own = np.intersect1d(self.table.held.positions, judged, True, return_indices=True)
        scores = np.full((len(self.table.held.codes), len(self.cases.priors)), np.nan)
        scores[in_table] = fit.link.scores[in_own]

        def rescore(cells: Cells, positions: Indices) -> Floats:
            coordinates = self.mapping(cells)
            return scorer.link(solution.held_out_at(coordinates, judged.searchsorted(positions)), coordinates)

        name = f"kernel ridge regression on {len(scorer.points):,} landmarks"
        return Member(scorer, scores, (name,), is_flexible=True, rescore=rescore)


def _tuned(problem: _Problem) -> _Fit | None:
    """The best pilot fit, or None if there are too few cases for a landmark."""
    n_coordinates = problem.coordinates.shape[1]
    even = np.ones(n_coordinates)
    landmarks = problem.landmarks(problem.metric(even, 1.0)).first(settings.LANDMARKS[0])
    if not len(landmarks):
        return None
    fits = {}
    for bandwidth in settings.BANDWIDTHS:
        penalty = settings.FIRST_PENALTY / bandwidth**2  # A wider kernel needs less for the same freedom.
        fits[bandwidth] = problem.with_best_penalty(
            problem.fit(problem.metric(even, bandwidth), landmarks, penalty)
        )
    bandwidth = min(fits, key=lambda each: fits[each].loss)
    best = fits[bandwidth]

    # The weights are learnt from the held-out rows too. Among many columns they would find a signal in noise.
    has_signal = problem.held.prior_loss - best.loss > settings.SURPRISE
    with_signal, without_signal = settings.CASES_PER_WEIGHT
    needed = n_coordinates * (with_signal if has_signal else without_signal)
    if n_coordinates == 1 or problem.held.weights.sum() < max(needed, settings.FEWEST_FLEXIBLE_CASES):
        return best
    moves = _sensitivities(best.solution, problem.complete[np.argsort(problem.cases.keys)])
    importance = moves / max(moves.mean(), 1e-300) + settings.LEAST_IMPORTANCE
    weighted = problem.fit(problem.metric(importance, bandwidth), landmarks, best.solution.penalty)
    return min(best, problem.with_best_penalty(weighted), key=lambda each: each.loss)


def _sensitivities(solution: RidgeSolution, shuffled_rows: Floats) -> Floats:
    """(n_coordinates,) how much the predictions move when each coordinate is taken from another row."""
    metric = solution.ridge.metric
    landmarks = solution.ridge.landmarks
    rows = shuffled_rows[: settings.PROBE_ROWS]
    others = np.roll(rows, 1, axis=0)
    similarities = metric.similarities(rows, landmarks)
    moves = np.empty(rows.shape[1])
    for j, weight in enumerate(metric.weights):
        before = np.abs(rows[:, j, None] - landmarks[:, j])
        after = np.abs(others[:, j, None] - landmarks[:, j])
        if j >= metric.n_ordered:
            before = before.clip(max=1)
            after = after.clip(max=1)
        log_ratios = np.minimum(weight * (before - after), 300)  # so that nothing overflows
        moves[j] = np.linalg.norm((np.expm1(log_ratios) * similarities) @ solution.coefficients)
    return moves
