"""Cross-validation of any scikit-learn classifier."""

import hashlib
import pickle
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.folds import Folds
from discrimen.analysis.evaluation.rates import evaluation_of
from discrimen.analysis.evaluation.scored_rows import losses_of_rows
from discrimen.analysis.evaluation.tally import Tally
from discrimen.bayes.loss import Loss
from discrimen.bayes.posterior import softmax
from discrimen.bayes.probabilities import read_probabilities
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import Coded, encode
from discrimen.data.inputs import read_table
from discrimen.data.labelled import Labelled
from discrimen.data.labels import match_labels, read_labels
from discrimen.data.rows import Rows
from discrimen.data.splits import NEVER
from discrimen.data.target import class_order, is_categorical
from discrimen.errors import DiscrimenWarning, InputError, warn
from discrimen.gaussian.fitting.fit import class_priors
from discrimen.results.display import Result, TextTable


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """What models that never saw a row made of it. It prints as its evaluation.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    probabilities : ndarray of shape (n_rows, n_classes)
        Out of fold; NaN for a row that was never held out.
    folds : ndarray of shape (n_rows,)
        The fold in which each row was held out, from 0; −1 for the only row or group of a class, and with
        `time` for the earliest rows.
    evaluation : Evaluation
    """

    classes: Labels
    probabilities: Floats
    folds: Indices
    evaluation: Evaluation

    def _remarks(self) -> Iterator[str]:
        yield f"Cross-validated in {self.folds.max() + 1} folds."
        yield from self.evaluation._remarks()

    def _tables(self) -> Iterator[TextTable]:
        return self.evaluation._tables()


def cross_validate(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    loss: Loss | None = None,
    data: Any = None,
) -> CrossValidation:
    """Predict each row with a copy of a classifier that was fitted without it.

    There are 10 folds, or 5 past 20,000 cells. They are stratified, and the same on every run. Copies of
    a row are held out together, and in a table so are near copies.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is cloned for each fold. Selection and tuning are honest only if they happen inside its ``fit``.
        Without `time`, discrimen's own estimators keep the priors of all rows in each fold.
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    groups : array-like of shape (n_rows,), optional
        The person or batch of each row. Whole groups are held out, the intervals allow for them, and a
        ``fit`` that takes groups gets them.
    time : array-like of shape (n_rows,), optional
        Dates or numbers, in any order. Five consecutive blocks are then each judged by a model of strictly
        earlier rows, and a ``fit`` that takes time gets it.
    loss : LossTable, mapping, data frame or array-like, optional
        As in `evaluate`.
    data : data frame or mapping, optional
        The columns that the loss table names. The default is `X`.

    Returns
    -------
    CrossValidation
    """
    from sklearn.base import clone
    from sklearn.utils import _safe_indexing, indexable  # Both are in scikit-learn's public reference.

    method = _scoring_method(estimator)
    labels, (X,) = read_labels(y), indexable(X)
    (classes, codes), shape = labels, getattr(X, "shape", None) or (len(X), np.size(X[:1]))
    if shape[0] != len(codes):
        raise InputError(f"X has {shape[0]:,} rows and y has {len(codes):,} labels. Give one label per row.")
    is_ours, ones = hasattr(estimator, "_specification"), np.ones(len(codes))
    given = getattr(estimator, "priors", None) if is_ours else None
    priors = class_priors(classes, np.bincount(codes).astype(np.float64), given, is_categorical(y))
    rows = _as_rows(X, labels).given(groups, time)
    losses = losses_of_rows(loss, classes, X if data is None else data, len(codes))
    folds = Folds.of(rows, np.arange(len(rows)), int(np.prod(shape)))
    if folds.never_judged:
        warn(folds.never_judged)
    metadata = {
        parameter: values
        for name, values in (("groups", rows.groups and rows.groups.codes), ("time", rows.time))
        if values is not None
        for parameter in _parameters_for(name, estimator)
    }

    probabilities = np.full((len(codes), len(classes)), np.nan)
    for fold in folds:
        model, (rest, held, seen) = clone(estimator), fold
        if is_ours:
            model.priors = folds.priors(fold, ones, None if given is None else priors)
        known = _safe_indexing(y, rest) if is_categorical(y) else classes[codes[rest]]
        with warnings.catch_warnings():
            # One has been given already, and the other's remedy is met by the whole table.
            warnings.filterwarnings("ignore", "Rows that stand next|The fit ignored", DiscrimenWarning)
            model.fit(_safe_indexing(X, rest), known, **{name: of[rest] for name, of in metadata.items()})
        output: Floats = np.asarray(getattr(model, method)(_safe_indexing(X, held)), np.float64)
        if method == "decision_function":
            output = softmax(output if output.ndim == 2 else np.column_stack([np.zeros(len(held)), output]))
        if output.shape != (len(held), len(seen)):
            raise InputError(f"The estimator's {method} has no column for each class. Give one that has.")
        probabilities[held], order = 0, match_labels(classes[seen], model.classes_, "a fit")
        probabilities[np.ix_(held, seen)] = read_probabilities(output)[:, order]
    dealt = folds.splits.folds
    tally = Tally.of(probabilities, labels, classes, losses, ones * (dealt != NEVER), groups=folds.clusters)
    evaluation = evaluation_of(tally)._in_order(class_order(y))
    return CrossValidation(classes, Labelled.of(probabilities, classes), dealt, evaluation)


def _as_rows(X: Any, labels: Coded) -> Rows:
    """A table's cells. Of texts, images and sparse rows, only which are equal."""
    with suppress(TypeError, ValueError), warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
        cells, _ = read_table(X)
        return Rows(cells.numbers, labels, categories=cells.categories)
    if hasattr(X, "tocsr"):
        items: Any = (np.append(row.indices, row.data) for row in X.tocsr().sorted_indices())
    else:
        items = X if isinstance(X, list | tuple) else np.asarray(X)
    contents = encode(np.array([hashlib.sha256(_content(item)).hexdigest() for item in items]))
    # Twice, since rows of a single column would be expected to coincide, as in a table of counts.
    return Rows(np.empty((len(labels.codes), 0)), labels, categories=(contents, contents))


def _content(item: Any) -> bytes:
    if isinstance(item, list | tuple) or getattr(item, "dtype", None) == np.dtype(object):
        return repr([_content(part) for part in item]).encode()
    return item.tobytes() if isinstance(item, np.ndarray) else pickle.dumps(item)


def _scoring_method(estimator: Any) -> str:
    name = type(estimator).__name__
    remedy = "For probabilities, wrap it in scikit-learn's CalibratedClassifierCV."
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise InputError(f"A {name} cannot be fitted. Give an estimator, such as AutoDiscriminant().")
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    if not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{name} has neither predict_proba nor decision_function. Give a classifier that has."
        )
    warn(
        f"{name} has no predict_proba, so its scores are read as logits. Error rates hold, but log loss, "
        f"calibration and costs do not. {remedy}"
    )
    return "decision_function"


def _parameters_for(metadata: str, estimator: Any) -> Iterator[str]:
    """The names under which a fit takes groups or time: its own, its splitter's, or its steps'."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import get_routing_for_object

    if get_config()["enable_metadata_routing"]:
        yield from get_routing_for_object(estimator).consumes("fit", [metadata])
        return
    for name, step in getattr(estimator, "steps", ()):
        yield from (f"{name}__{parameter}" for parameter in _parameters_for(metadata, step))
    if hasattr(estimator, "fit") and (
        metadata in signature(estimator.fit).parameters
        or get_routing_for_object(getattr(estimator, "cv", None)).consumes("split", [metadata])
    ):
        yield metadata
