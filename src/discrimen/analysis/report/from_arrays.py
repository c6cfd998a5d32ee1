"""The report, from Python."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.scored_rows import losses_of_rows
from discrimen.analysis.evaluation.tally import take_losses
from discrimen.analysis.outputs import outputs
from discrimen.analysis.report.study import Study
from discrimen.bayes.loss import Loss
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.inputs import read_optional_labels, read_table
from discrimen.data.rows import Rows, read_weights
from discrimen.data.spelling import warn_about_spelling
from discrimen.errors import InputError, require_extra, warn
from discrimen.io.rows.layout import Layout
from discrimen.specification import Automatic, Specification


def report(
    X: Any,
    y: ArrayLike,
    path: str | os.PathLike[str],
    *,
    estimator: Any = None,
    loss: Loss | None = None,
    data: Any = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    ids: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    json: str | os.PathLike[str] | None = None,
) -> None:
    """Write one page on what separates the classes and how well a model does. Needs the extra ``plot``.

    Rows without a label are left out, and for LDA and QDA so are incomplete rows. The page says how many.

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
    time : array-like of shape (n_rows,), optional
        Dates or numbers, in any order. Each row is then judged by a model of strictly earlier rows.
    ids : array-like of shape (n_rows,), optional
        What to call the rows to check. The default is their positions, from 0.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies: weight 3 equals three copies of the row.
    json : path-like, optional
        Also write the figures to this file.
    """
    require_extra("plot", "matplotlib", "jinja2")
    from discrimen.analysis.report.page import write_report

    specification = _specification(estimator)
    cells, features = read_table(X)
    n_rows, target = len(cells.numbers), str(getattr(y, "name", None) or "the class")
    features = replace(features, numeric=features.names).with_target(y)
    if not features.n_columns:
        raise InputError("X has no columns. Give a table of rows × features.")
    if ids is not None and np.shape(ids) != (n_rows,):
        raise InputError(f"ids has shape {np.shape(ids)}. Give a name for each of {n_rows:,} rows.")
    weights = read_weights(sample_weight, n_rows)
    everyone = Rows(cells.numbers, read_optional_labels(y), weights, cells.categories).given(groups, time)
    layout = Layout(target, features, None, None, specification.complete_only)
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
        classifier = specification.fit(rows, features)
        warn_about_spelling(classifier.classes, classifier.features)
        classifier = replace(classifier, notes=classifier.notes + left_out.notes)
        study = Study("a table", target, rows, features, specification, classifier, names_at, losses_at, str)
        assert page is not None
        write_report(study, page, figures)


def _specification(estimator: Any) -> Specification:
    if estimator is None:
        return Automatic()
    if not hasattr(estimator, "_specification") or isinstance(estimator, type):
        raise InputError(
            f"estimator is a {type(estimator).__name__}. Give one of discrimen's, such as "
            "LinearDiscriminantAnalysis(). For any other classifier, use cross_validate."
        )
    return estimator._specification()
