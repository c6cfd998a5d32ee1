"""Fitting and scoring a shrunken LDA for each slice and fold, a block of slices at a time."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import pairwise, product
from numbers import Integral
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.console import Console
from rich.progress import Progress

from discrimen.analysis.decoding.batched_lda import SliceFitter, affordable_stacks
from discrimen.analysis.decoding.permutations import (
    class_contrasts,
    corrected_p_values,
    correlations,
    exact_design,
)
from discrimen.analysis.decoding.slice_scores import Decoding, Figures, chance_scores, posteriors
from discrimen.analysis.decoding.trials import TrainTest, Trials, read_cv
from discrimen.errors import InputError
from discrimen.gaussian.covariance.options import CovarianceOptions, check_option, is_flag
from discrimen.kernels.slices import slices_at_once
from discrimen.kernels.threads import row_blocks, run_in_order, thread_count
from discrimen.rows.arrays import Floats
from discrimen.rows.sample import keys_of

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 0.5  # A shorter job shows no progress.
_BLOCK_CELLS = 2**17  # in a block's temporaries, so that they stay in cache
_FOLDS_IN_A_TASK = 10  # A task is not interrupted, so it must be short even where each row is a fold.
# Permutations are tried in batches of about this many labels, and of no fewer than repay a batch's matrices.
_BATCH_LABELS = 2**20
_SMALLEST_BATCH = 100


def decode(
    X: ArrayLike,
    y: ArrayLike,
    *,
    shrinkage: float | Literal["auto"] | None = "auto",
    cv: Any = 5,
    groups: ArrayLike | None = None,
    generalize: bool = False,
    permutations: int = 0,
    random_state: int | np.random.Generator | None = 0,
) -> Decoding:
    """Cross-validate `LinearDiscriminantAnalysis` on each slice of the rows, such as each time point.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features, n_slices)
        As MNE's epochs are: trials, channels and times. A slice may also be a frequency or a searchlight.
    y : array-like of shape (n_rows,)
        Two or more classes.
    shrinkage : float from 0 to 1, "auto" or None, default "auto"
        As in `LinearDiscriminantAnalysis`.
    cv : int or scikit-learn splitter, default 5
        A number of folds is dealt by class, and keeps each group, or else each row's copies, together.
    groups : array-like of shape (n_rows,), optional
        The person or run that each row comes from. A splitter is given them, and permutations respect them.
    generalize : bool, default False
        Also score each slice's model on every other slice.
    permutations : int, default 0
        How many times to permute the labels, for `p_values`.
    random_state : int, numpy.random.Generator or None, default 0
        For dealing a number of folds, and for the permutations.

    Returns
    -------
    Decoding
    """
    options = CovarianceOptions(shrinkage=shrinkage)
    check_option("generalize", generalize, is_flag, "True or False")
    check_option("permutations", permutations, _is_whole, "a whole number from 0 up, such as 1000")
    cv = read_cv(cv)
    rng = _read_random_state(random_state)
    trials = Trials.of(X, y, groups)
    keys = keys_of(rng.integers(2**62) + np.arange(len(trials.codes)))
    folds = trials.checked_folds(cv, keys)

    fits = _Fits(trials, folds, options, keeps_models=generalize)
    figures = fits.across_slices() if generalize else Figures.of(fits.scores, fits.truth)
    return Decoding(
        classes=trials.classes,
        probabilities=fits.probabilities(),
        auc=figures.auc,
        accuracy=figures.accuracy,
        log_loss=figures.log_loss,
        chance=chance_scores(fits.truth),
        patterns=fits.patterns[0] if len(trials.classes) == 2 else fits.patterns,
        p_values=_p_values(trials, folds, keys, permutations, rng) if permutations else None,
        n_permutations=int(permutations),
        folds=tuple((train, test) for train, test in folds),
    )


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not is_flag(value) and int(value) >= 0


def _read_random_state(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(f"random_state is {random_state!r}. Give a whole number from 0 up.") from None


class _Fits:
    """A fit for each slice and fold, with its scores of the fold's test rows in the same slice.

    The predictions are each fold's test rows in turn. Tasks may run at once, since each fills its own part
    of the arrays.
    """

    def __init__(
        self, trials: Trials, folds: Sequence[TrainTest], options: CovarianceOptions, keeps_models: bool
    ) -> None:
        self._trials = trials
        self._folds = folds
        self._options = options
        bounds = np.cumsum([0, *(len(fold.test) for fold in folds)])
        self._predictions_of = [slice(start, stop) for start, stop in pairwise(bounds)]
        self.truth = np.concatenate([trials.codes[fold.test] for fold in folds])  # (n_predictions,)

        _, n_features, n_slices = trials.numbers.shape
        n_scores = len(trials.classes) if len(trials.classes) > 2 else 1
        self.scores = np.empty((n_scores, n_slices, len(self.truth)))
        self.patterns = np.empty((n_scores, n_features, n_slices))
        # For each fold, the weights and then the intercept of each slice's scores.
        self._models = np.empty((len(folds), n_features + 1, n_slices, n_scores)) if keeps_models else None

        n_stacks = affordable_stacks(trials.numbers)
        self._side_by_side = n_stacks > 0
        # The ordinary fit takes one slice at a time, and has threads of its own.
        blocks = row_blocks(n_slices, slices_at_once() if self._side_by_side else 1)
        n_threads = min(thread_count(), n_stacks) if self._side_by_side else 1
        tasks = list(product(blocks, row_blocks(len(folds), _FOLDS_IN_A_TASK)))
        _map(self._fit, tasks, "Fitting", n_threads)

    def _fit(self, task: tuple[slice, slice]) -> None:
        block, some_folds = task
        numbers = self._trials.numbers[:, :, block]
        fitter = SliceFitter(numbers, self._trials.codes, self._options, side_by_side=self._side_by_side)
        for fold in range(some_folds.start, some_folds.stop):
            train, test = self._folds[fold]
            model = fitter.fit(train)
            self.scores[:, block, self._predictions_of[fold]] = model.of_rows(fitter.numbers[test])
            if self._models is not None:
                self._models[fold, :-1, block] = model.weights.transpose(1, 2, 0)
                self._models[fold, -1, block] = model.intercepts.T
        if some_folds.start == 0:
            self.patterns[:, :, block] = fitter.patterns()

    def probabilities(self) -> Floats:
        """(n_rows, n_slices, n_classes) the mean of each row's predictions, or NaN if it has none."""
        n_rows, _, n_slices = self._trials.numbers.shape
        sums = np.zeros((n_rows, n_slices, len(self._trials.classes)))
        counts = np.zeros(n_rows)
        for fold, predictions in zip(self._folds, self._predictions_of, strict=True):
            sums[fold.test] += posteriors(self.scores[:, :, predictions])
            counts[fold.test] += 1
        sums /= np.where(counts, counts, np.nan)[:, None, None]
        return sums

    def across_slices(self) -> Figures:
        """Each figure as (n_training_slices, n_test_slices), from a few test slices at a time."""
        blocks = _blocks(self._trials.n_slices, max(self.scores.size, self._trials.numbers[:, :, 0].size))
        by_test_slice = np.concatenate(_map(self._tested_on, blocks, "Generalising", thread_count()), axis=1)
        return Figures(*by_test_slice.mT)

    def _tested_on(self, block: slice) -> Floats:
        """(3, n_block_slices, n_slices) the figures of every slice's models on some test slices."""
        assert self._models is not None
        n_rows, n_features, n_slices = self._trials.numbers.shape
        n_scores, _, n_predictions = self.scores.shape
        # A last feature of ones carries the intercepts.
        numbers = np.ones((block.stop - block.start, n_rows, n_features + 1))
        numbers[:, :, :-1] = self._trials.numbers[:, :, block].transpose(2, 0, 1)

        scores = np.empty((len(numbers), n_slices * n_scores, n_predictions))
        for models, fold, predictions in zip(self._models, self._folds, self._predictions_of, strict=True):
            weights = models.reshape(n_features + 1, -1)
            np.matmul(weights.T, numbers.take(fold.test, axis=1).mT, out=scores[:, :, predictions])
        by_model = scores.reshape(-1, n_scores, n_predictions).transpose(1, 0, 2)
        return np.reshape(Figures.of(by_model, self.truth), (3, -1, n_slices))


def _p_values(
    trials: Trials,
    folds: Sequence[TrainTest],
    keys: NDArray[np.uint64],
    n_permutations: int,
    rng: np.random.Generator,
) -> Floats:
    relabelling, folds = exact_design(trials, folds, keys)
    n_classes = len(trials.classes)

    # The true classes come first. A batch is drawn again from its seed for each block, and so is not stored.
    batch_size = max(_SMALLEST_BATCH, _BATCH_LABELS // (len(trials.codes) * n_classes))
    batches = row_blocks(1 + n_permutations, batch_size)
    seed = int(rng.integers(2**62))

    def statistics(task: tuple[slice, slice]) -> tuple[Floats, Floats]:
        batch, block = task
        labellings = relabelling.draw(batch.stop - batch.start, np.random.default_rng([seed, batch.start]))
        if batch.start == 0:
            labellings[0] = trials.codes
        found = correlations(trials.numbers[:, :, block], folds, class_contrasts(labellings, n_classes))
        return found[:, 0].copy(), found.max(axis=0)

    blocks = _blocks(trials.n_slices, trials.numbers[:, :, 0].size)
    tasks = list(product(batches, blocks))
    outcomes = _map(statistics, tasks, "Permuting", n_threads=1)  # Its products run on BLAS's threads.
    observed = np.empty(trials.n_slices)
    largest = np.full(1 + n_permutations, -np.inf)
    for (batch, block), (firsts, maxima) in zip(tasks, outcomes, strict=True):
        if batch.start == 0:
            observed[block] = firsts
        largest[batch] = np.maximum(largest[batch], maxima)
    return corrected_p_values(observed, largest[1:])


def _blocks(n_slices: int, cells_per_slice: int) -> list[slice]:
    return row_blocks(n_slices, max(1, _BLOCK_CELLS // cells_per_slice))


def _map(work: Callable[[Task], Outcome], tasks: Sequence[Task], doing: str, n_threads: int) -> list[Outcome]:
    """The outcomes in order, from the kernels' threads. A long job shows a bar on a terminal."""
    outcomes: list[Outcome] = []
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar_task = bar.add_task(doing, total=len(tasks))
    show_from = time.monotonic() + _QUIET_SECONDS

    def collect(outcome: Outcome) -> None:
        outcomes.append(outcome)
        bar.advance(bar_task)
        if not bar.live.is_started and time.monotonic() > show_from and sys.stderr.isatty():
            stack.enter_context(bar)

    with ExitStack() as stack:
        run_in_order(work, tasks, collect, min(n_threads, len(tasks)))
    return outcomes
