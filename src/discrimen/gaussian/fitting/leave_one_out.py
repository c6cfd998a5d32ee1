"""Each row's posterior under the model fitted to all the other rows, with the priors held fixed."""

from dataclasses import replace

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.bayes.priors import log_of
from discrimen.errors import InputError, listing
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import downdate, squares
from discrimen.gaussian.density.scoring import score_rows
from discrimen.gaussian.fitting.estimate import SingularClassError
from discrimen.gaussian.fitting.gaussian_fit import Fit, fit_gaussian
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Mask, block_rows
from discrimen.rows.cells import Cells
from discrimen.rows.rows import Rows

MAX_REFITS = 2_000
# A row that leaves less than this share of a determinant takes the closed form's digits with it.
_LEAST_REMAINDER = 1e-5


def leave_one_out(rows: Rows, fit: Fit) -> Floats:
    """(n_rows, n_classes) posteriors for the rows behind `fit`. A row with a group is left out with it.

    Removing a row is a rank-one change to the covariance, unless the options mix its entries. Those fits,
    whole groups and the few rows that dominate a direction are refitted; the result is exact either way.
    A selection of columns is repeated each time, so `rows` has every column.
    """
    scores = np.full((len(rows), len(fit.priors)), np.nan)
    units = np.arange(len(rows)) if rows.groups is None else rows.groups.codes
    if _has_closed_form(fit):
        is_alone = np.bincount(units)[units] == 1
        for k in range(len(fit.priors)):
            members = np.flatnonzero((rows.labels.codes == k) & is_alone)
            scores[members] = _closed_form(rows.numbers[members], k, fit) + log_of(fit.priors)

    pending = np.unique(units[np.isnan(scores).any(axis=1)])
    if len(pending) > MAX_REFITS:
        raise InputError(
            "leave_one_out has no closed form with groups, select, shrinkage, diagonal, rank, robust, "
            f"covariance_estimator or a singular covariance, and refits at most {MAX_REFITS:,} times. "
            "Use cross_val_predict instead."
        )
    for unit in pending:
        name = f"row {unit}" if rows.groups is None else f"group {listing([rows.groups.levels[unit]])}"
        scores[units == unit] = _refit(rows, units == unit, fit, name)
    return softmax(scores)


def _has_closed_form(fit: Fit) -> bool:
    options = fit.options
    mixes_entries = options.shrinkage or options.diagonal or options.rank or fit.screening.floor.any()
    return not (mixes_entries or options.needs_rows or options.select or options.robust)


def _closed_form(numbers: Floats, k: int, fit: Fit) -> Floats:
    """The log likelihoods of some rows of class k, with NaN where they cannot be trusted."""
    moments = fit.estimation.moments
    options = fit.estimation.options
    scores = np.full((len(numbers), len(moments.classes)), np.nan)
    is_own = np.arange(len(moments.classes)) == k
    weight = moments.weight - is_own
    if weight[k] < 2 or not len(numbers):
        return scores

    # The divisors of one row fewer, with that row's scatter still in: the matrix A of the downdate.
    estimation = replace(fit.estimation, moments=replace(moments, weight=weight))
    densities = estimation.with_screening(fit.screening)
    own_multiples, pooled_multiple = options.blend(weight)
    # Without a row, its class's mean is this many times as far from it.
    stretch = moments.weight[k] / weight[k]
    steps = (1 - options.reg_param) * stretch * (own_multiples * is_own + pooled_multiple)
    for block in row_blocks(len(numbers), block_rows(densities.means.size)):
        products = _inner_products(densities, numbers[block], k, np.where(is_own, stretch, 1.0))
        with np.errstate(all="ignore"):
            distances, remainders = downdate(*products, steps)
            remainders[remainders < _LEAST_REMAINDER] = np.nan
            log_determinants = densities.log_determinants + np.log(remainders)
            scores[block] = densities.profile.terms(log_determinants, densities.dimension).at(distances)
    return scores


def _inner_products(
    densities: Densities, rows: Floats, k: int, stretch: Floats
) -> tuple[Floats, Floats, Floats]:
    """u·u, u·e and e·e. u is a row's offset from each class mean without it, and e from its own class's."""
    means = densities.kept_columns(densities.means)
    errors = densities.kept_columns(rows) - means[k]
    steps = means[k] - means
    if densities.shared:
        whitened = densities.factors[0].whiten(errors)[:, None]
        shifts = densities.factors[0].whiten(steps)
    else:
        whitened = np.stack([factor.whiten(errors) for factor in densities.factors], axis=1)
        shifts = np.array([factor.whiten(steps[j]) for j, factor in enumerate(densities.factors)])
    offsets = whitened * stretch[:, None] + shifts
    return squares(offsets), (offsets * whitened).sum(axis=2), squares(whitened)


def _refit(rows: Rows, is_held: Mask, fit: Fit, name: str) -> Floats:
    """The scores of the held rows under a fit to the others. A class that has no others is ruled out."""
    others = rows.take(~is_held)
    is_present = np.bincount(others.labels.codes, minlength=len(fit.priors)) > 0
    log_priors = np.where(is_present, log_of(fit.priors), -np.inf)
    scores = np.tile(log_priors, (int(is_held.sum()), 1))
    n_possible = np.count_nonzero(np.isfinite(log_priors))
    if not n_possible:
        raise InputError(f"Without {name}, no class with a positive prior has rows. Change the priors.")
    if n_possible == 1:
        return scores

    priors = fit.priors[is_present] / fit.priors[is_present].sum()
    options = fit.options.with_rank_at_most(len(priors) - 1)
    features = (fit.selection or fit.estimation).features
    try:
        refitted = fit_gaussian(others, options, features, priors, hold_out=False)
    except SingularClassError as error:
        raise SingularClassError(f"Without {name}: ", *error.args) from None
    cells = Cells(refitted.estimation.features.narrow(rows.numbers[is_held]))
    scores[:, is_present] = score_rows(refitted.scoring, cells, log_of(priors), "relative")
    return scores
