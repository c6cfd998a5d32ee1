"""Linear discriminant analysis."""

from typing import Any, Literal

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from discrimen.bayes.priors import Priors
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.rows import Source
from discrimen.errors import InputError
from discrimen.estimators.gaussian import GaussianDiscriminant
from discrimen.gaussian.covariance.rule import check_option, is_count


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

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after fitting a data frame.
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _own_options(self) -> dict[str, Any]:
        check_option("n_components", self.n_components, is_count, "a whole number from 1 up, or None")
        return {"rank": self.rank}

    def _fit_source(self, source: Source, features: Features) -> None:
        super()._fit_source(source, features)
        self._n_axes()

    def _n_axes(self) -> int:
        n_classes, n_features = self._fit.densities.means.shape
        most = min(n_features, n_classes - 1)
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
        return self._fit.axes.project(self._cells(X).numbers, self._n_axes())

    @property
    def xbar_(self) -> Floats:
        """The prior-weighted mean of the class means, of shape (n_features,)."""
        return self._fit.axes.centre.copy()

    @property
    def scalings_(self) -> Floats:
        """The canonical axes, of shape (n_features, min(n_features, n_classes − 1)).

        On each, the largest standardised coefficient is positive.
        """
        return self._fit.axes.scalings.copy()

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each axis's share of the variance between classes, of shape (n_components,)."""
        return self._fit.axes.shares[: self._n_axes()]

    @property
    def covariance_(self) -> Floats:
        """The shared covariance, of shape (n_features, n_features)."""
        if self.solver == "svd" and not self.store_covariance:
            raise AttributeError("covariance_ needs store_covariance=True.")
        return self._fit.estimation.matrices()[0]

    @property
    def coef_(self) -> Floats:
        """The weights of `decision_function`, of shape (n_classes, n_features); one row for two classes."""
        weights = self._around_the_mean()[1]
        return np.diff(weights, axis=0) if len(weights) == 2 else weights

    @property
    def intercept_(self) -> Floats:
        """The intercepts of `decision_function`, of shape (n_classes,), or (1,) for two classes."""
        centre, weights, offsets = self._around_the_mean()
        intercepts = offsets - weights @ centre
        return np.diff(intercepts) if len(intercepts) == 2 else intercepts

    def _decision_scores(self, cells: Cells) -> Floats:
        if self.predictive:
            return super()._decision_scores(cells)
        centre, weights, offsets = self._around_the_mean()
        # One class's score fixes each row's constant; the differences keep their accuracy.
        scores = self._relative(cells)
        first = int(self._classifier.priors.argmax())
        anchor = (cells.numbers - centre) @ weights[first] + offsets[first]
        anchored: Floats = scores + (anchor - scores[:, first])[:, None]
        return anchored

    def _around_the_mean(self) -> tuple[Floats, Floats, Floats]:
        """The centre, weights and offsets of the scores as scikit-learn has them, about the rows' mean."""
        form = self.model_._linear_about(self._fit.estimation.moments.frequencies @ self._fit.scoring.means)
        return form.centre, form.weights, form.offsets + self._classifier.log_priors
