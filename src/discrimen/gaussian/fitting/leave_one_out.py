"""Each row's posterior under the model fitted to all the other rows, with the priors held fixed."""

from dataclasses import replace

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.bayes.priors import log_of
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.cells import Cells
from discrimen.data.rows import Rows
from discrimen.errors import InputError
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import downdate, squares
from discrimen.gaussian.density.scoring import score_rows
from discrimen.gaussian.fitting.estimate import SingularClassError
from discrimen.gaussian.fitting.fit import Fit, fit_gaussian
from discrimen.kernels.threads import row_blocks

MAX_REFITS = 2_000
# A row that leaves less than this share of a determinant takes the closed form's digits with it.
_LEAST_REMAINDER = 1e-5


def leave_one_out(rows: Rows, fit: Fit) -> Floats:
    """(n_rows, n_classes) posteriors for the rows behind `fit`.

    Removing a row is a rank-one change to the covariance, unless the options mix its entries.
    Those fits, and the few rows that dominate a direction, are refitted; the result is exact either way.
    A selection of columns is repeated without each row, so `rows` has every column.
    """
    options = fit.options
    scores = np.full((len(rows), len(fit.priors)), np.nan)
    if not (
        options.select
        or options.shrinkage
        or options.diagonal
        or options.rank
        or options.needs_rows
        or fit.screening.floor.any()
    ):
        for k in range(scores.shape[1]):
            members = np.flatnonzero(rows.labels.codes == k)
            _closed_form(rows.numbers, members, k, fit, scores)
    scores += log_of(fit.priors)
    pending = np.flatnonzero(np.isnan(scores).any(axis=1))
    if len(pending) > MAX_REFITS:
        raise InputError(
            "leave_one_out has no closed form with select, shrinkage, diagonal, rank, covariance_estimator "
            f"or a singular covariance, and refits at most {MAX_REFITS:,} rows. "
            "Use cross_val_predict instead."
        )
    for row in pending:
        scores[row] = _refit(rows, int(row), fit)
    return softmax(scores)


def _closed_form(numbers: Floats, members: Indices, k: int, fit: Fit, scores: Floats) -> None:
    """Fill in the scores of class k's rows, leaving NaN where they cannot be trusted."""
    moments, options = fit.estimation.moments, fit.estimation.options
    own = np.arange(len(moments.classes)) == k
    weight = moments.weight - own
    if weight[k] < 2:
        return
    # The divisors of one row fewer, with that row's scatter still in: the matrix A of the downdate.
    estimation = replace(fit.estimation, moments=replace(moments, weight=weight))
    densities = estimation.with_screening(fit.screening)
    own_multiples, pooled_multiple = options.blend(weight)
    stretch = moments.weight[k] / weight[k]
    steps = (1 - options.reg_param) * stretch * (own_multiples * own + pooled_multiple)
    for block in row_blocks(len(members), block_rows(densities.means.size)):
        uu, ue, ee = _inner_products(densities, numbers[members[block]], k, np.where(own, stretch, 1.0))
        with np.errstate(all="ignore"):
            distances, remainders = downdate(uu, ue, ee, steps)
            remainders[remainders < _LEAST_REMAINDER] = np.nan
            terms = densities.profile.terms(
                densities.log_determinants + np.log(remainders), len(densities.kept)
            )
            scores[members[block]] = terms.at(distances)


def _inner_products(
    densities: Densities, rows: Floats, k: int, stretch: Floats
) -> tuple[Floats, Floats, Floats]:
    """Of u, a row's offset from each class mean without it, and e, its offset from its own class's mean."""
    means = densities.means[:, densities.kept]
    errors, steps = rows[:, densities.kept] - means[k], means[k] - means
    if densities.shared:
        whitened = densities.factors[0].whiten(errors)[:, None]
        shifts = densities.factors[0].whiten(steps)
    else:
        whitened = np.stack([factor.whiten(errors) for factor in densities.factors], axis=1)
        shifts = np.array(
            [factor.whiten(step) for factor, step in zip(densities.factors, steps, strict=True)]
        )
    offsets = whitened * stretch[:, None] + shifts
    return squares(offsets), (offsets * whitened).sum(axis=2), squares(whitened)


def _refit(rows: Rows, row: int, fit: Fit) -> Floats:
    others = rows.take(np.arange(len(rows)) != row)
    present = np.bincount(others.labels.codes, minlength=len(fit.priors)) > 0
    scores = np.where(present, log_of(fit.priors), -np.inf)
    if np.isfinite(scores).sum() > 1:
        priors = fit.priors[present] / fit.priors[present].sum()
        options = fit.options.with_rank_at_most(int(present.sum()) - 1)
        features = (fit.selection or fit.estimation).features
        try:
            refitted = fit_gaussian(others, options, features, priors, hold_out=False)
        except SingularClassError as error:
            raise SingularClassError(f"Without row {row}: ", *error.args) from None
        cells = Cells(refitted.estimation.features.narrow(rows.numbers[[row]]))
        scores[present] = score_rows(refitted.scoring, cells, log_of(priors), "relative")[0]
    elif not np.isfinite(scores).any():
        raise InputError(f"Without row {row}, no class with a positive prior has rows. Change the priors.")
    return scores
