"""The learner of boosted trees.

1. A fit to each of a few folds is boosted, all in step, until their held-out loss has stopped falling.
2. If their out-of-fold scores would improve the stack, all the rows are fitted: at half the rate, which
   predicts better, and for correspondingly more rounds.
"""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.boosting import BinnedRows, Booster, trees_per_round
from discrimen.auto.learners.learner import Member
from discrimen.auto.learners.tree_design import TreeDesign
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.logistic import fit_logistic
from discrimen.bayes.posterior import softmax
from discrimen.classifier.trees import Forest
from discrimen.kernels.threads import run_in_order, thread_count
from discrimen.kernels.tree_sums import Bytes
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells

_QUIET_SECONDS = 1.0  # before a terminal is shown the count of trees


def learn_trees(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """Offers the trees as one member, if they gain enough."""
    if not _may_gain(table, stack):
        return
    design = _design(table)
    if design is None:
        return
    n_rows = len(design.cases.rows)
    with _Progress() as progress:
        fits = _Fits(design, progress)
        folds, n_rounds = fits.cross_validated()
        rescore = partial(_out_of_fold, design, folds)
        scores = rescore(table.cells.take(table.held.positions), table.held.positions)
        if np.isnan(scores).all():
            return
        member = Member(design.scorer(folds[0].forest), scores, (), is_flexible=True, rescore=rescore)
        if stack.gain([member]) <= settings.LEAST_GAIN:
            return
        # More rows bear more rounds. With a time, the folds saw far fewer than there are.
        more_rows = n_rows / np.mean([fold.n_fitted for fold in folds])
        forest = fits.of_all_rows(n_rounds * math.sqrt(more_rows))
    name = f"{len(forest.classes):,} boosted trees, grown on {n_rows:,} rows"
    yield [member._replace(scorer=design.scorer(forest), notes=(name,))]


def _may_gain(table: Screened, stack: Stacking) -> bool:
    n_rows = len(table.cases.rows)
    if len(table.cases.priors) > settings.MOST_CLASSES or not len(stack.judged):
        return False
    if n_rows <= settings.JUDGED_ROWS:
        # Trying costs little, but on few independent cases a gain would be luck.
        return bool(min(n_rows, table.held.sampling_weights.sum()) >= settings.FEWEST_FLEXIBLE_CASES)
    # A large table of plain numbers must first show a pattern.
    has_codes = table.categories or table.features.dates or table.informative.size
    return bool(has_codes or _has_pattern(table, stack))


def _has_pattern(table: Screened, stack: Stacking) -> bool:
    """A score test: whether a cut of one column, or of two, predicts the stack's held-out residuals."""
    held = table.held.take(stack.judged)
    posteriors = softmax(stack.scores[stack.judged] + held.log_priors)
    residuals = np.eye(len(held.log_priors))[held.codes] - posteriors

    numbers = table.cases.rows.numbers[held.positions]
    n_rows, n_columns = numbers.shape
    cuts = np.sort(numbers, axis=0)[[n_rows // 6, n_rows // 2, 5 * n_rows // 6]]
    is_above = np.hstack([numbers > cut for cut in cuts])
    # With a column of ones among the sides, their products include each side alone.
    sides = np.column_stack([np.ones(n_rows), is_above - is_above.mean(axis=0)]).astype(np.float32)
    partners = sides if n_columns <= settings.MOST_OFFERED_INPUTS else sides[:, :1]

    # The greatest of n squared standard normals is about 2 log n.
    n_tests = sides.shape[1] * partners.shape[1] * residuals.shape[1]
    threshold = 2 * math.log(n_tests) + settings.SURPRISE
    squared_sides = np.square(sides)
    for of_class in (residuals.T * held.weights).astype(np.float32):
        terms = partners * of_class[:, None]
        sums = sides.T @ terms
        variances = squared_sides.T @ np.square(terms)
        if (np.square(sums) > threshold * variances).any():
            return True
    return False


def _design(table: Screened) -> TreeDesign | None:
    """Trees gain from more rows than the other learners' sample has."""
    cells_per_row = table.features.n_columns + len(table.cases.priors)
    n_rows = min(settings.TREE_ROWS, settings.TREE_CELLS // cells_per_row)
    cells, cases = table.enlarged(n_rows)
    if cases.are_counts and cases.splits.is_independent:
        # Held out whole, a cell's count would be predicted from another class's count of the same cell.
        origins, cases = cases.spread(n_rows)
        cells = cells.take(origins)
    return TreeDesign.of(table, cells, cases)


class _Fold(NamedTuple):
    forest: Forest
    n_fitted: int
    judged: Indices  # ascending, among the design's rows
    bins: Bytes  # (n_inputs, n_judged)


@dataclass(frozen=True)
class _Fits:
    design: TreeDesign
    progress: "_Progress"

    @property
    def n_classes(self) -> int:
        return len(self.design.cases.priors)

    @property
    def rate(self) -> float:
        """It grows with the trees in a round, since there are fewer rounds."""
        return float(settings.RATE * trees_per_round(self.n_classes) ** 0.25)

    @property
    def most_rounds(self) -> int:
        return settings.MOST_TREES // trees_per_round(self.n_classes)

    def cross_validated(self) -> tuple[list[_Fold], int]:
        """The folds' fits, and the number of rounds at which they were best."""
        design = self.design
        splits = list(design.cases.splits)
        if len(design.cases.rows) > settings.JUDGED_ROWS:
            splits = splits[-settings.TREE_FOLDS :]
        judged_rows = [design.judged_rows(fitted, judged) for fitted, judged in splits]
        boosters = [
            Booster(self._training_rows(fitted, seed), self.n_classes, self.rate, seed, rows.bins)
            for seed, ((fitted, _), rows) in enumerate(zip(splits, judged_rows, strict=True))
        ]
        n_rounds = self._boost_until_best(boosters, judged_rows)
        folds = [
            _Fold(booster.forest(n_rounds), len(fitted), judged, rows.bins)
            for booster, (fitted, judged), rows in zip(boosters, splits, judged_rows, strict=True)
        ]
        return folds, n_rounds

    def of_all_rows(self, n_rounds: float) -> Forest:
        """What so many rounds would learn, in twice as many of half the size."""
        rows = self._training_rows(np.arange(len(self.design.cases.rows)), seed=0)
        booster = Booster(rows, self.n_classes, self.rate / 2, seed=0)
        for _ in range(math.ceil(2 * n_rounds / settings.ROUNDS_PER_CHECK)):
            self._advance([booster])
        return booster.forest()

    def _boost_until_best(self, boosters: Sequence[Booster], judged_rows: Sequence[BinnedRows]) -> int:
        """The number of rounds after which the judged rows' loss was least, at its best temperature.

        Trees grow too sure of common classes, and of later rows, long before they stop learning. The stack
        will weigh them anyway, so that must not stop them.
        """
        codes = np.concatenate([rows.codes for rows in judged_rows])
        weights = np.concatenate([rows.weights for rows in judged_rows])
        log_priors = np.log(self.design.cases.priors)
        best_rounds = 0
        least_loss = math.inf
        for n_rounds in range(settings.ROUNDS_PER_CHECK, self.most_rounds + 1, settings.ROUNDS_PER_CHECK):
            self._advance(boosters)
            scores = np.concatenate([booster.judged_scores for booster in boosters])
            loss = fit_logistic(log_priors, scores[None], codes, weights, np.ones(1), tolerance=0.05).loss
            if loss < (1 - settings.LEAST_PROGRESS) * least_loss:
                best_rounds = n_rounds
                least_loss = loss
            elif n_rounds >= best_rounds + max(settings.PATIENCE, best_rounds / 4):
                break
        return best_rounds

    def _advance(self, boosters: Sequence[Booster]) -> None:
        n_trees = settings.ROUNDS_PER_CHECK * trees_per_round(self.n_classes)
        run_in_order(
            lambda booster: booster.boost(settings.ROUNDS_PER_CHECK),
            boosters,
            lambda _: self.progress.add(n_trees),
            min(thread_count(), len(boosters)),
        )

    def _training_rows(self, rows: Indices, seed: int) -> BinnedRows:
        """These rows, and copies of some that lack one column each, drawn by how much it is needed.

        Trees that never met a missing value send it down some branch, and are then sure and wrong.
        """
        whole = self.design.training_rows(rows)
        random = np.random.default_rng(seed)
        copied = random.permutation(len(rows))[: int(settings.BLANKED_SHARE * len(rows))]
        order = self.design.column_order
        blanked = random.choice(order, len(copied), p=self._column_needs[order])
        copies = np.where(self.design.reads_column[:, blanked], 0, whole.bins[:, copied])
        return BinnedRows(
            np.hstack([whole.bins, copies]),
            np.append(whole.codes, whole.codes[copied]),
            np.append(whole.weights, whole.weights[copied]),
        )

    @cached_property
    def _column_needs(self) -> Floats:
        """(n_columns,) each one's share of what a short fit to a few rows gains."""
        rows = self.design.training_rows(self.design.cases.evenly(settings.QUICK_ROWS))
        booster = Booster(rows, self.n_classes, 2 * self.rate, seed=0)
        booster.boost(2 * settings.ROUNDS_PER_CHECK)
        reads = self.design.reads_column
        needs: Floats = booster.input_gains @ (reads / reads.sum(axis=1, keepdims=True)) + 1e-9
        return needs / needs.sum()


def _out_of_fold(design: TreeDesign, folds: Sequence[_Fold], cells: Cells, positions: Indices) -> Floats:
    """(n_positions, n_classes) scores without the columns that the cells hide. NaN where no fold judges."""
    n_classes = len(design.cases.priors)
    scores = np.full((len(positions), n_classes), np.nan)
    for fold in folds:
        in_fold = np.isin(positions, fold.judged)
        bins = fold.bins[:, fold.judged.searchsorted(positions[in_fold])]
        if cells.unknown is not None:
            bins[design.reads_column @ cells.unknown[in_fold].T] = 0
        scores[in_fold] = fold.forest.sums(bins, n_classes).T
    return scores


class _Progress:
    """Counts the trees on a terminal, once a fit has taken a while."""

    def __init__(self) -> None:
        self._n_trees = 0
        self._shown = ""
        self._quiet_until = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            print(" " * len(self._shown), end="\r", file=sys.stderr, flush=True)

    def add(self, n_trees: int) -> None:
        self._n_trees += n_trees
        if time.monotonic() > self._quiet_until and sys.stderr and sys.stderr.isatty():
            self._shown = f"Growing trees: {self._n_trees:,}"
            print(self._shown, end="\r", file=sys.stderr, flush=True)
