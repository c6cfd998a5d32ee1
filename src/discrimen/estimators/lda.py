"""Linear discriminant analysis."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from discrimen.bayes.priors import Priors
from discrimen.errors import InputError, rows_from
from discrimen.estimators.gaussian import GaussianDiscriminant
from discrimen.gaussian.covariance.options import check_option, is_count
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells
from discrimen.rows.rows import Source
from discrimen.table.schema import Schema

# Sparse rows are made dense about this many cells at a time.
_DENSE_CELLS = 2**20


def _taking_sparse_rows(method: Callable[..., NDArray[Any]]) -> Callable[..., NDArray[Any]]:
    @wraps(method)
    def by_dense_blocks(self: Any, X: Any) -> NDArray[Any]:
        if type(X) is np.ndarray or not (issparse(X) and X.ndim == 2 and X.shape[0]):
            return method(self, X)
        rows = X.tocsr()
        results = []
        for block in row_blocks(X.shape[0], max(1, _DENSE_CELLS // max(1, X.shape[1]))):
            with rows_from(block.start):
                results.append(method(self, rows[block].toarray()))
        return np.concatenate(results)

    return by_dense_blocks


class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GaussianDiscriminant):  # type: ignore[misc]
    """Normal classes with one shared covariance. A drop-in for scikit-learn's class of this name.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default "svd"
        Never changes the answer.
    shrinkage : float from 0 to 1 or "auto", optional
        Pull the covariance this far towards its mean variance times I, in the data's units. "auto" shrinks
        each class's correlations by Ledoit and Wolf's estimate.
    priors : array-like of shape (n_classes,), mapping or "equal", optional
        The default is the class frequencies. Priors never reweight the covariance.
    n_components : int, optional
        How many canonical axes `transform` returns. The default is min(n_features, n_classes − 1).
    store_covariance : bool, default False
        Offer ``covariance_``, as the solvers "lsqr" and "eigen" also do.
    tol : float, default 1e-4
        Has no effect: rank is judged against rounding error, whatever the units.
    covariance_estimator : estimator, optional
        Fitted to the rows of each class; its ``covariance_`` replaces theirs.
    ddof : {0, 1}, default 0
        Divide the scatter by n, or by n − n_classes as R's MASS does.
    diagonal : bool, default False
        Take the features as uncorrelated.
    rank : int, optional
        Classify on this many canonical axes alone.
    predictive : bool, default False
        Use Geisser's Student-t densities, which allow for the error in the estimates.
    select : {"stepwise", "sparse"}, optional
        Choose features inside `fit`, so that cross-validation repeats the choice. "stepwise" is
        `discrimen.stepwise` with its defaults. "sparse", for wide data, takes as many of the best by
        decorrelated t-scores as predict held-out rows best, and then shrinks by "auto" unless told otherwise.
        The other features get zero weights, and a data frame to predict may lack them.
    robust : bool, default False
        Set wild rows aside, starting from the minimum covariance determinant, and fit the others.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after fitting a data frame.
    outliers_ : ndarray of bool, of shape (n_rows,)
        The training rows that `robust` set aside.
    """

    _solvers = ("svd", "lsqr", "eigen")

    def __init__(
        self,
        solver: Literal["svd", "lsqr", "eigen"] = "svd",
        shrinkage: float | Literal["auto"] | None = None,
        priors: Priors | None = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        ddof: int = 0,
        diagonal: bool = False,
        rank: int | None = None,
        predictive: bool = False,
        select: Literal["stepwise", "sparse"] | None = None,
        robust: bool = False,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof
        self.diagonal = diagonal
        self.rank = rank
        self.predictive = predictive
        self.select = select
        self.robust = robust

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.no_validation = self.select is not None  # Columns that were not selected may hold anything.
        return tags

    def _own_options(self) -> dict[str, Any]:
        check_option("n_components", self.n_components, is_count, "a whole number from 1 up, or None")
        return {"rank": self.rank, "select": self.select}

    def _fit_source(self, source: Source, features: Schema) -> None:
        super()._fit_source(source, features)
        self._n_axes()

    def _n_axes(self) -> int:
        most = min(self._classifier.features.width, len(self._fit.priors) - 1)
        if self.n_components is not None and self.n_components > most:
            raise InputError(
                f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}. Lower it."
            )
        return self.n_components or most

    _n_features_out = property(_n_axes)

    def transform(self, X: Any) -> Floats:
        """Canonical scores: centred, and with unit variance within classes.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        scores = self._fit.axes.project(self._cells(X), self._fit.densities, self._n_axes())
        return _with_columns(scores, self._n_axes())

    predict = _taking_sparse_rows(GaussianDiscriminant.predict)
    predict_proba = _taking_sparse_rows(GaussianDiscriminant.predict_proba)
    predict_log_proba = _taking_sparse_rows(GaussianDiscriminant.predict_log_proba)
    decision_function = _taking_sparse_rows(GaussianDiscriminant.decision_function)

    @property
    def selected_features_(self) -> list[str] | list[int]:
        """What `select` kept, in order of entry or of rank: names after a data frame, or else positions."""
        if (selection := self._fit.selection) is None:
            raise AttributeError("selected_features_ needs select='stepwise' or select='sparse'.")
        columns: list[int] = selection.columns.tolist()
        names = selection.features.numeric
        return columns if names is None else [names[j] for j in columns]

    @property
    def xbar_(self) -> Floats:
        """The prior-weighted mean of the class means, of shape (n_features,)."""
        return self._fit.axes.centre.copy() if self._fit.selection is None else self._fit.priors @ self.means_

    @property
    def scalings_(self) -> Floats:
        """The canonical axes, of shape (n_features, min(n_features, n_classes − 1)).

        On each, the largest standardised coefficient is positive.
        """
        scalings = self._classifier.features.widen(self._fit.axes.scalings.T).T
        return _with_columns(scalings, min(len(scalings), len(self._fit.priors) - 1))

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each axis's share of the variance between classes, of shape (n_components,)."""
        return _with_columns(self._fit.axes.shares[: self._n_axes()], self._n_axes())

    @property
    def covariance_(self) -> Floats:
        """The shared covariance, of shape (n_features, n_features); of the selected ones with `select`."""
        if self.solver == "svd" and not self.store_covariance:
            raise AttributeError("covariance_ needs store_covariance=True.")
        return self._fit.estimation.matrices()[0]

    @property
    def coef_(self) -> Floats:
        """The weights of `decision_function`, of shape (n_classes, n_features); one row for two classes.

        It is read-only, since the model does not score through it.
        """
        weights = self._classifier.features.widen(self._around_the_mean()[1])
        return _read_only(np.diff(weights, axis=0) if len(weights) == 2 else weights)

    @property
    def intercept_(self) -> Floats:
        """The intercepts of `decision_function`, of shape (n_classes,), or (1,) for two classes.

        It is read-only. To move a boundary, use `with_priors` or `decide`.
        """
        centre, weights, offsets = self._around_the_mean()
        intercepts = offsets - weights @ centre
        return _read_only(np.diff(intercepts) if len(intercepts) == 2 else intercepts)

    def _decision_scores(self, cells: Cells) -> Floats:
        if self.predictive:
            return super()._decision_scores(cells)
        centre, weights, offsets = self._around_the_mean()
        # One class's score fixes each row's constant; the differences keep their accuracy.
        scores = self._classifier.score(cells, "relative")
        first = int(self._classifier.priors.argmax())
        anchor = (cells.numbers - centre) @ weights[first] + offsets[first]
        return scores + (anchor - scores[:, first])[:, None]

    def _around_the_mean(self) -> tuple[Floats, Floats, Floats]:
        """The centre, weights and offsets of the scores as scikit-learn has them, about the rows' mean."""
        form = self._classifier.linear_about(self._fit.estimation.moments.shares @ self._fit.scoring.means)
        return form.centre, form.weights, form.offsets + self._classifier.log_priors


def _with_columns(values: Floats, n_columns: int) -> Floats:
    """Zeros stand for the axes that too few selected features cannot give, so that shapes never vary."""
    lacking = n_columns - values.shape[-1]
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, lacking)]) if lacking else values


def _read_only(values: Floats) -> Floats:
    values.flags.writeable = False
    return values
