"""A classifier from given means and covariances."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.priors import Priors, read_priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.gaussians import Gaussians
from discrimen.errors import InputError, listing
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.covariance.scatter import DenseScatter
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile
from discrimen.gaussian.density.typicality import HotellingDistribution, TypicalityModel
from discrimen.gaussian.fitting.estimate import SingularClassError
from discrimen.gaussian.fitting.rank import column_noise, stands_clear
from discrimen.rows.arrays import EPSILON, Floats, as_floats
from discrimen.rows.labels import column_classes
from discrimen.table.schema import Schema


def from_parameters(
    means: ArrayLike, covariance: ArrayLike, priors: Priors | None, classes: Iterable[Any] | None
) -> Classifier:
    """LDA if the classes share the covariance, and otherwise QDA. The classes are put in order."""
    centres = as_floats(means, "The means")
    matrices = as_floats(covariance, "The covariance")
    if centres.ndim != 2 or len(centres) < 2 or not centres.size or not np.isfinite(centres).all():
        raise InputError(
            f"The means have shape {centres.shape}. "
            "Give finite numbers, in one row for each of two or more classes."
        )
    n_classes, p = centres.shape
    if matrices.shape not in ((p, p), (n_classes, p, p)):
        raise InputError(
            f"The covariance has shape {matrices.shape}. Give {(p, p)} for a shared one, "
            f"or {(n_classes, p, p)} for one per class."
        )
    labels = column_classes(None, classes, n_classes)
    labels = np.arange(n_classes) if labels is None else labels
    if labels.dtype.kind == "O":
        raise InputError(f"The classes ({listing(labels)}) mix types. Give all text or all numbers.")
    shares = np.full(n_classes, 1 / n_classes) if priors is None else read_priors(priors, n_classes, labels)

    order = np.argsort(labels)
    matrices = matrices.reshape(-1, p, p)
    if len(matrices) == 1 or (matrices == matrices[0]).all():
        factors = [_factor(matrices[0], "The covariance")]
    else:
        factors = [_factor(matrices[k], f"The covariance of class {listing([labels[k]])}") for k in order]
    ones = np.ones(n_classes)
    densities = Densities(centres[order], np.arange(p), tuple(factors), Profile(ones))
    note = f"{'LDA' if densities.shared else 'QDA'} from given means and covariances."
    return Classifier(
        classes=labels[order],
        priors=shares[order],
        features=Schema.unnamed(p),
        scorer=Gaussians(densities),
        typicality_model=TypicalityModel(densities, HotellingDistribution(ones)),
        counts=None,
        notes=(note,),
        has_given_priors=priors is not None,
    )


def _factor(matrix: Floats, what: str) -> Factor:
    if np.isfinite(matrix).all() and (matrix.diagonal() > 0).all():
        deviation = np.sqrt(matrix.diagonal())
        correlation = DenseScatter(matrix).stretch(1 / deviation).matrix
        if np.abs(correlation - correlation.T).max() > 1e-6:
            raise InputError(f"{what} is not symmetric. Give the whole matrix, not a triangle or a factor.")
        covariance = Covariance.of(DenseScatter((correlation + correlation.T) / 2))
        with suppress(np.linalg.LinAlgError):
            factor = covariance.factor()
            if stands_clear(factor, column_noise(covariance, np.zeros(len(matrix)), EPSILON)):
                return factor.stretch(deviation)
    raise SingularClassError(
        f"{what} is not positive definite. Check its entries, drop redundant features, "
        "or add a little to its diagonal."
    )
