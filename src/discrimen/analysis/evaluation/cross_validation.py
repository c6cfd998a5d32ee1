"""Cross-validation of any scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluate import losses_of_rows
from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.rates import evaluation_of
from discrimen.analysis.evaluation.tally import Tally
from discrimen.bayes.loss import Loss
from discrimen.bayes.posterior import softmax
from discrimen.bayes.probabilities import read_probabilities
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.labelled import Labelled
from discrimen.data.labels import match_labels, read_labels
from discrimen.data.rows import read_groups
from discrimen.data.sample import keys_of
from discrimen.data.splits import NEVER, deal_folds, folds_to_validate
from discrimen.data.target import is_categorical
from discrimen.errors import InputError, listing, warn
from discrimen.gaussian.fitting.fit import class_priors
from discrimen.results.display import Result, TextTable, rows_text


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """What models that never saw a row made of it. It prints as its evaluation.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    probabilities : ndarray of shape (n_rows, n_classes)
        Out of fold; NaN for a row that was never held out.
    folds : ndarray of shape (n_rows,)
        The fold in which each row was held out, from 0; −1 for the only row or group of a class.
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
    loss: Loss | None = None,
    data: Any = None,
) -> CrossValidation:
    """Predict each row with a copy of a classifier that was fitted without it.

    There are 10 folds, or 5 past 20,000 cells. They are stratified, and the same on every run.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is cloned for each fold. Selection and tuning are honest only if they happen inside its ``fit``.
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    groups : array-like of shape (n_rows,), optional
        The person or batch of each row. Whole groups are held out, the intervals allow for them, and a
        ``fit`` that takes groups gets them.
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
    class_priors(classes, np.bincount(codes).astype(np.float64), None, is_categorical(y))
    members = read_groups(groups, len(codes))
    losses = losses_of_rows(loss, classes, X if data is None else data, len(codes))
    folds = deal_folds(codes, members, keys_of(np.arange(len(codes))), folds_to_validate(int(np.prod(shape))))
    if (kept := folds == NEVER).any():
        warn(
            f"Never held out, since a class would have no rows left to fit: {rows_text(kept.sum())} of "
            f"{listing(classes[np.unique(codes[kept])])}. The figures leave them out."
        )

    probabilities = np.full((len(codes), len(classes)), np.nan)
    for fold in range(folds.max() + 1):
        held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        options = dict.fromkeys(_group_parameters(estimator), members.codes[rest]) if members else {}
        known = _safe_indexing(y, rest) if is_categorical(y) else classes[codes[rest]]
        fitted = clone(estimator).fit(_safe_indexing(X, rest), known, **options)
        output: Floats = np.asarray(getattr(fitted, method)(_safe_indexing(X, held)), np.float64)
        if method == "decision_function":
            output = softmax(output if output.ndim == 2 else np.column_stack([np.zeros(len(held)), output]))
        if output.shape != (len(held), len(classes)):
            raise InputError(f"The estimator's {method} has no column for each class. Give one that has.")
        probabilities[held] = read_probabilities(output)[:, match_labels(classes, fitted.classes_, "a fit")]
    weights = (~kept).astype(np.float64)
    tally = Tally.of(probabilities, labels, classes, losses, weights, groups=members)
    return CrossValidation(classes, Labelled.of(probabilities, classes), folds, evaluation_of(tally))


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


def _group_parameters(estimator: Any) -> Iterator[str]:
    """The names under which a fit takes groups: its own, its splitter's, or those of a pipeline's steps."""
    for name, step in getattr(estimator, "steps", ()):
        yield from (f"{name}__{parameter}" for parameter in _group_parameters(step))
    routing = getattr(getattr(estimator, "cv", None), "get_metadata_routing", None)
    if hasattr(estimator, "fit") and (
        "groups" in signature(estimator.fit).parameters
        or (routing and routing().consumes("split", ["groups"]))
    ):
        yield "groups"
