"""What LDA and QDA share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from discrimen.bayes.priors import Priors, prior_values, read_priors
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError
from discrimen.estimators.base import Discriminant
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions, check_option, is_flag
from discrimen.gaussian.fitting.gaussian_fit import Fit, fit_moments
from discrimen.gaussian.fitting.leave_one_out import leave_one_out
from discrimen.rows.arrays import Floats, Indices, Labels, Mask, output_type
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.coded import encode, union_levels
from discrimen.rows.limits import check_size
from discrimen.rows.rows import Rows, Source
from discrimen.specification import Gaussian
from discrimen.table.inputs import with_groups_and_time
from discrimen.table.schema import Schema

# `partial_fit` cannot look at a chunk again, so it keeps the more exact roots while they take fewer
# multiplications than this.
_CHEAP_ROOTS = 10**8
# Small chunks wait to be summarised together, until they hold so many rows or cells.
_MOST_WAITING_ROWS = 2**11
_MOST_WAITING_CELLS = 2**22


class _Fitted(NamedTuple):
    fit: Fit
    classifier: Classifier

    @property
    def features(self) -> Schema:
        return self.classifier.features


@dataclass(frozen=True)
class _Pending:
    """What `partial_fit` has been given. The model is built at first use, since early chunks may be too few.

    Summarising one row costs nearly as much as summarising many, so small chunks wait until then too.
    """

    options: CovarianceOptions
    features: Schema
    priors: Priors | None
    summarised: Moments | None = None
    waiting: tuple[Rows, ...] = ()  # copies, all of one type and finite
    n_waiting: int = 0  # rows

    def under(self, options: CovarianceOptions, priors: Priors | None) -> "_Pending":
        """The same rows. If the model has been used, the work of summarising them is kept."""
        if "moments" in vars(self):
            return _Pending(options, self.features, priors, self.moments)
        return _Pending(options, self.features, priors, self.summarised, self.waiting, self.n_waiting)

    def with_rows(self, rows: Rows) -> "_Pending":
        n_features = self.features.n_numeric
        roots = len(rows) * n_features**2 < _CHEAP_ROOTS
        if not roots or _are_too_many(len(rows), n_features):
            return self._with_moments(_merged(self.moments, Moments.of(rows, self.options.form, roots=roots)))

        check_cells(rows.numbers, range(len(rows)), allow_missing=False)
        # The type of the numbers tells the moments how they were rounded, so types are not mixed.
        is_other_type = self.waiting and self.waiting[0].numbers.dtype != rows.numbers.dtype
        if is_other_type or _are_too_many(self.n_waiting, n_features):
            return self._with_moments(self.moments).with_rows(rows)
        # The caller may well fill the same arrays with the next chunk.
        copied = Rows(rows.numbers.copy(), rows.labels, None if rows.weights is None else rows.weights.copy())
        return replace(self, waiting=(*self.waiting, copied), n_waiting=self.n_waiting + len(rows))

    def _with_moments(self, moments: Moments | None) -> "_Pending":
        return _Pending(self.options, self.features, self.priors, moments)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds moments, and none of the rows."""
        return _Pending, (self.options, self.features, self.priors, self.moments)

    @cached_property
    def moments(self) -> Moments | None:
        """Of all the rows so far."""
        if not self.waiting:
            return self.summarised
        return _merged(self.summarised, Moments.of(_joined(self.waiting), self.options.form, roots=True))

    @cached_property
    def fitted(self) -> _Fitted:
        assert self.moments is not None
        fit = fit_moments(self.moments, self.options, self.features, self.priors)
        fit.warn()
        return _Fitted(fit, Classifier.of_fit(fit))


def _check_that_priors_cover(priors: Priors, classes: Labels) -> None:
    """Later chunks may bring the classes that the priors have to spare, but none can mend a lack."""
    if not isinstance(priors, str) and len(prior_values(priors)) < len(classes):
        read_priors(priors, len(classes), classes)


def _are_too_many(n_rows: int, n_features: int) -> bool:
    return n_rows >= _MOST_WAITING_ROWS or n_rows * n_features >= _MOST_WAITING_CELLS


def _merged(earlier: Moments | None, later: Moments) -> Moments:
    return later if earlier is None else earlier.merge(later)


def _joined(chunks: Sequence[Rows]) -> Rows:
    numbers = np.concatenate([chunk.numbers for chunk in chunks])
    labels = np.concatenate([chunk.labels.levels[chunk.labels.codes] for chunk in chunks])
    if all(chunk.weights is None for chunk in chunks):
        return Rows(numbers, encode(labels))
    return Rows(numbers, encode(labels), np.concatenate([chunk.frequencies for chunk in chunks]))


class _NeedsAllRowsError(InputError, AttributeError):
    """An AttributeError too, so that scikit-learn sees that the method is not on offer."""


class _OnlyFromMoments:
    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is not None and (
            estimator.covariance_estimator is not None
            or str(estimator.shrinkage) == "auto"
            or getattr(estimator, "select", None)
            or estimator.robust
        ):
            raise _NeedsAllRowsError(
                "partial_fit cannot be combined with shrinkage='auto', covariance_estimator, select or "
                "robust, which need all the rows. Give shrinkage as a number, or use fit."
            )
        return self.method.__get__(estimator, owner)


class GaussianDiscriminant(Discriminant):
    _solvers: ClassVar[tuple[str, ...]]
    _allow_missing = False
    _state: _Fitted | _Pending

    def __dir__(self) -> list[str]:
        """Notebooks read every listed attribute to show an estimator, and these would cost or fail."""
        pending = isinstance(vars(self).get("_state"), _Pending)
        fitted = {name for name in dir(type(self)) if name.endswith("_") and not name.startswith("_")}
        if pending:
            # Reading any of these would build the model, for which the rows so far may be too few.
            hidden = fitted | {"_fit", "_fitted", "_classifier", "_n_features_out"}
        else:
            hidden = {"covariance_", "rotations_", "scalings_"}
        return [name for name in object.__dir__(self) if name not in hidden and hasattr(self, name)]

    def _own_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _specification(self) -> Gaussian:
        check_option("solver", self.solver, lambda name: name in self._solvers, f"one of {self._solvers}")
        check_option("tol", self.tol, lambda tol: isinstance(tol, Real) and float(tol) >= 0, "0 or more")
        check_option("store_covariance", self.store_covariance, is_flag, "True or False")
        custom = self.covariance_estimator
        check_option("covariance_estimator", custom, lambda e: e is None or hasattr(e, "fit"), "an estimator")
        options = CovarianceOptions(
            shrinkage=self.shrinkage,
            ddof=self.ddof,
            diagonal=self.diagonal,
            predictive=self.predictive,
            robust=self.robust,
            covariance_estimator=None if custom is None else partial(_estimate_with, custom),
            **self._own_options(),
        )
        return Gaussian(options, priors=self.priors)

    @property
    def _fitted(self) -> _Fitted:
        return self._state if isinstance(self._state, _Fitted) else self._state.fitted

    @property
    def _fit(self) -> Fit:
        check_is_fitted(self)
        return self._fitted.fit

    def _fitted_classifier(self) -> Classifier:
        return self._fitted.classifier

    def _replace_classifier(self, classifier: Classifier) -> None:
        self._state = _Fitted(self._fit, classifier)

    def _fit_source(self, source: Source, features: Schema) -> None:
        fit = self._specification().estimate(source, features)
        self._state = _Fitted(fit, Classifier.of_fit(fit))
        self.classes_ = self._state.classifier.classes.copy()

    @_OnlyFromMoments
    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows. Any chunking equals one `fit`, and a class may first appear in any chunk.

        The model is built when it is next used, so a call costs little even for a single row. That is also
        when too few rows raise their error.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        classes : array-like, optional
            Not needed, and ignored: ``classes_`` holds the classes seen so far.
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        has_started = self.__sklearn_is_fitted__()
        if has_started and getattr(X, "shape", (1,))[:1] == (0,):
            return self
        with self._all_or_nothing():
            options = self._specification().options
            if self.priors is not None:
                prior_values(self.priors)
            if has_started:
                pending = self._carried_on(options)
                rows, _ = self._read_training(X, y, sample_weight, pending.features)
            else:
                rows, features = self._read_training(X, y, sample_weight)
                pending = _Pending(options, features, self.priors)
            classes = _classes_with_weight(rows)
            if has_started:
                classes = _with_new_classes(self.classes_, classes)
            if self.priors is not None and len(classes) > len(getattr(self, "classes_", ())):
                _check_that_priors_cover(self.priors, classes)
            check_size(len(classes), pending.features.n_numeric)
            self._state = pending.with_rows(rows)
            self.classes_ = classes
        return self

    def _carried_on(self, options: CovarianceOptions) -> _Pending:
        """The rows so far, under the present options."""
        state = self._state
        if isinstance(state, _Fitted):
            needs_rows = state.classifier.metadata_for("take more rows").needs_all_rows
            if needs_rows is not None:
                raise InputError(
                    "partial_fit cannot carry on from a fit with ",
                    needs_rows,
                    ", which needs the earlier rows too. Give all the rows to fit.",
                )
            state = _Pending(state.fit.options, state.features, self.priors, state.fit.estimation.moments)
        if state.options.form != options.form:
            raise InputError("The options have changed since the earlier chunks. Start again with fit.")
        return state.under(options, self.priors)

    def leave_one_out(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """Each row's posterior from all the other rows, with the priors held fixed. It needs no earlier fit.

        With `select`, the features too are chosen without the row, which costs one fit for each.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), optional
            The specimen or person of each row, all of whose rows are then left out together.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With the classes in sorted order.
        """
        scratch = clone(self)
        rows, features = scratch._read_training(X, y, None)
        rows = with_groups_and_time(rows, groups)
        scratch._fit_source(rows, features)
        return leave_one_out(rows, scratch._fit).astype(output_type(rows.numbers), copy=False)

    def decision_function(self, X: Any) -> Floats:
        """Class scores up to a constant per row; with two classes, log P(second) − log P(first).

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) with two classes
        """
        cells = self._cells(X)
        if len(self.classes_) == 2:
            scores = self._classifier.score(cells, "relative")
            scores = scores[:, 1] - scores[:, 0]
        else:
            scores = self._decision_scores(cells)
        return scores.astype(output_type(cells.numbers), copy=False)

    def _decision_scores(self, cells: Cells) -> Floats:
        """scikit-learn's QDA leaves out the normal density's constant."""
        constant = 0.5 * self._fit.densities.dimension * np.log(2 * np.pi)
        return self._classifier.score(cells, "scores") + constant

    @property
    def means_(self) -> Floats:
        """The class means, of shape (n_classes, n_features)."""
        return (self._fit.selection or self._fit.densities).means.copy()

    @property
    def dropped_features_(self) -> Indices:
        """The positions of the columns left out as constant."""
        return np.array(self._fit.estimation.features.positions)[self._fit.screening.dropped]

    @property
    def outliers_(self) -> Mask:
        """Which training rows `robust` set aside, of shape (n_rows,)."""
        if self._fit.outliers is None:
            raise AttributeError("outliers_ needs robust=True, and rows in memory.")
        return self._fit.outliers.copy()


def _classes_with_weight(rows: Rows) -> Labels:
    levels, codes = rows.labels
    return levels.copy() if rows.weights is None else levels[np.unique(codes[rows.weights > 0])]


def _with_new_classes(known: Labels, given: Labels) -> Labels:
    # Most chunks bring no new class, which is quicker to see than the union is to make.
    if known.dtype == given.dtype and known.dtype.kind != "O" and len(known):
        places = known.searchsorted(given).clip(max=len(known) - 1)
        if (known[places] == given).all():
            return known
    return union_levels(known, given)[0]


def _estimate_with(estimator: Any, rows: Floats) -> Any:
    fitted = clone(estimator, safe=False)
    fitted.fit(rows)
    if not hasattr(fitted, "covariance_"):
        raise InputError(
            f"{type(estimator).__name__} does not have a covariance_ attribute. "
            "Use an estimator from sklearn.covariance."
        )
    return fitted.covariance_
