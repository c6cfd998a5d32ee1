"""Running densities over any number of rows: by kernel or NumPy, with care for the rows that need it."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import softmax
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.cells import Cells, check_cells
from discrimen.errors import RowError
from discrimen.gaussian.covariance.factors import DenseFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.kernels import worth_compiling
from discrimen.kernels.threads import row_blocks

# "relative" scores may differ from the full ones by a constant per row.
Output: TypeAlias = Literal["scores", "relative", "posterior"]

# Past this size a quadratic score is sound only if it leads by a margin that its rounding cannot undo.
HUGE_SCORE = 1e10
SAFE_LEAD = 40.0
SCORE_ROUNDING = 1e-12
# Past this many cells of means, whitening once by BLAS beats the kernel, which whitens for each class.
_FEW_MEANS = 2048
_NO_ROWS = np.empty(0, dtype=np.intp)


def score_rows(
    densities: Densities, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
) -> Floats:
    """(n_rows, n_classes) scores or posteriors. A fast pass flags the rows that a careful one redoes."""
    rows = cells.numbers
    linear = densities.is_linear and output != "scores"
    normalise = output == "posterior"
    with np.errstate(all="ignore"):
        if normalise and len(rows) == 1 and (scores := _one_row(densities, rows[0])) is not None:
            return softmax(scores + log_priors).astype(dtype, copy=False)[None]
        by = _by_kernel if _suits_kernel(densities, cells.job_rows or len(rows), linear) else _by_numpy
        result, flagged = by(densities, rows, log_priors, linear, normalise, dtype)
        for block in row_blocks(len(flagged), careful_rows(densities)) if flagged.size else ():
            chosen = flagged[block]
            scores = _careful(
                densities, rows[chosen].astype(np.float64), chosen, log_priors, cells.allow_gaps
            )
            result[chosen] = softmax(scores) if normalise else scores
    return result


def careful_rows(densities: Densities) -> int:
    """How many rows with gaps to take at once: many, so that they share patterns."""
    n_classes, n_features = densities.means.shape
    return 8 * block_rows(n_features * (n_classes if densities.shared else 1))


def _one_row(densities: Densities, row: Floats) -> Floats | None:
    """An ordinary row's scores in the fewest NumPy calls, which are its whole cost; None for any other."""
    if densities.is_linear and not densities.linear.is_stiff:
        scores = densities.linear.about_centre(row)
    elif densities.small_triangles is not None:
        whitened = densities.small_triangles @ (row - densities.means)[:, :, None]
        scores = densities.quadratic.terms.at((whitened.mT @ whitened).ravel())
    else:
        return None
    return scores if len(densities.kept) == len(row) and scores.dot(scores) < HUGE_SCORE**2 else None


def _suits_kernel(densities: Densities, n_rows: int, linear: bool) -> bool:
    n_classes, n_features = densities.means.shape
    cells = n_rows * n_features
    if not cells or not worth_compiling(cells, cells * n_classes * (1 if linear else n_features // 2)):
        return False
    if linear:
        return not densities.linear.is_stiff
    if densities.shared and isinstance(densities.factors[0], DenseFactor):
        return densities.means.size <= _FEW_MEANS
    return bool(densities.whiteners)


def _by_kernel(
    densities: Densities, rows: Floats, log_priors: Floats, linear: bool, normalise: bool, dtype: Any
) -> tuple[Floats, Indices]:
    from discrimen.kernels.scores import linear_scores, quadratic_scores

    if linear:
        form = densities.linear
        offsets = form.offsets + log_priors
        return linear_scores(
            rows, form.centre, form.weights, offsets, normalise=normalise, limit=np.inf, dtype=dtype
        )
    terms = densities.quadratic.terms
    arrays = (densities.means, densities.whiteners, terms.offsets + log_priors, terms.slopes, terms.rates)
    return quadratic_scores(rows, *arrays, normalise=normalise, limit=HUGE_SCORE, dtype=dtype)


def _by_numpy(
    densities: Densities, rows: Floats, log_priors: Floats, linear: bool, normalise: bool, dtype: Any
) -> tuple[Floats, Indices]:
    step = block_rows(max(densities.means.shape))
    if len(rows) <= step:
        scores, flagged = _numpy_block(densities, rows, log_priors, linear)
        return (softmax(scores) if normalise else scores).astype(dtype, order="C", copy=False), flagged
    result, all_flagged = np.empty((len(rows), len(log_priors)), dtype=dtype), []
    for block in row_blocks(len(rows), step):
        result[block], flagged = _by_numpy(densities, rows[block], log_priors, linear, normalise, dtype)
        all_flagged.append(flagged + block.start)
    return result, np.concatenate(all_flagged)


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


def _careful(
    densities: Densities, rows: Floats, numbering: Indices, log_priors: Floats, allow_gaps: bool
) -> Floats:
    check_cells(rows, numbering, allow_gaps)
    scores = densities.log_densities(rows)
    lost = ~np.isfinite(scores).all(axis=1)
    scores += log_priors
    second, best = np.sort(scores, axis=1)[:, -2:].T
    lost |= (np.abs(best) > HUGE_SCORE) & (best - second < SAFE_LEAD + SCORE_ROUNDING * np.abs(best))
    if lost.any():
        raise RowError(
            int(numbering[lost.argmax()]),
            "lies so far from every class that its distances overflow or cannot be told apart. "
            "Check its values and their units.",
        )
    return scores
