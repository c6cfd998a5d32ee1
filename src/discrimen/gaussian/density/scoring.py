"""Scores and posteriors of any rows under some densities.

A fast pass scores the complete, ordinary rows and flags the others. A careful pass then redoes those: it
integrates missing values out, and refuses a row whose scores rounding would decide.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import softmax
from discrimen.errors import RowError
from discrimen.gaussian.density.densities import CHEAP_MARGINAL, Densities, Distances
from discrimen.kernels.scores import Plan
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask, block_rows
from discrimen.rows.cells import Cells, check_cells

# "relative" scores may differ from the full ones by a constant per row.
Output: TypeAlias = Literal["scores", "relative", "posterior"]

# Past this size a quadratic score is sound only if it leads by a margin that its rounding cannot undo.
HUGE_SCORE = 1e10
SAFE_LEAD = 40.0
SCORE_ROUNDING = 1e-12
# This many evenly spaced rows show whether most are incomplete, which would waste the fast pass.
_SAMPLED_ROWS = 16
_NO_ROWS = np.empty(0, dtype=np.intp)


def score_rows(
    densities: Densities, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
) -> Floats:
    """(n_rows, n_classes) scores or posteriors."""
    rows = cells.numbers
    job = _Job(log_priors, output, dtype)
    with np.errstate(all="ignore"):
        result, flagged = job.first_pass(densities, rows, cells.allow_missing)
        if not flagged.size:
            return result
        # The blocks are large, so that their rows share patterns.
        for block in row_blocks(len(flagged), 8 * block_rows(max(densities.means.shape))):
            chosen = block if len(flagged) == len(rows) else flagged[block]  # A slice copies nothing.
            part = rows[chosen].astype(np.float64, copy=False)
            check_cells(part, flagged[block], cells.allow_missing)
            result[chosen] = job.careful_pass(densities, part, flagged[block])
    return result


def posteriors_and_distances(
    densities: Densities, cells: Cells, log_priors: Floats
) -> tuple[Floats, Distances]:
    """What `score_rows` and `Densities.distances` give, with each distance found once."""
    rows = cells.numbers
    if densities.is_linear:  # Linear scores need no distances, and keep more digits without them.
        return score_rows(densities, cells, log_priors, "posterior"), densities.distances(rows)
    with np.errstate(all="ignore"):
        if densities.plan is None or _most_have_any(_missing_in_sample(rows)):
            return _through_distances(densities, cells, np.arange(len(rows)), log_priors)
        offsets, slopes, rates = densities.quadratic.terms
        squared = np.empty((len(rows), len(log_priors)))
        posteriors, flagged = densities.plan.run(
            rows, offsets + log_priors, slopes, rates, normalise=True, limit=HUGE_SCORE, distances=squared
        )
        complete = Distances(squared, densities.log_determinants, densities.dimension)
        if not flagged.size:
            return posteriors, complete
        posteriors[flagged], redone = _through_distances(densities, cells.take(flagged), flagged, log_priors)
        return posteriors, _amended(complete, flagged, redone)


def _missing_in_sample(rows: Floats) -> Mask:
    return np.isnan(rows if len(rows) < _SAMPLED_ROWS else rows[:: len(rows) // _SAMPLED_ROWS + 1])


def _most_have_any(cells: Mask) -> bool:
    if True not in cells.tobytes():  # For a single row this is far quicker than `any`.
        return False
    return 2 * int(np.count_nonzero(cells.any(axis=1))) > len(cells)


@dataclass
class _Job:
    """What is asked for. A pass that may flag rows returns the result, and the positions of those rows."""

    log_priors: Floats
    output: Output
    dtype: DTypeLike

    def first_pass(self, densities: Densities, rows: Floats, allow_missing: bool) -> tuple[Floats, Indices]:
        """The fast pass, unless most rows are incomplete. The linear kernel can skip empty columns."""
        missing = _missing_in_sample(rows)
        if not _most_have_any(missing):
            return self.fast_pass(densities, rows)
        if allow_missing and len(rows) > 1 and self._is_linear(densities):
            observed = np.asarray(~missing.all(axis=0))
            # True where a cell is empty in an observed column. In the other columns none is filled.
            is_stray_gap = missing == observed
            lacks_only_the_rest = not _most_have_any(is_stray_gap)
            if lacks_only_the_rest and observed.any():
                form = densities.marginal(observed).linear
                if not form.is_stiff:
                    return self._run(form.plan_among(observed), rows, form.offsets)
        return self._new_result(rows), np.arange(len(rows))

    def fast_pass(self, densities: Densities, rows: Floats) -> tuple[Floats, Indices]:
        """For complete, ordinary rows."""
        if self._is_linear(densities):
            form = densities.linear
            if form.plan is not None:
                return self._run(form.plan, rows, form.offsets)
        elif densities.plan is not None:
            return self._run(densities.plan, rows, *densities.quadratic.terms, limit=HUGE_SCORE)

        # No kernel serves factors of low rank, or linear scores that need a centre for each row.
        result = self._new_result(rows)
        flagged = [_NO_ROWS]
        for block in row_blocks(len(rows), block_rows(max(densities.means.shape))):
            scores, is_ordinary = self._scores_without_kernel(densities, rows[block])
            result[block] = self._finish(scores)
            flagged.append(np.flatnonzero(~is_ordinary) + block.start)
        return result, np.concatenate(flagged)

    def careful_pass(self, densities: Densities, rows: Floats, numbering: Indices) -> Floats:
        """Rows that share a pattern of missing values get a fast pass of their own, under its marginal."""
        if len(rows) == 1:
            return self._lone_row(densities, rows, numbering)
        result = self._new_result(rows)
        left_over = []
        for members, marginal, part in densities.by_pattern(rows):
            if marginal is None:
                left_over.append(members)
            else:
                result[members], flagged = self.fast_pass(marginal, part)
                left_over.append(members[flagged])
        rest = np.sort(np.concatenate(left_over))
        if rest.size:
            result[rest] = self._row_by_row(densities, rows[rest], numbering[rest])
        return result

    def _lone_row(self, densities: Densities, row: Floats, numbering: Indices) -> Floats:
        """A service meets the same patterns again, so a cheap marginal is worth making even for one row."""
        if densities.marginal_cost < CHEAP_MARGINAL:
            observed = ~np.isnan(row[0])
            result, flagged = self.fast_pass(densities.marginal(observed), row.compress(observed, axis=1))
            if not flagged.size:
                return result
        return self._row_by_row(densities, row, numbering)

    def _row_by_row(self, densities: Densities, rows: Floats, numbering: Indices) -> Floats:
        log_densities = densities.log_densities(densities.scattered_distances(rows))
        return self._finish(_sound_scores(log_densities, self.log_priors, numbering))

    def _scores_without_kernel(self, densities: Densities, rows: Floats) -> tuple[Floats, Mask]:
        """The scores, and which rows a kernel would not have flagged."""
        if self._is_linear(densities):
            scores = densities.linear.scores(rows, self.log_priors)
            limit = np.inf
        else:
            scores = densities.quadratic.scores(densities.kept_columns(rows))
            limit = HUGE_SCORE
        is_finite = np.isfinite(scores).all(axis=1) & np.isfinite(rows).all(axis=1)
        scores += self.log_priors
        return scores, is_finite & (np.abs(scores.max(axis=1)) <= limit)

    def _is_linear(self, densities: Densities) -> bool:
        return densities.is_linear and self.output != "scores"

    def _new_result(self, rows: Floats) -> Floats:
        return np.empty((len(rows), len(self.log_priors)), self.dtype)

    def _run(
        self, plan: Plan, rows: Floats, offsets: Floats, *decay: Floats | None, limit: float = np.inf
    ) -> tuple[Floats, Indices]:
        normalise = self.output == "posterior"
        offsets = offsets + self.log_priors
        return plan.run(rows, offsets, *decay, normalise=normalise, limit=limit, dtype=self.dtype)

    def _finish(self, scores: Floats) -> Floats:
        return softmax(scores) if self.output == "posterior" else scores


def _through_distances(
    densities: Densities, cells: Cells, numbering: Indices, log_priors: Floats
) -> tuple[Floats, Distances]:
    check_cells(cells.numbers, numbering, cells.allow_missing)
    distances = densities.distances(cells.numbers)
    return softmax(_sound_scores(densities.log_densities(distances), log_priors, numbering)), distances


def _amended(complete: Distances, rows: Indices, redone: Distances) -> Distances:
    """The distances of complete rows, with those of some rows replaced."""
    n_rows = len(complete.squared)
    log_determinants = np.tile(complete.log_determinants, (n_rows, 1))
    dimensions = np.full((n_rows, 1), complete.dimensions)
    complete.squared[rows] = redone.squared
    log_determinants[rows] = redone.log_determinants
    dimensions[rows] = redone.dimensions
    return Distances(complete.squared, log_determinants, dimensions)


def _sound_scores(log_densities: Floats, log_priors: Floats, numbering: Indices) -> Floats:
    """The scores. Raises `RowError` if a row's are lost to overflow or rounding."""
    scores = log_densities + log_priors
    # One dot product clears the usual block, since NaN fails the comparison.
    cells = log_densities.ravel("K")
    if cells @ cells < HUGE_SCORE**2:
        return scores
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    is_lost = (np.abs(best) > HUGE_SCORE) & (best - second < SAFE_LEAD + SCORE_ROUNDING * np.abs(best))
    is_lost |= ~np.isfinite(log_densities).all(axis=1)
    if is_lost.any():
        raise RowError(
            int(numbering[is_lost.argmax()]),
            "lies so far from every class that its distances overflow or cannot be told apart. "
            "Check its values and their units.",
        )
    return scores
