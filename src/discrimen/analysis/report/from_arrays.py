"""The report, from Python."""

import copy
import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluate import losses_of_rows
from discrimen.analysis.evaluation.tally import take_losses
from discrimen.analysis.outputs import outputs
from discrimen.analysis.report.study import Fitter, Study
from discrimen.auto.fit import fit_automatic
from discrimen.bayes.loss import Loss
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.features import Features
from discrimen.data.inputs import read_labels_with_gaps, read_table
from discrimen.data.rows import Rows, Source, read_groups, read_weights
from discrimen.data.spelling import warn_about_spelling
from discrimen.data.target import is_categorical
from discrimen.errors import AUTOMATIC, InputError, listing, require_extra, warn
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.io.rows.layout import Layout


def report(
    X: Any,
    y: ArrayLike,
    path: str | os.PathLike[str],
    *,
    estimator: Any = None,
    loss: Loss | None = None,
    data: Any = None,
    groups: ArrayLike | None = None,
    ids: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    json: str | os.PathLike[str] | None = None,
) -> None:
    """Write one page on what separates the classes and how well a model does. Needs the extra ``plot``.

    Rows without a label are left out, and for LDA and QDA so are rows with gaps. The page says how many.

    Parameters
    ----------
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    path : path-like
        The HTML page, which appears whole or not at all.
    estimator : one of discrimen's estimators, optional
        The model and its options, such as its priors. It stays as it is. The default is `AutoDiscriminant`.
    loss : LossTable, mapping, data frame or array-like, optional
        As in `evaluate`.
    data : data frame or mapping, optional
        The columns that the loss table names. The default is `X`.
    groups : array-like of shape (n_rows,), optional
        The person or batch of each row. Whole groups are held out, and the intervals allow for them.
    ids : array-like of shape (n_rows,), optional
        What to call the rows to check. The default is their positions, from 0.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies: weight 3 equals three copies of the row.
    json : path-like, optional
        Also write the figures to this file.
    """
    require_extra("plot", "matplotlib", "jinja2")
    from discrimen.analysis.report.page import write_report

    fit, options = _fitter(estimator)
    cells, features = read_table(X)
    n_rows, target = len(cells.numbers), str(getattr(y, "name", None) or "the class")
    features = replace(features, numeric=features.names, has_declared_classes=is_categorical(y))
    if not features.n_columns:
        raise InputError("X has no columns. Give a table of rows × features.")
    if options is not None and features.categorical:
        raise InputError(
            f"LDA and QDA take only numbers, not the text or categories in {listing(features.categorical)}. "
            "Leave those columns out, or use ",
            AUTOMATIC,
            ".",
        )
    if ids is not None and np.shape(ids) != (n_rows,):
        raise InputError(f"ids has shape {np.shape(ids)}. Give a name for each of {n_rows:,} rows.")
    weights, members = read_weights(sample_weight, n_rows), read_groups(groups, n_rows)
    everyone = Rows(cells.numbers, read_labels_with_gaps(y), weights, cells.categories, groups=members)
    layout = Layout(target, features, None, None, complete_only=options is not None)
    (rows, left_out), kept = layout.usable(everyone), np.flatnonzero(layout.is_usable(everyone))
    if left_out.lost_classes:
        warn(*left_out.lost_classes)

    def names_at(positions: Indices) -> list[str]:
        given = kept[positions]
        return [f"row {i}" for i in given] if ids is None else list(map(str, np.asarray(ids)[given]))

    def losses_at(positions: Indices) -> tuple[Labels, Floats] | None:
        aligned = losses_of_rows(loss, classifier.classes, X if data is None else data, n_rows)
        return take_losses(aligned, kept[positions])

    with outputs([os.fspath(path), None if json is None else os.fspath(json)], []) as (page, figures):
        classifier = fit(rows, features)
        warn_about_spelling(classifier.classes, classifier.features)
        classifier = replace(classifier, notes=classifier.notes + left_out.notes)
        study = Study("a table", target, rows, features, fit, options, classifier, names_at, losses_at, str)
        assert page is not None
        write_report(study, page, figures)


def _fitter(estimator: Any) -> tuple[Fitter, CovarianceOptions | None]:
    if estimator is None:
        return fit_automatic, None
    if not hasattr(estimator, "_fit_source") or isinstance(estimator, type):
        raise InputError(
            f"estimator is a {type(estimator).__name__}. Give one of discrimen's, such as "
            "LinearDiscriminantAnalysis(). For any other classifier, use cross_validate."
        )

    def fit(source: Source, features: Features) -> Classifier:
        scratch = copy.copy(estimator)
        scratch._fit_source(source, features)
        classifier: Classifier = scratch._classifier
        return classifier

    return fit, estimator._options() if hasattr(estimator, "_rule") else None
