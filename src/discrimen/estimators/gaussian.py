"""What LDA and QDA share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from discrimen.bayes.priors import Priors, prior_values
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices, Mask, output_type
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.rows import Source
from discrimen.errors import InputError
from discrimen.estimators.base import Discriminant
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions, check_option, is_flag
from discrimen.gaussian.fitting.fit import Fit, fit_moments
from discrimen.gaussian.fitting.leave_one_out import leave_one_out
from discrimen.specification import Gaussian

# `partial_fit` cannot look at a chunk again, so it keeps the more exact roots while they cost little.
_CHEAP_ROOTS = 10**8


class _Fitted(NamedTuple):
    fit: Fit
    classifier: Classifier

    @property
    def features(self) -> Features:
        return self.classifier.features


@dataclass(frozen=True)
class _Pending:
    """Moments whose model is built at first use, since early chunks may be too few to give one."""

    moments: Moments
    options: CovarianceOptions
    features: Features
    priors: Priors | None

    @cached_property
    def fitted(self) -> _Fitted:
        fit = fit_moments(self.moments, self.options, self.features, self.priors)
        fit.warn()
        return _Fitted(fit, Classifier.of_fit(fit))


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
                "partial_fit cannot be combined with shrinkage='auto', covariance_estimator or select, "
                "which need all the rows. Give shrinkage as a number, or use fit."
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
        hidden = (
            fitted | {"_fit", "_fitted", "_classifier", "_n_features_out"}
            if pending
            else {"covariance_", "rotations_", "scalings_"}
        )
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

    def _fit_source(self, source: Source, features: Features) -> None:
        fit = self._specification().estimate(source, features)
        self._state = _Fitted(fit, Classifier.of_fit(fit))
        self.classes_ = self._state.classifier.classes.copy()

    @_OnlyFromMoments
    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows. Any chunking equals one `fit`, and a class may first appear in any chunk.

        The model is built when it is first used, so that is when too few rows raise their error.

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
        if getattr(X, "shape", (1,))[:1] == (0,) and self.__sklearn_is_fitted__():
            return self
        with self._all_or_nothing():
            options, started = self._specification().options, self.__sklearn_is_fitted__()
            if self.priors is not None:
                prior_values(self.priors)
            so_far = self._state.features if started else None
            rows, features = self._read_training(X, y, sample_weight, so_far)
            moments = Moments.of(rows, options.form, roots=len(rows) * features.n_numeric**2 < _CHEAP_ROOTS)
            if started:
                earlier = (self._state if isinstance(self._state, _Pending) else self._fit.estimation).moments
                if earlier.form != moments.form or earlier.unit.shape != moments.unit.shape:
                    raise InputError(
                        "The options have changed since the earlier chunks. Start again with fit."
                    )
                moments = earlier.merge(moments)
            self._state = _Pending(moments, options, features, self.priors)
            self.classes_ = moments.classes.copy()
        return self

    def leave_one_out(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """Each row's posterior from all the other rows, with the priors held fixed. It needs no earlier fit.

        With `select`, the features too are chosen without the row, which costs one fit for each.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With the classes in sorted order.
        """
        scratch = clone(self)
        rows, features = scratch._read_training(X, y, None)
        rows = rows.given(groups)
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
        constant = 0.5 * len(self._fit.densities.kept) * np.log(2 * np.pi)
        return self._classifier.score(cells, "scores") + constant

    @property
    def means_(self) -> Floats:
        """The class means, of shape (n_classes, n_features)."""
        return (self._fit.selection or self._fit.densities).means.copy()

    @property
    def dropped_features_(self) -> Indices:
        """The positions of the columns left out as constant or a combination of earlier ones."""
        return np.array(self._fit.estimation.features.positions)[self._fit.screening.dropped]

    @property
    def outliers_(self) -> Mask:
        """Which training rows `robust` set aside, of shape (n_rows,)."""
        if self._fit.outliers is None:
            raise AttributeError("outliers_ needs robust=True, and rows in memory.")
        return self._fit.outliers.copy()


def _estimate_with(estimator: Any, rows: Floats) -> Any:
    fitted = clone(estimator, safe=False)
    fitted.fit(rows)
    if not hasattr(fitted, "covariance_"):
        raise InputError(
            f"{type(estimator).__name__} does not have a covariance_ attribute. "
            "Use an estimator from sklearn.covariance."
        )
    return fitted.covariance_
