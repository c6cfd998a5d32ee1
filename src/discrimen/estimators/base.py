"""What all the estimators share."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError
from discrimen.model import Model, Predictor
from discrimen.rows.arrays import Floats, as_real, without_bfloat16
from discrimen.rows.cells import Cells
from discrimen.rows.coded import Coded
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows, Source, read_weights
from discrimen.specification import Specification
from discrimen.table.frames import has_names, header_of, is_pandas, is_records, names_of
from discrimen.table.inputs import read_training_frame, with_groups_and_time
from discrimen.table.schema import Schema
from discrimen.table.spelling import refuse_misspelt_labels, warn_about_spelling


class Discriminant(Predictor, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    priors: Priors | None
    _state: Any
    _allow_missing = True
    date_order: str | None = None  # a parameter of those that take dates
    # With metadata routing on, what a splitter is given reaches the fit too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "time": True}

    @property
    def _classifier(self) -> Classifier:
        if not self.__sklearn_is_fitted__():  # scikit-learn's check alone costs as much as scoring a row
            check_is_fitted(self)
        return self._fitted_classifier()

    def _specification(self) -> Specification:
        raise NotImplementedError

    def _fitted_classifier(self) -> Classifier:
        return self._state

    def _fit_source(self, source: Source, features: Schema) -> None:
        self._state = self._specification().fit(source, features)
        self.classes_ = self._state.classes.copy()

    def _replace_classifier(self, classifier: Classifier) -> None:
        self._state = classifier

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allow_missing
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    @property
    def model_(self) -> Model:
        """The fitted model, which needs no scikit-learn and takes rows with missing values."""
        return Model(self._classifier)

    @property
    def priors_(self) -> Floats:
        """The priors in use, of shape (n_classes,)."""
        return self.model_.priors

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Fit to labelled rows. If it fails, an earlier fit stays whole.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies: weight 3 equals three copies of the row.
        groups : array-like of shape (n_rows,), optional
            The person or batch that each row comes from. Choices made by holding rows out then hold whole
            groups out.
        time : array-like of shape (n_rows,), optional
            Dates or numbers, in any order. Those choices then judge each row by strictly earlier rows. The
            final model uses all rows.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            rows, features = self._read_training(X, y, sample_weight)
            counts = np.bincount(rows.labels.codes, rows.weights)
            refuse_misspelt_labels(
                dict(zip(rows.labels.levels.tolist(), counts.tolist(), strict=True)), features
            )
            self._fit_source(with_groups_and_time(rows, groups, time, self.date_order), features)
            warn_about_spelling(self.classes_, self._classifier.features)
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        """The log of `predict_proba`, accurate far past where the probabilities underflow.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        logs = super().predict_log_proba(X)
        if logs.dtype == np.float32:
            # scikit-learn requires a log of 0 wherever the float32 probability has rounded to 1.
            logs[logs >= -np.finfo(np.float32).epsneg / 2] = 0
        return logs

    def with_priors(self, priors: Priors) -> Self:
        """A fitted copy under other priors, by Bayes' rule and without a refit.

        Parameters
        ----------
        priors : array-like of shape (n_classes,), mapping or "equal"

        Returns
        -------
        estimator
        """
        changed = copy.copy(self)
        changed.priors = priors
        changed._replace_classifier(self._classifier.with_priors(priors))
        return changed

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _read_training(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, earlier: Schema | None = None
    ) -> tuple[Rows, Schema]:
        """`earlier` holds the features of the rows that these add to."""
        if earlier is not None:
            cells = self._read(X, earlier)
            features = earlier
        elif has_names(X):
            self._note_names(X)
            cells, features = read_training_frame(X, not self._allow_missing, self.date_order)
        else:
            cells = Cells(self._numbers(X, reset=True))
            features = Schema.unnamed(cells.numbers.shape[1])
        weights = read_weights(sample_weight, len(cells.numbers))
        rows = Rows(cells.numbers, self._labels(y), weights, cells.categories)
        return rows, features if earlier is not None else features.with_target(y)

    def _note_names(self, X: Any) -> None:
        """As `validate_data` does, which overlooks the names of some frames."""
        header = header_of(X) or []
        self.n_features_in_ = len(header)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in header):
            self.feature_names_in_ = np.array(header, dtype=object)

    def _labels(self, y: ArrayLike | None) -> Coded:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        # scikit-learn's check would turn nullable integers and booleans into floats.
        return read_labels(y if np.asarray(y).ndim == 1 else column_or_1d(y, warn=True))

    def _cells(self, X: Any) -> Cells:
        return self._read(X, self._classifier.features)

    def _read(self, X: Any, features: Schema) -> Cells:
        if is_records(X) or features.matches_by_name(X):
            # Like scikit-learn's, LDA and QDA refuse a pandas frame of other columns, unless they select.
            is_strict = not (self._allow_missing or features.subset) and hasattr(self, "feature_names_in_")
            if is_strict and is_pandas(X, "DataFrame") and names_of(X) != features.numeric:
                validate_data(self, X, reset=False, skip_check_array=True)
        elif not features.categorical and features.width == self.n_features_in_:
            numbers = features.completed(features.narrow(self._numbers(X, reset=False)))
            return features.hide_unknown(Cells(numbers, allow_missing=self._allow_missing))
        return features.read(X)._replace(allow_missing=self._allow_missing)

    def _numbers(self, X: Any, *, reset: bool) -> Floats:
        """Finiteness is checked later, in the pass that does the work."""
        if isinstance(X, np.ma.MaskedArray):  # scikit-learn would use the values under the mask
            X = as_real(X, "X")
        X = without_bfloat16(X)
        is_ready = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind == "f"
        # scikit-learn's check would find nothing in such an array, and takes longer than a small job.
        if is_ready and reset:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        if is_ready and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
            return X
        try:
            return validate_data(self, X, reset=reset, skip_check_array=is_ready, ensure_all_finite=False)
        except ValueError as error:
            if not _holds_text(X):
                raise
            raise InputError(
                f"X holds text ({error}). Give it as a data frame with named columns, or as numbers."
            ) from None


def fitted_to_source(estimator: Discriminant, source: Source, features: Schema, frame: Any) -> Discriminant:
    """A fitted copy, for rows that are not in memory. `frame` has their columns, or is None for an array."""
    fitted = clone(estimator)
    fitted.n_features_in_ = features.width
    if frame is not None:
        fitted._note_names(frame)
    fitted._fit_source(source, features)
    return fitted


def _holds_text(X: Any) -> bool:
    return any(isinstance(cell, str | bytes) for cell in np.asarray(X, object).flat)
