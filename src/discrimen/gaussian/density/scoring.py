"""Running densities over any number of rows: by kernel or NumPy, with care for the rows that need it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import softmax
from discrimen.data.arrays import Floats, Indices, Mask, block_rows
from discrimen.data.cells import Cells, check_cells
from discrimen.errors import RowError
from discrimen.gaussian.density.compiled import plan_distances, plan_linear
from discrimen.gaussian.density.densities import CHEAP_MARGINAL, Densities, Distances
from discrimen.kernels.threads import row_blocks

if TYPE_CHECKING:
    from discrimen.kernels.scores import Plan

# "relative" scores may differ from the full ones by a constant per row.
Output: TypeAlias = Literal["scores", "relative", "posterior"]

# Past this size a quadratic score is sound only if it leads by a margin that its rounding cannot undo.
HUGE_SCORE = 1e10
SAFE_LEAD = 40.0
SCORE_ROUNDING = 1e-12
_GLANCED_ROWS = 16
_NO_ROWS = np.empty(0, dtype=np.intp)


def score_rows(
    densities: Densities, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
) -> Floats:
    """(n_rows, n_classes) scores or posteriors. A fast pass flags the rows that a careful one redoes."""
    rows = cells.numbers
    with np.errstate(all="ignore"):
        if len(rows) == 1 and (scores := _one_row(densities, rows, output, cells.allow_missing)) is not None:
            scores += log_priors
            return (softmax(scores) if output == "posterior" else scores).astype(dtype, copy=False)
        job = _Job(log_priors, output, dtype, max(1.0, cells.job_rows / max(1, len(rows))))
        result, flagged = job.first(densities, rows, cells.allow_missing)
        # The blocks are large, so that their rows share patterns.
        for block in row_blocks(len(flagged), 8 * block_rows(max(densities.means.shape))):
            chosen = block if len(flagged) == len(rows) else flagged[block]  # A slice copies nothing.
            part = rows[chosen].astype(np.float64, copy=False)
            check_cells(part, flagged[block], cells.allow_missing)
            result[chosen] = job.careful(densities, part, flagged[block])
    return result


def posteriors_and_distances(
    densities: Densities, cells: Cells, log_priors: Floats
) -> tuple[Floats, Distances]:
    """What `score_rows` and `Densities.distances` give, with each distance found once."""
    rows = cells.numbers
    if densities.is_linear:  # Linear scores need no distances, and keep more digits without them.
        posteriors = score_rows(densities, cells, log_priors, "posterior")
        return posteriors, densities.distances(rows, cells.job_rows)
    with np.errstate(all="ignore"):
        is_wasted = _most_have_any(_glance(rows))
        if not is_wasted and (plan := plan_distances(densities, len(rows), cells.job_rows)):
            squared, (offsets, *decay) = np.empty((len(rows), len(log_priors))), densities.quadratic.terms
            posteriors, flagged = plan.run(
                rows, offsets + log_priors, *decay, normalise=True, limit=HUGE_SCORE, distances=squared
            )
            complete = Distances(squared, densities.log_determinants, len(densities.kept))
            if not flagged.size:
                return posteriors, complete
            posteriors[flagged], redone = _through_distances(
                densities, cells.take(flagged), flagged, log_priors
            )
            return posteriors, _amended(complete, flagged, redone)
        return _through_distances(densities, cells, np.arange(len(rows)), log_priors)


def _one_row(densities: Densities, row: Floats, output: Output, allow_missing: bool) -> Floats | None:
    """An ordinary row's scores in the fewest NumPy calls, which are its whole cost; None for any other."""
    missing = np.isnan(row[0])
    if has_missing := 1 in missing.tobytes():
        if not allow_missing:
            return None
        if densities.marginal_cost < CHEAP_MARGINAL:  # worth making even for one row, since patterns recur
            observed, has_missing = ~missing, False
            densities, row = densities.marginal(observed), row.compress(observed, axis=1)
    if (has_missing or len(densities.kept) < row.shape[1]) and np.isinf(row).any():
        return None
    if has_missing:
        scores = densities.log_densities(densities.scattered_distances(row))
    elif densities.is_linear and output != "scores" and not densities.linear.is_stiff:
        scores = densities.linear.about_centre(row)
    elif not densities.is_linear or output == "scores":
        scores = densities.quadratic.scores(densities.kept_columns(row))
    else:
        return None
    return scores if scores[0].dot(scores[0]) < HUGE_SCORE**2 else None


def _glance(rows: Floats) -> Mask:
    """The missing cells of a few evenly spaced rows."""
    return np.isnan(rows[:: len(rows) // _GLANCED_ROWS + 1])


def _most_have_any(cells: Mask) -> bool:
    return 2 * int(np.count_nonzero(cells.any(axis=1))) > len(cells)


@dataclass(frozen=True)
class _Job:
    log_priors: Floats
    output: Output
    dtype: DTypeLike
    scale: float  # how many times as large the whole job is as the rows at hand

    def first(self, densities: Densities, rows: Floats, allow_missing: bool) -> tuple[Floats, Indices]:
        """`fast`, unless most rows are incomplete. The linear kernel can skip columns that are empty."""
        missing = _glance(rows)
        if not _most_have_any(missing):
            return self.fast(densities, rows)
        observed = np.asarray(~missing.all(axis=0))
        if allow_missing and self._is_linear(densities) and not _most_have_any(missing == observed):
            marginal = densities.marginal(observed)
            if plan := plan_linear(marginal, *self._sizes(rows), observed):
                return self._run(plan, rows, marginal.linear.offsets)
        return np.empty((len(rows), len(self.log_priors)), self.dtype), np.arange(len(rows))

    def fast(self, densities: Densities, rows: Floats) -> tuple[Floats, Indices]:
        """The result for complete, ordinary rows, and the positions of the others."""
        linear = self._is_linear(densities)
        if linear and (plan := plan_linear(densities, *self._sizes(rows), np.ones(rows.shape[1], bool))):
            return self._run(plan, rows, densities.linear.offsets)
        if not linear and (plan := plan_distances(densities, *self._sizes(rows))):
            return self._run(plan, rows, *densities.quadratic.terms)
        result, all_flagged = np.empty((len(rows), len(self.log_priors)), self.dtype), [_NO_ROWS]
        for block in row_blocks(len(rows), block_rows(max(densities.means.shape))):
            scores, flagged = _numpy_block(densities, rows[block], self.log_priors, linear)
            result[block] = self._finish(scores)
            all_flagged.append(flagged + block.start)
        return result, np.concatenate(all_flagged)

    def careful(self, densities: Densities, rows: Floats, numbering: Indices) -> Floats:
        """Rows that share a pattern of missing values get a fast pass of their own, under its marginal."""
        result, left = np.empty((len(rows), len(self.log_priors)), self.dtype), []
        for members, marginal, part in densities.by_pattern(rows):
            if marginal is None:
                left.append(members)
            else:
                result[members], flagged = self.fast(marginal, part)
                left.append(members[flagged])
        if (rest := np.sort(np.concatenate(left))).size:
            scores = densities.log_densities(densities.scattered_distances(rows[rest]))
            result[rest] = self._finish(_sound(scores, self.log_priors, numbering[rest]))
        return result

    def _is_linear(self, densities: Densities) -> bool:
        return densities.is_linear and self.output != "scores"

    def _sizes(self, rows: Floats) -> tuple[int, int]:
        return len(rows), round(len(rows) * self.scale)

    def _run(
        self, plan: "Plan", rows: Floats, offsets: Floats, *decay: Floats | None
    ) -> tuple[Floats, Indices]:
        normalise, limit = self.output == "posterior", HUGE_SCORE if decay else np.inf
        return plan.run(
            rows, offsets + self.log_priors, *decay, normalise=normalise, limit=limit, dtype=self.dtype
        )

    def _finish(self, scores: Floats) -> Floats:
        return softmax(scores) if self.output == "posterior" else scores


def _numpy_block(
    densities: Densities, rows: Floats, log_priors: Floats, linear: bool
) -> tuple[Floats, Indices]:
    if linear:
        scores, limit = densities.linear.scores(rows, log_priors), np.inf
    else:
        scores, limit = densities.quadratic.scores(densities.kept_columns(rows)), HUGE_SCORE
    # One dot product clears the usual block, since NaN fails the comparison. Dropped columns need a look.
    cells, whole = scores.ravel("K"), len(densities.kept) == rows.shape[1]
    if cells @ cells < limit**2 and (whole or np.isfinite(rows).all()):
        scores += log_priors
        return scores, _NO_ROWS
    ordinary = np.isfinite(scores).all(axis=1) & np.isfinite(rows).all(axis=1)
    scores += log_priors
    return scores, np.flatnonzero(~(ordinary & (np.abs(scores.max(axis=1)) <= limit)))


def _through_distances(
    densities: Densities, cells: Cells, numbering: Indices, log_priors: Floats
) -> tuple[Floats, Distances]:
    check_cells(cells.numbers, numbering, cells.allow_missing)
    distances = densities.distances(cells.numbers, cells.job_rows)
    return softmax(_sound(densities.log_densities(distances), log_priors, numbering)), distances


def _amended(distances: Distances, rows: Indices, redone: Distances) -> Distances:
    squared, log_determinants, dimensions = distances
    amended = Distances(
        squared, np.tile(log_determinants, (len(squared), 1)), np.full((len(squared), 1), dimensions)
    )
    for whole, part in zip(amended, redone, strict=True):
        np.asarray(whole)[rows] = part
    return amended


def _sound(log_densities: Floats, log_priors: Floats, numbering: Indices) -> Floats:
    """The scores, unless a row's are lost to overflow or rounding."""
    scores, cells = log_densities + log_priors, log_densities.ravel("K")
    if cells @ cells < HUGE_SCORE**2:
        return scores
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    lost = (np.abs(best) > HUGE_SCORE) & (best - second < SAFE_LEAD + SCORE_ROUNDING * np.abs(best))
    lost |= ~np.isfinite(log_densities).all(axis=1)
    if lost.any():
        raise RowError(
            int(numbering[lost.argmax()]),
            "lies so far from every class that its distances overflow or cannot be told apart. "
            "Check its values and their units.",
        )
    return scores
