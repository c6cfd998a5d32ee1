"""Quadratic discriminant analysis."""

from typing import Any, Literal

import numpy as np

from discrimen.bayes.priors import Priors
from discrimen.estimators.gaussian import GaussianDiscriminant
from discrimen.rows.arrays import Floats


class QuadraticDiscriminantAnalysis(GaussianDiscriminant):
    """Normal classes with a covariance each. A drop-in for scikit-learn's class of this name.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default "svd"
        Never changes the answer.
    shrinkage : float from 0 to 1 or "auto", optional
        Pull each covariance this far towards its mean variance times I, in the data's units. "auto" shrinks
        its correlations by Ledoit and Wolf's estimate.
    priors : array-like of shape (n_classes,), mapping or "equal", optional
        The default is the class frequencies.
    reg_param : float from 0 to 1, default 0
        Finally pull each covariance this far towards I, in the data's units.
    store_covariance : bool, default False
        Offer ``covariance_``.
    tol : float, default 1e-4
        Has no effect: rank is judged against rounding error, whatever the units.
    covariance_estimator : estimator, optional
        Fitted to the rows of each class; its ``covariance_`` replaces theirs.
    ddof : {0, 1}, default 0
        Divide a class's scatter by its n_k rows, or by n_k − 1 as R's MASS does.
    diagonal : bool, default False
        Take the features as uncorrelated: Gaussian naive Bayes.
    pooling : float from 0 to 1, default 0
        Pull each covariance this far towards the pooled one, before any shrinkage, as R's klaR does.
    predictive : bool, default False
        Use Geisser's Student-t densities, which allow for the error in the estimates.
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

    _solvers = ("svd", "eigen")

    def __init__(
        self,
        *,
        solver: Literal["svd", "eigen"] = "svd",
        shrinkage: float | Literal["auto"] | None = None,
        priors: Priors | None = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        ddof: int = 0,
        diagonal: bool = False,
        pooling: float = 0.0,
        predictive: bool = False,
        robust: bool = False,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof
        self.diagonal = diagonal
        self.pooling = pooling
        self.predictive = predictive
        self.robust = robust

    def _own_options(self) -> dict[str, Any]:
        return {"pooling": self.pooling, "reg_param": self.reg_param}

    @property
    def covariance_(self) -> list[Floats]:
        """Each class's covariance, of shape (n_features, n_features)."""
        if not self.store_covariance:
            raise AttributeError("covariance_ needs store_covariance=True.")
        return self._matrices()

    @property
    def scalings_(self) -> list[Floats]:
        """Each class's variances along its principal axes, largest first, of shape (n_features,)."""
        return [np.linalg.eigvalsh(matrix)[::-1] for matrix in self._matrices()]

    @property
    def rotations_(self) -> list[Floats]:
        """Each class's principal axes, in the columns of an array of shape (n_features, n_features)."""
        return [np.linalg.eigh(matrix)[1][:, ::-1] for matrix in self._matrices()]

    def _matrices(self) -> list[Floats]:
        matrices = self._fit.estimation.matrices()
        return matrices * (len(self.classes_) // len(matrices))
