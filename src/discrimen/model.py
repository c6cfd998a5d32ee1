"""The public face of a fitted classifier."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discrimen.bayes.capacity import Capacity
from discrimen.bayes.decision import REJECT_AS, Decision, choose, read_rejection
from discrimen.bayes.loss import Loss, align_loss, loss_terms
from discrimen.bayes.priors import Priors, read_row_priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.explanation import Explanation, explain
from discrimen.classifier.parameters import from_parameters
from discrimen.classifier.recalibrated import peeled
from discrimen.classifier.specimens import SpecimenScorer
from discrimen.classifier.surprises import FEWEST_EMPTY, Surprises
from discrimen.errors import InputError, listing
from discrimen.rows.arrays import Floats, Labels, output_type
from discrimen.rows.cells import Cells
from discrimen.rows.images import is_image, map_pixels
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows, read_groups, read_weights
from discrimen.rows.target import is_categorical
from discrimen.table.spelling import warn_about_spelling

if TYPE_CHECKING:
    from discrimen.estimators.loaded import ModelEstimator
    from discrimen.scorecard.card import Card


# From the cells of some rows, and the place of those among all the rows of X, to a result for each.
Work = Callable[[Cells, slice], NDArray[Any]]


class Predictor:
    """The methods that models and fitted estimators share.

    ``X`` is an array of shape (n_rows, n_features) or a data frame. A dict or a pandas Series is one
    row, and a list of them is several. float32 in gives float32 out.
    """

    @property
    def _classifier(self) -> Classifier:
        raise NotImplementedError

    def _cells(self, X: Any) -> Cells:
        return self._classifier.features.read(X)

    def _for_each_row(self, X: Any, work: Work, surprises: Surprises | None = None) -> NDArray[Any]:
        cells = self._cells(X)
        # Looking costs as much as LDA takes to score a row, so it is skipped where nothing can be found.
        may_lack_column = cells.allow_missing and len(cells.numbers) >= FEWEST_EMPTY
        if surprises is not None and (may_lack_column or self._classifier.ranges is not None):
            surprises.see(cells)
        return work(cells, slice(None))

    def _score_rows(self, X: Any, work: Work) -> NDArray[Any]:
        """As `_for_each_row`, with a warning of far values and of empty columns."""
        surprises = Surprises(self._classifier)
        results = self._for_each_row(X, work, surprises)
        surprises.warn(FEWEST_EMPTY)
        return results

    def _posteriors(
        self, X: Any, priors: Priors | None, groups: ArrayLike | None, *, follows_type: bool = False
    ) -> Floats:
        """In float64, unless it `follows_type` of X."""
        classifier = self._classifier
        classes = classifier.classes
        specimen_scorer = None if groups is None else SpecimenScorer(classifier)
        pixel_priors = None
        if is_image(X):
            if groups is not None:
                raise InputError(
                    "groups needs a table of rows. Pass np.ma.filled(X, np.nan) in two dimensions."
                )
            if priors is not None:
                shape = (*X.shape[:-1], len(classes))
                pixel_priors = np.broadcast_to(read_row_priors(priors, shape, classes), shape)
                pixel_priors = pixel_priors.reshape(-1, len(classes))

        def of_rows(cells: Cells, rows: slice) -> Floats:
            n_rows = len(cells.numbers)
            dtype = output_type(cells.numbers) if follows_type else np.float64
            shares = None
            if pixel_priors is not None:
                shares = pixel_priors[rows]
            elif priors is not None:
                shares = read_row_priors(priors, (n_rows, len(classes)), classes)
            specimens = read_groups(groups, n_rows)
            if specimen_scorer is None or specimens is None:
                return classifier.posteriors(cells, shares, dtype)
            return specimen_scorer.posteriors(cells, specimens.codes, shares).astype(dtype)

        return self._score_rows(X, of_rows)

    def predict(self, X: Any, *, priors: Priors | None = None, groups: ArrayLike | None = None) -> Labels:
        """The most probable class, the first on a tie. Costs act only through `decide`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        priors, groups : optional
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        classifier = self._classifier
        classes = classifier.classes
        if priors is not None or groups is not None:
            return classes[self._posteriors(X, priors, groups).argmax(axis=-1)]

        def winners(block: Cells) -> Labels:
            return classes[classifier.score(block, "relative").argmax(axis=1)]

        return self._score_rows(X, lambda cells, _: cells.by_blocks(winners, len(classes)))

    def predict_proba(
        self, X: Any, *, priors: Priors | None = None, groups: ArrayLike | None = None
    ) -> Floats:
        """The posterior probability of each class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        priors : array-like of shape (n_classes,) or (n_rows, n_classes), mapping or "equal", optional
            In place of the model's. Each row may have its own, such as a patient's pre-test probability.
            A data frame, or a mapping of arrays, is matched by class and may leave one to take the rest.
        groups : array-like of shape (n_rows,), optional
            The specimen that each row is a reading of. Each row then gets its specimen's posterior, from
            all those readings. It is for LDA that was fitted with `groups`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._posteriors(X, priors, groups, follows_type=True)

    def predict_log_proba(self, X: Any) -> Floats:
        """The log of `predict_proba`, accurate far past where the probabilities underflow.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        classifier = self._classifier
        return self._score_rows(
            X, lambda cells, _: classifier.log_posteriors(cells, output_type(cells.numbers))
        )

    def scores(self, X: Any) -> Floats:
        """The class scores log π_k + log f_k(x), whose softmax is the posterior.

        The automatic model has no single density, so its scores are its log posteriors.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        classifier = self._classifier
        return self._score_rows(
            X, lambda cells, _: classifier.score(cells, "scores", output_type(cells.numbers))
        )

    def decide(
        self,
        X: Any,
        loss: Loss | None = None,
        *,
        data: Any = None,
        capacity: Capacity | None = None,
        priors: Priors | None = None,
        groups: ArrayLike | None = None,
        reject: float | None = None,
        reject_as: Any = REJECT_AS,
    ) -> Decision:
        """The action with the least expected loss.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
            The actions of a bare matrix are the classes if it is square, and its row numbers otherwise.
            Losses may depend on the row, as in `discrimen.decide`. By default every error costs 1.
        data : data frame or mapping, optional
            The columns that the loss table names, as in ``"0.6*amount"``. The default is `X`.
        capacity : mapping, optional
            ``{action: the most rows it can take}``, for the least total expected loss within the limits.
        priors, groups : optional
            As in `predict_proba`.
        reject : float between 0 and 1, optional
            A row whose `typicality` is lower, or NaN, belongs to none of the classes. 0.01 rejects at most
            about 1% of ordinary rows.
        reject_as : default "none"
            The action for such a row, which may be one of the loss table's.

        Returns
        -------
        Decision
        """
        classifier = self._classifier
        classes = classifier.classes
        rejection = read_rejection(reject, reject_as)
        posteriors = self._posteriors(X, priors, groups)
        typicality = None
        if rejection is not None:
            typicality = self._for_each_row(X, lambda cells, _: classifier.typicality(cells))

        if data is None:
            data = X
        elif is_image(X) and isinstance(data, Mapping):
            data = {name: np.ravel(values) for name, values in data.items()}
        actions, losses = align_loss(
            loss_terms(None, classes).constants if loss is None else loss,
            len(classes),
            classes,
            square_means_classes=True,
            data=data,
            n_rows=posteriors.size // len(classes),
        )
        return choose(posteriors, actions, losses, capacity, rejection, typicality)

    def typicality(self, X: Any, per_class: bool = False) -> Floats:
        """How plausible each row is under the class that fits it best, as a tail probability.

        It is near 0 for a row that belongs to no class, and under 0.05 for at most about 5% of ordinary rows.
        It is NaN for a row with no values. Where it only ranks rows, as with shrinkage after
        ``partial_fit``, the model's description says so.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        per_class : bool, default False
            Give one probability for each class, which is uniform for that class's own new members.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_classes) if `per_class`
        """
        classifier = self._classifier
        return self._for_each_row(X, lambda cells, _: _like(cells, classifier.typicality(cells, per_class)))

    def squared_distances(self, X: Any) -> Floats:
        """The squared Mahalanobis distance of each row from each class's mean, over the numbers it has.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        classifier = self._classifier
        return self._for_each_row(X, lambda cells, _: _like(cells, classifier.squared_distances(cells)))

    def posterior_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """How far each probability could move with another training sample, if the classes are normal.

        It is for LDA and QDA, diagonal or not, without shrinkage. The priors are taken as known.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        level : float between 0 and 1, default 0.9
            How often such an interval holds the true probability.

        Returns
        -------
        low, high : ndarray of shape (n_rows, n_classes)
        """

        def both_ends(cells: Cells, _: slice) -> Floats:
            return _like(cells, np.stack(self._classifier.posterior_interval(cells, level), axis=-1))

        ends = self._for_each_row(X, both_ends)
        return ends[..., 0].copy(), ends[..., 1].copy()

    def explain(self, X: Any, first: Any = None, second: Any = None) -> Explanation:
        """Split the log odds of one class against another by column, and give each row's reasons.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        first, second : class labels, optional
            One that is left out is each row's most probable class apart from the other. By default, then,
            the predicted class is compared with the next.

        Returns
        -------
        Explanation
        """
        return explain(self._classifier, checked_cells(self, X), first, second)

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Write a model file that `load` reads. It appears whole or not at all.

        Parameters
        ----------
        path : path-like or binary file object
            A file object is left open.
        """
        from discrimen.model_file import write_classifier

        write_classifier(self._classifier, path)

    def export_onnx(
        self,
        path: str | os.PathLike[str],
        loss: Loss | None = None,
        inputs: Literal["matrix", "columns"] | None = None,
        *,
        float32: bool = False,
        typicality: bool = False,
        reject: float | None = None,
        reject_as: Any = REJECT_AS,
    ) -> None:
        """Write an ONNX model that gives ``label`` and ``probabilities``. Needs the extra ``onnx``.

        Parameters
        ----------
        path : path-like
        loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
            Adds the output ``action``, and an input for each further column that it names.
        inputs : {"matrix", "columns"}, optional
            One input ``X`` of shape (n_rows, n_features), or an input of shape (n_rows, 1) for each column.
            The default is "matrix" where one array of numbers can hold all the columns.
        float32 : bool, default False
            Take numbers as float32. Dates, the arithmetic and the outputs stay float64.
        typicality : bool, default False
            Adds the output ``typicality``.
        reject, reject_as : optional
            As in `decide`. They add the output ``action``.
        """
        from discrimen.export.onnx import write_onnx

        rejection = read_rejection(reject, reject_as)
        write_onnx(
            self._classifier, path, loss, inputs, float32=float32, typicality=typicality, rejection=rejection
        )

    def to_sql(
        self, table: str | Sequence[str], *, dialect: str, loss: Loss | None = None, keep: Sequence[str] = ()
    ) -> str:
        """One ``SELECT`` that gives ``predicted`` and each ``p_<class>``. Needs the extra ``sql``.

        It is for scorecards, and for LDA, which gives NULLs for a row with a NULL.

        Parameters
        ----------
        table : str or sequence of str
            The table or view with the model's columns: ``"name"``, ``"schema.name"``, or a list of the parts.
        dialect : {"postgres", "duckdb", "sqlite", "mysql", "clickhouse"}
            "mysql" also serves MariaDB.
        loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
            Adds ``action`` and ``expected_loss``. Any columns that it names are read from `table`.
        keep : sequence of str, optional
            Columns of `table` to put first in the result, such as its key.

        Returns
        -------
        str
        """
        from discrimen.export.sql.query import select_statement

        return select_statement(self._classifier, table, dialect, loss, keep)


class Model(Predictor):
    """An immutable fitted classifier, which needs no scikit-learn.

    Get one from an estimator's ``model_``, from `load` or from `from_parameters`. It matches a data
    frame's columns by name, and scores a row with missing values (NaN) from the values that it does have.
    It also takes an array of shape (..., n_features), such as an image, in which masked cells are missing.
    The results then have the same leading shape.
    """

    def __init__(self, classifier: Classifier) -> None:
        self.__classifier = classifier

    @property
    def _classifier(self) -> Classifier:
        return self.__classifier

    def _for_each_row(self, X: Any, work: Work, surprises: Surprises | None = None) -> NDArray[Any]:
        if not is_image(X):
            return super()._for_each_row(X, work, surprises)
        width = self._classifier.features.width
        if X.shape[-1] != width:
            raise InputError(
                f"X has shape {tuple(X.shape)}, but the model takes {width} features on the last axis. "
                "If the bands come first, pass np.moveaxis(X, 0, -1)."
            )

        def of_block(block: NDArray[Any], rows: slice) -> NDArray[Any]:
            cells = self._cells(block)
            if surprises is not None:
                surprises.see(cells, lambda row: f"row {rows.start + row}")
            return work(cells, rows)

        return map_pixels(X, of_block)

    @classmethod
    def from_parameters(
        cls,
        means: ArrayLike,
        covariance: ArrayLike,
        priors: Priors | None = None,
        classes: Iterable[Any] | None = None,
    ) -> Self:
        """A model of normal classes with known parameters.

        Parameters
        ----------
        means : array-like of shape (n_classes, n_features)
        covariance : array-like of shape (n_features, n_features) or (n_classes, n_features, n_features)
        priors : array-like of shape (n_classes,), mapping or "equal", optional
            In the order of `means`. The default is equal priors.
        classes : sequence of length n_classes, optional
            In the order of `means`; the model sorts them. The default is 0, 1, 2, …

        Returns
        -------
        Model
        """
        return cls(from_parameters(means, covariance, priors, classes))

    def with_priors(self, priors: Priors) -> Self:
        """The same class densities under other priors, by Bayes' rule.

        Parameters
        ----------
        priors : array-like of shape (n_classes,), mapping or "equal"

        Returns
        -------
        Model
        """
        return type(self)(self._classifier.with_priors(priors))

    def with_unknown(self, columns: str | Iterable[str]) -> Self:
        """The same model, which does without some columns, as when a feed has been lost.

        A missing value may be evidence, if it told the classes apart in training. An unknown never is.

        Parameters
        ----------
        columns : str or sequence of str
            They are no longer read, so a table may leave them out. Those of an array are x0, x1, …

        Returns
        -------
        Model
        """
        return type(self)(self._classifier.with_unknown([columns] if isinstance(columns, str) else columns))

    def update(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, priors: Priors | None = None
    ) -> Self:
        """A new LDA or QDA model, equal to one fitted to the earlier rows and these together.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            Complete rows.
        y : array-like of shape (n_rows,)
            It may hold new classes.
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies: weight 3 equals three copies of the row.
        priors : array-like of shape (n_classes,), mapping or "equal", optional
            For all the classes, old and new. By default given priors stay, and class frequencies are counted
            again. If the model's priors were given, a new class needs this.

        Returns
        -------
        Model
        """
        from discrimen.classifier.updating import updatable, update

        updatable(self._classifier)
        numbers = self._cells(X).numbers
        rows = Rows(numbers, read_labels(y), read_weights(sample_weight, len(numbers)))
        updated = update(self._classifier, rows, priors, declared=is_categorical(y))
        warn_about_spelling(updated.classes, updated.features)
        return type(self)(updated)

    def recalibrate(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A new model whose probabilities suit these rows, through a temperature and class offsets.

        Priors that were given stay, and others become the class shares of these rows. An earlier
        recalibration is replaced.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            Rows that the model was not fitted to, such as those of another site or a later month.
        y : array-like of shape (n_rows,)
            It must hold every class of the model, and no other.
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies: weight 3 equals three copies of the row.

        Returns
        -------
        Model
        """
        from discrimen.classifier.recalibration import evidence, recalibrate

        logs = evidence(self._classifier, self._cells(X))
        rows = Rows(logs, read_labels(y), read_weights(sample_weight, len(logs)))
        return type(self)(recalibrate(self._classifier, rows))

    def to_estimator(self) -> "ModelEstimator":
        """This model as a fitted scikit-learn classifier, for ``permutation_importance`` and the like.

        Returns
        -------
        estimator
            Its ``fit`` fits the same kind of model anew, with landmarks only if this one has them. Wrap it
            in ``FrozenEstimator`` to prevent that.
        """
        from discrimen.estimators.loaded import ModelEstimator

        return ModelEstimator.of(self)

    def points(
        self, points_to_double: float = 20, *, score: float = 600, odds: float = 50, favours: Any = None
    ) -> "Card":
        """A scorecard's card: the points of each bin, and the probability for each total.

        Parameters
        ----------
        points_to_double : float, default 20
            The points that double the odds.
        score, odds : float, default 600 and 50
            With two classes, a total of `score` means odds of `odds` to 1.
        favours : class label, optional
            Which of two classes more points make more probable. The default is the second.

        Returns
        -------
        Card
        """
        from discrimen.scorecard.card import Card

        return Card.of(self._classifier, points_to_double, score, odds, favours)

    def describe(self) -> str:
        """What was fitted and what was left out, in plain words."""
        return "\n".join(self._classifier.notes)

    def __repr__(self) -> str:
        return f"<Model of {listing(self.classes_, 6)}. {self._classifier.notes[0]}>"

    @property
    def classes_(self) -> Labels:
        """The sorted class labels, of shape (n_classes,)."""
        return self._classifier.classes.copy()

    @property
    def priors(self) -> Floats:
        """Of shape (n_classes,)."""
        return self._classifier.priors.copy()

    @property
    def features(self) -> tuple[str, ...] | None:
        """The columns it reads, numeric ones first; None if it was fitted on a bare array."""
        features = self._classifier.features
        return None if features.numeric is None else features.numeric + features.categorical

    @property
    def weights(self) -> Floats:
        """w_k = Σ⁻¹μ_k of a linear model, of shape (n_classes, n_features)."""
        _, weight, _ = peeled(self._classifier.scorer, len(self.classes_))
        return weight * self._classifier.linear_about(0.0).weights

    @property
    def intercepts(self) -> Floats:
        """w_k0 = −½ μ_kᵀΣ⁻¹μ_k + log π_k of a linear model, of shape (n_classes,)."""
        _, weight, offsets = peeled(self._classifier.scorer, len(self.classes_))
        return weight * self._classifier.linear_about(0.0).offsets + offsets + self._classifier.log_priors


def classifier_of(predictor: Predictor) -> Classifier:
    """What is behind a model or a fitted estimator, for the rest of this package."""
    return predictor._classifier


def checked_cells(predictor: Predictor, X: Any) -> Cells:
    """The cells of a table, with a warning of far values and of empty columns."""
    cells = predictor._cells(X)
    surprises = Surprises(predictor._classifier)
    surprises.see(cells)
    surprises.warn(FEWEST_EMPTY)
    return cells


def _like(cells: Cells, results: Floats) -> Floats:
    """float32 in gives float32 out."""
    return results.astype(output_type(cells.numbers), copy=False)


def load(path: str | os.PathLike[str] | BinaryIO) -> Model:
    """Read a model file. It holds only data, so loading runs no code from it.

    Parameters
    ----------
    path : path-like or binary file object
        A file object is read to its end, and left open.

    Returns
    -------
    Model
    """
    from discrimen.model_file import read_classifier

    return Model(read_classifier(path))
