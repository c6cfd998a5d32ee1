"""The plain fits behind the joint statistics, and why a table may not support them."""

from dataclasses import replace
from functools import partial

import numpy as np

from discrimen.analysis.classical.significance import BoxM
from discrimen.data.features import Features
from discrimen.data.rows import Rows, Source
from discrimen.errors import InputError, listing
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import RootScatter
from discrimen.gaussian.fitting.estimate import Estimation, SingularClassError
from discrimen.gaussian.fitting.fit import Fit, fit_moments
from discrimen.results.display import count


def check_rows(moments: Moments, features: Features) -> None:
    if not features.n_numeric:
        raise InputError("There is no numeric column.")
    if len(moments.classes) < 2:
        raise InputError(
            "Fewer than two classes have a complete row. Leave out the columns with most missing values."
        )
    if moments.weight.sum() <= len(moments.classes):
        raise InputError("There are no more complete rows than classes. Weights count as frequencies.")


def fit_plainly(moments: Moments, features: Features, source: Source, n_varying: int) -> Fit:
    n_rows, n_classes = moments.weight.sum(), len(moments.classes)
    if n_rows - n_classes < n_varying:
        raise InputError(
            f"{n_varying:,} features and {n_classes:,} classes need {n_varying + n_classes:,} complete rows, "
            f"and there are {count(n_rows)}. With fewer, any classes would look perfectly separate."
        )
    fit = fit_moments(moments, CovarianceOptions(ddof=1), features, None, source)
    if fit.screening.floor.any():
        raise InputError(
            f"Column {features.list(np.flatnonzero(fit.screening.separating))}, alone or combined, has no "
            "spread within classes but differs between them. Leave it out if it gives the label away."
        )
    return fit


def box_m_of(pooled: Fit, source: Source) -> BoxM:
    moments, n_kept = pooled.estimation.moments, pooled.screening.rank
    small = moments.classes[moments.weight < n_kept + 1]
    if small.size:
        raise InputError(
            f"Each class needs more rows than the {n_kept} features. Too few are in {listing(small)}."
        )
    # Roots only where the pooled covariance needed their extra digits.
    roots = isinstance(moments.within, RootScatter)
    per_class = source.summarise(partial(Moments.of, form="per_class", roots=roots)).in_units(moments.unit)
    estimation = Estimation(per_class, CovarianceOptions(pooling=0, ddof=1), pooled.estimation.features)
    try:
        own = estimation.with_screening(pooled.screening)
    except SingularClassError as error:
        # Its remedy is for fitting, which is no help here.
        raise InputError(error.args[0]) from None
    return BoxM.of(pooled.densities.log_determinants - own.log_determinants, moments.weight - 1, n_kept)


def box_m_of_means(means: Rows, of_rows: Fit) -> BoxM:
    means, n_kept = replace(means, weights=None), of_rows.screening.rank
    features = replace(of_rows.estimation.features, has_declared_classes=True)
    try:
        return box_m_of(fit_plainly(Moments.of(means, "pooled"), features, means, n_kept), means)
    except InputError as error:
        raise InputError("Each group counts as one row. ", *error.args) from None
