"""Cross-validation of any scikit-learn classifier."""

import hashlib
import pickle
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluating import Settings, evaluate_rows
from discrimen.analysis.evaluation.evaluation import Evaluation, evaluation_of
from discrimen.analysis.evaluation.folds import Fold, Folds, as_the_fit_sees
from discrimen.analysis.evaluation.scored_rows import RowLosses, ScoredRows, positive_position
from discrimen.analysis.other_models import probabilities_by, scoring_method
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import log_of
from discrimen.errors import DiscrimenWarning, HoldingOutWarning, InputError, listing, warn
from discrimen.gaussian.fitting.gaussian_fit import class_priors
from discrimen.model import Predictor
from discrimen.results.display import Answer, Result, TextTable, answers_of, remarks_of, tables_of
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.coded import Coded, encode
from discrimen.rows.labelled import Labelled
from discrimen.rows.labels import match_labels, read_labels
from discrimen.rows.rows import Rows, read_weights
from discrimen.rows.splits import NEVER
from discrimen.rows.target import class_order, is_categorical
from discrimen.specification import Specified, specification_for
from discrimen.table.inputs import read_table, with_groups_and_time
from discrimen.table.schema import Schema


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """What models that never saw a row made of it. It prints as its evaluation.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    probabilities : ndarray of shape (n_rows, n_classes)
        Out of fold; NaN for a row that was never held out. Where a splitter holds a row out several times,
        their mean.
    folds : ndarray of shape (n_rows,)
        The first fold in which each row was held out, from 0; −1 for the only row or group of a class, and
        with `time` for the earliest rows.
    evaluation : Evaluation
        Of each fold's own probabilities. A row counts once, however often it was held out.
    """

    classes: Labels
    probabilities: Floats
    folds: Indices
    evaluation: Evaluation
    _n_folds: int

    def _remarks(self) -> Iterator[str]:
        yield f"Cross-validated in {self._n_folds:,} folds."
        yield from remarks_of(self.evaluation)

    def _answers(self) -> Iterator[Answer]:
        yield from answers_of(self.evaluation)

    def _tables(self) -> Iterator[TextTable]:
        yield from tables_of(self.evaluation)


def cross_validate(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    loss: Loss | None = None,
    data: Any = None,
    cv: Any = None,
    sample_weight: ArrayLike | None = None,
    positive: Any = None,
) -> CrossValidation:
    """Predict each row with a copy of a classifier that was fitted without it.

    Unless `cv` is a splitter, the folds are stratified and the same on every run. Copies of a row are held
    out together, and in a table so are near copies.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is cloned for each fold. Selection and tuning are honest only if they happen inside its ``fit``.
        Without `time` or a splitter, discrimen's own estimators keep the priors of all rows in each fold.
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    groups : array-like of shape (n_rows,), optional
        The person or batch of each row. Whole groups are held out, the intervals allow for them, and a
        ``fit`` that takes groups gets them.
    time : array-like of shape (n_rows,), optional
        Dates or numbers, in any order. Consecutive blocks are then each judged by a model of strictly
        earlier rows, and a ``fit`` that takes time gets it.
    loss : LossTable, mapping, data frame or array-like, optional
        As in `evaluate`.
    data : data frame or mapping, optional
        The columns that the loss table names. The default is `X`.
    cv : int, scikit-learn splitter, or iterable of (train, test) positions, optional
        The number of folds: by default 10, or 5 with `time` or past 20,000 cells. A splitter gets `groups`,
        and its folds are taken as they are.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies, for the fits and for the figures. A row is held out with all of its weight.
    positive : class label, optional
        As in `evaluate`.

    Returns
    -------
    CrossValidation
    """
    from sklearn.utils import indexable

    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise InputError(
            f"A {type(estimator).__name__} cannot be fitted. Give an estimator, such as AutoDiscriminant()."
        )
    method = scoring_method(estimator)
    (X,) = indexable(X)
    rows, features = _read_rows(X, y, sample_weight)
    rows = with_groups_and_time(rows, groups, time)
    classes = rows.labels.levels
    position = positive_position(positive, classes)
    losses = RowLosses.of(loss, classes, X if data is None else data, len(rows))
    fits = _Fits(estimator, method, X, y, rows)

    if cv is None or isinstance(cv, Integral):
        to_deal = rows
        if features is not None and isinstance(estimator, Specified):
            to_deal = as_the_fit_sees(rows, np.arange(len(rows)), features, specification_for(estimator))
        own_folds = _own_folds(to_deal, X, cv)
        folds = list(own_folds)
        clusters = own_folds.clusters
        predictions = [fits.predict(fold, own_folds) for fold in folds]
    else:
        folds = _folds_of_splitter(cv, X, rows)
        clusters = rows.groups
        predictions = [fits.predict(fold, None) for fold in folds]

    judged = np.concatenate([fold.judged for fold in folds])
    probabilities = np.concatenate(predictions)
    times_judged = np.bincount(judged, minlength=len(rows))
    scored = ScoredRows(
        classes=classes,
        probabilities=probabilities,
        logs=log_of(probabilities),
        labels=rows.labels.take(judged),
        weights=rows.frequencies[judged] / times_judged[judged],
        groups=None if clusters is None else clusters.take(judged),
    ).with_decisions(None if losses is None else losses.take(judged))
    figures = evaluate_rows([scored], Settings(positive=position, class_order=class_order(y)))

    means = np.zeros((len(rows), len(classes)))
    np.add.at(means, judged, probabilities / times_judged[judged, None])
    means[times_judged == 0] = np.nan
    first_folds = np.full(len(rows), NEVER)
    for number in reversed(range(len(folds))):
        first_folds[folds[number].judged] = number
    evaluation = evaluation_of(figures, position)
    return CrossValidation(classes, Labelled.of(means, classes), first_folds, evaluation, len(folds))


class _Fits:
    """Fits a copy of the estimator to any fold."""

    def __init__(self, estimator: Any, method: str, X: Any, y: ArrayLike, rows: Rows) -> None:
        self._estimator = estimator
        self._method = method
        self._X = X
        self._y = y
        self._rows = rows
        self._metadata = _metadata_for(estimator, rows)

        # This also refuses labels that are no classes, whoever's the estimator is.
        given = getattr(estimator, "priors", None) if isinstance(estimator, Predictor) else None
        counts = np.bincount(rows.labels.codes, rows.frequencies).astype(np.float64)
        priors = class_priors(rows.labels.levels, counts, given, is_categorical(y))
        self._given_priors = None if given is None else priors

    def predict(self, fold: Fold, own_folds: Folds | None) -> Floats:
        """(n_judged, n_classes). A class that the fit did not see gets 0."""
        from sklearn.base import clone
        from sklearn.utils import _safe_indexing  # It is in scikit-learn's public reference.

        classes, codes = self._rows.labels
        model = clone(self._estimator)
        if own_folds is not None and isinstance(self._estimator, Predictor):
            model.priors = own_folds.priors(fold, self._rows.frequencies, self._given_priors)
        # A categorical type declares that the labels are classes, so the fit must see it.
        labels = (
            _safe_indexing(self._y, fold.fitted) if is_categorical(self._y) else classes[codes[fold.fitted]]
        )
        metadata = {name: values[fold.fitted] for name, values in self._metadata.items()}
        with warnings.catch_warnings(action="ignore", category=HoldingOutWarning):
            model.fit(_safe_indexing(self._X, fold.fitted), labels, **metadata)

        found = probabilities_by(self._method, model, _safe_indexing(self._X, fold.judged))
        probabilities = np.zeros((len(fold.judged), len(classes)))
        in_our_order = match_labels(classes[fold.classes], model.classes_, "a fit")
        probabilities[:, fold.classes] = found[:, in_our_order]
        return probabilities


def _own_folds(rows: Rows, X: Any, cv: Any) -> Folds:
    if cv is not None and (isinstance(cv, bool) or cv < 2):
        raise InputError(f"cv is {cv!r}. Give 2 or more folds, or a splitter such as StratifiedKFold().")
    folds = Folds.of(rows, np.arange(len(rows)), int(np.prod(_shape(X))), None if cv is None else int(cv))
    if folds.never_judged:
        warn(folds.never_judged)
    return folds


def _folds_of_splitter(cv: Any, X: Any, rows: Rows) -> list[Fold]:
    from sklearn.utils.metadata_routing import get_routing_for_object

    codes = rows.labels.codes
    if hasattr(cv, "split") and not isinstance(cv, str | type):
        takes_groups = rows.groups is not None and (
            get_routing_for_object(cv).consumes("split", ["groups"])
            or not hasattr(cv, "get_metadata_routing")
        )
        splits = cv.split(X, codes, rows.groups.codes if rows.groups and takes_groups else None)
    elif np.iterable(cv) and not isinstance(cv, str):
        splits = cv
    else:
        raise InputError(
            f"cv is {cv!r}. Give a whole number of folds, or a splitter such as StratifiedKFold()."
        )

    positions = np.arange(len(rows))
    folds = []
    for train, test in splits:
        fitted = positions[train]
        folds.append(Fold(fitted, positions[test], np.unique(codes[fitted])))
    if not any(len(fold.judged) for fold in folds):
        raise InputError("cv holds no row out. Give a splitter, or pairs of positions that are not used up.")
    _question_folds(folds, rows)
    return [fold for fold in folds if len(fold.judged)]


def _question_folds(folds: list[Fold], rows: Rows) -> None:
    """Say where a user's folds give the fit what it should not know, or keep a class from it."""
    classes, codes = rows.labels
    if any(np.isin(fold.judged, fold.fitted).any() for fold in folds):
        raise InputError("cv has a row in both parts of one fold. Give folds that hold their test rows out.")
    if rows.groups is not None:
        groups = rows.groups.codes
        if any(np.isin(groups[fold.judged], groups[fold.fitted]).any() for fold in folds):
            warn(
                "cv puts rows of one group in both parts of a fold, so the figures flatter for new groups. "
                "Give a number of folds, or a splitter such as GroupKFold()."
            )
    time = rows.time
    if time is not None and any(
        time[fold.fitted].max() > time[fold.judged].min(initial=np.inf) for fold in folds
    ):
        warn(
            "cv fits some folds to later rows than they judge, so the figures flatter for the future. Give a "
            "number of folds."
        )
    unseen = np.unique(np.concatenate([np.setdiff1d(codes[fold.judged], fold.classes) for fold in folds]))
    if unseen.size:
        warn(
            f"cv holds out every row of {listing(classes[unseen])} in some fold, which then gives that class "
            "no chance. Give a number of folds, or a splitter such as StratifiedKFold()."
        )


def _shape(X: Any) -> tuple[int, ...]:
    return tuple(getattr(X, "shape", None) or (len(X), np.size(X[:1])))


def _read_rows(X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Rows, Schema | None]:
    """A table's cells, in which to find copies. Of texts, images and sparse rows, only which are equal."""
    labels = read_labels(y)
    n_rows = _shape(X)[0]
    if n_rows != len(labels.codes):
        raise InputError(
            f"X has {n_rows:,} rows and y has {len(labels.codes):,} labels. Give one label per row."
        )
    rows = Rows(np.empty((n_rows, 0)), labels, read_weights(sample_weight, n_rows))
    with suppress(TypeError, ValueError), warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
        cells, features = read_table(X)
        return replace(rows, numbers=cells.numbers, categories=cells.categories), features
    # Twice, since rows of a single column would be expected to coincide, as in a table of counts.
    contents = _contents(X)
    return replace(rows, categories=(contents, contents)), None


def _contents(X: Any) -> Coded:
    """Equal for equal rows."""
    items: Any = X
    if hasattr(X, "tocsr"):
        items = (np.append(row.indices, row.data) for row in X.tocsr().sorted_indices())
    elif not isinstance(X, list | tuple):
        items = np.asarray(X)
    return encode(np.array([hashlib.sha256(_as_bytes(item)).hexdigest() for item in items]))


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, list | tuple) or getattr(item, "dtype", None) == np.dtype(object):
        return repr([_as_bytes(part) for part in item]).encode()
    return item.tobytes() if isinstance(item, np.ndarray) else pickle.dumps(item)


def _metadata_for(estimator: Any, rows: Rows) -> dict[str, Any]:
    """The groups, time and weights of all rows, under each name by which the estimator's fit takes them."""
    if rows.weights is not None and not _takes_weights(estimator):
        raise InputError(
            f"The fit of this {type(estimator).__name__} takes no sample_weight. Repeat the rows in place of "
            "weighting them, or give an estimator whose fit does."
        )
    given = {
        "groups": None if rows.groups is None else rows.groups.codes,
        "time": rows.time,
        "sample_weight": rows.weights,
    }
    return {
        parameter: values
        for name, values in given.items()
        if values is not None
        for parameter in _parameters_for(name, estimator)
    }


def _takes_weights(estimator: Any) -> bool:
    """In a pipeline, it is the last step that must."""
    if hasattr(estimator, "steps"):
        return _takes_weights(estimator.steps[-1][1])
    if _is_search(estimator):
        return _takes_weights(estimator.estimator)
    return any(_parameters_for("sample_weight", estimator))


def _is_search(estimator: Any) -> bool:
    """Such as GridSearchCV, which passes the parameters of its fit on."""
    return hasattr(estimator, "estimator") and hasattr(estimator, "refit")


def _parameters_for(metadata: str, estimator: Any) -> Iterator[str]:
    """The names under which a fit takes some metadata: its own, its splitter's, or its steps'."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import get_routing_for_object

    if get_config()["enable_metadata_routing"]:
        yield from get_routing_for_object(estimator).consumes("fit", [metadata])
        return
    for name, step in getattr(estimator, "steps", ()):
        yield from (f"{name}__{parameter}" for parameter in _parameters_for(metadata, step))
    if _is_search(estimator) and metadata == "sample_weight":
        yield from _parameters_for(metadata, estimator.estimator)
    elif hasattr(estimator, "fit"):
        splitter = get_routing_for_object(getattr(estimator, "cv", None))
        if metadata in signature(estimator.fit).parameters or splitter.consumes("split", [metadata]):
            yield metadata
