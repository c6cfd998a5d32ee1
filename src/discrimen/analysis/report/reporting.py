"""The report. `write_report` is its one entrance, for rows in memory and in files alike."""

import os
from typing import Any

from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.scored_rows import positive_position
from discrimen.analysis.outputs import Outputs, outputs
from discrimen.analysis.report.findings import Findings
from discrimen.analysis.report.study import Study
from discrimen.analysis.report.training_tables import InMemory, TrainingTable
from discrimen.bayes.loss import Loss
from discrimen.errors import InputError, require_extra
from discrimen.results.strict_json import to_json
from discrimen.specification import Automatic, Specification, Specified, specification_for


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
    positive: Any = None,
) -> None:
    """Write one page on what separates the classes and how well a model does. Needs the extra ``plot``.

    Rows without a label are left out, and for LDA and QDA so are incomplete rows. The page says how many.
    It also names single rows, so share it as you would the table.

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
    positive : class label, optional
        The class that the headlines, curves and figures are about. The default is the rarer of two.
    """
    require_extra("plot", "matplotlib", "jinja2")
    specification = _specification(estimator)
    table = InMemory(X, y, sample_weight, groups, time, ids, loss, data, specification.complete_only)
    with outputs(os.fspath(path), None if json is None else os.fspath(json), inputs=[]) as files:
        write_report(table, specification, positive, files)


def write_report(table: TrainingTable, specification: Specification, positive: Any, files: Outputs) -> None:
    """Fit the model to the whole table, cross-validate it, and write the page and any JSON."""
    from discrimen.analysis.report.page import report_page

    classifier = table.fit(specification)
    findings = Findings.of(
        Study(table, specification, classifier, positive_position(positive, classifier.classes))
    )
    if files.page is not None:
        files.page.write(report_page(findings).encode())
    if files.json is not None:
        files.json.write(to_json(findings.as_data()))


def _specification(estimator: Any) -> Specification:
    if estimator is None:
        return Automatic()
    if not isinstance(estimator, Specified) or isinstance(estimator, type):
        raise InputError(
            f"estimator is a {type(estimator).__name__}. Give one of discrimen's, such as "
            "LinearDiscriminantAnalysis(). For any other classifier, use cross_validate."
        )
    return specification_for(estimator)
