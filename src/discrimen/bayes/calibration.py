"""A temperature and class offsets that make another classifier's scores mean what they say."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.held_out import check_held_out_shape, pair_classes, true_columns
from discrimen.bayes.logistic import fit_logistic
from discrimen.bayes.posterior import log_posterior, posterior
from discrimen.bayes.probabilities import is_one_column, look_like_probabilities, scores_of_log_odds
from discrimen.errors import InputError, counted, listing, warn
from discrimen.results.display import Result, TextTable, number, percent
from discrimen.rows.arrays import Floats, Indices, Labels, as_floats, as_real, output_type
from discrimen.rows.coded import MISSING
from discrimen.rows.labelled import Labelled
from discrimen.rows.labels import (
    are_positions,
    column_classes,
    column_names,
    find_labels,
    match_labels,
    read_labels,
)

_NO_GAIN = 1e-14  # in the mean log loss
# Fewer rows of scores may lie between 0 and 1 by chance.
_TELLING_ROWS = 20


@dataclass(frozen=True, eq=False)
class Calibrator(Result):
    """Calibrated probabilities are softmax(scores / temperature + offsets).

    Attributes
    ----------
    temperature : float
        Above 1 if the scores were overconfident.
    offsets : ndarray of shape (n_classes,)
        They sum to 0.
    classes : ndarray of shape (n_classes,)
    priors : ndarray of shape (n_classes,)
        Each class's share of the held-out rows, which the calibrated probabilities hold.
    smoothing : float
        0, unless a held-out row's true class had probability 0. The scores are then log(p + smoothing),
        where p is the uncalibrated probability, so that no class is ruled out.
    """

    temperature: float
    offsets: Floats
    classes: Labels
    priors: Floats
    smoothing: float = 0.0
    _columns: Labels | None = field(default=None, repr=False)
    _takes_one_column: bool = field(default=False, repr=False)

    def predict_proba(self, scores: ArrayLike) -> Floats:
        """The calibrated probabilities of new rows.

        Parameters
        ----------
        scores : array-like or data frame of shape (..., n_classes)
            A data frame's columns are matched by name. If `calibrate` had a single column, so has this.

        Returns
        -------
        ndarray of shape (..., n_classes)
            In the order of `classes`, which it carries on to `decide` and `evaluate`.
        """
        values = as_real(scores, "The scores")
        names = column_names(scores)
        _question_scores(values)
        if self._takes_one_column and (values.ndim == 0 or is_one_column(values)):
            values = _beside_zeros(values)
            names = None
        if values.shape[-1:] != self.classes.shape:
            raise InputError(
                f"The scores have shape {values.shape}. Give a column for each of {listing(self.classes)}."
            )
        if names is not None:
            is_class = find_labels(names, self.classes) != MISSING
            if self._columns is not None and not is_class.all():
                values = values[..., match_labels(self._columns, names, "the scores")]
            elif is_class.all() or (is_class.any() and not are_positions(names)):
                values = values[..., match_labels(self.classes, names, "the scores")]
        calibrated = posterior(calibrated_scores(self, values.astype(np.float64)))
        return Labelled.of(np.asarray(calibrated, output_type(values)), self.classes)

    def _tables(self) -> Iterator[TextTable]:
        classes = zip(self.classes, self.offsets, self.priors, strict=True)
        yield TextTable(
            "Calibration",
            ["Class", "Offset", "Share"],
            [[str(label), number(offset), percent(share)] for label, offset, share in classes],
            f"Scores are divided by the temperature, {self.temperature:.4g}, and then get these offsets.",
        )


def calibrate(scores: ArrayLike, y: ArrayLike, classes: Iterable[Any] | None = None) -> Calibrator:
    """Fit a temperature and an offset for each class to held-out rows, by maximum likelihood.

    Parameters
    ----------
    scores : array-like or data frame of shape (n_rows, n_classes)
        Any classifier's logits, or the logs of its probabilities, for rows that it was not fitted to.
        With two classes it may be a single column: the logit of the second.
    y : array-like of shape (n_rows,)
        The true classes.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, or else the sorted labels.

    Returns
    -------
    Calibrator
    """
    values = as_floats(scores, "The scores")
    _question_scores(values)
    is_single = is_one_column(values)
    logs = np.asarray(log_posterior(_beside_zeros(values) if is_single else values))
    n_classes = logs.shape[-1]
    labels = read_labels(y)
    check_held_out_shape(logs, labels, n_classes)
    names = (
        pair_classes(classes, labels.levels)
        if is_single
        else column_classes(scores, classes, n_classes, labels.levels)
    )
    names = labels.levels if names is None else names
    calibrator = fit_calibrator(logs, true_columns(labels, names, n_classes), names)
    return replace(
        calibrator, _columns=None if is_single else column_names(scores), _takes_one_column=is_single
    )


def calibrated_scores(calibrator: Calibrator, uncalibrated: Floats) -> Floats:
    """Their softmax is the calibrated probability."""
    if calibrator.smoothing:
        uncalibrated = _smoothed(log_posterior(uncalibrated), calibrator.smoothing)
    return uncalibrated / calibrator.temperature + calibrator.offsets


def _beside_zeros(logits: Floats) -> Floats:
    return scores_of_log_odds(logits[:, 0] if logits.ndim == 2 else logits)


def _question_scores(values: Floats) -> None:
    if values.ndim and len(values) >= _TELLING_ROWS and look_like_probabilities(values):
        remedy = "dn.logit(p)" if is_one_column(values) else "np.log(p)"
        warn(f"These scores look like probabilities, but are taken for logits. If they are, pass {remedy}.")


def fit_calibrator(
    logs: Floats, truth: Indices, classes: Labels, weights: Floats | None = None
) -> Calibrator:
    """`logs` are the log posteriors of the uncalibrated scores."""
    weights = np.ones(len(truth)) if weights is None else weights
    logs = logs[weights > 0]
    truth = truth[weights > 0]
    weights = weights[weights > 0]
    counts = np.bincount(truth, weights, len(classes))
    if not counts.all():
        raise InputError(
            f"No held-out row has the class {listing(classes[counts == 0])}, so it cannot be calibrated. "
            "Hold out rows of every class."
        )
    smoothing = 0.0
    is_truth_ruled_out = np.isinf(logs[np.arange(len(truth)), truth])
    n_ruled_out = float(weights @ is_truth_ruled_out)
    if n_ruled_out:
        smoothing = _best_smoothing(logs, truth, weights)
        logs = _smoothed(logs, smoothing)
        warn(
            f"The true class has probability 0 in {counted(n_ruled_out, 'held-out row')}, which no "
            f"temperature can raise. So calibration adds {smoothing:.2g} to every probability first."
        )
    slope, offsets, _ = _maximise_likelihood(logs, truth, weights)
    if slope <= 0:
        raise InputError(
            "The scores do not favour the true classes of the held-out rows. Check that higher means more "
            "probable, and that the labels belong to these rows. "
            f"The columns are taken for {listing(classes)}."
        )
    if ((slope * logs + offsets).argmax(axis=1) == truth).all():
        warn(
            "The scores separate the held-out classes without a mistake, so the temperature is a guess that "
            "allows for one. Hold out more rows."
        )
        slope, offsets, _ = _maximise_likelihood(logs, _with_one_mistake(logs, truth, counts.sum()), weights)
    return Calibrator(1 / slope, offsets - offsets.mean(), classes, counts / counts.sum(), smoothing)


def _smoothed(logs: Floats, smoothing: float) -> Floats:
    return np.logaddexp(logs, np.log(smoothing))


def _best_smoothing(logs: Floats, truth: Indices, weights: Floats) -> float:
    """By profile likelihood."""
    from scipy.optimize import minimize_scalar

    def loss(exponent: float) -> float:
        return _maximise_likelihood(_smoothed(logs, 10**exponent), truth, weights)[2]

    return float(10 ** minimize_scalar(loss, bounds=(-16, -1), options={"xatol": 0.05}).x)


def _with_one_mistake(logs: Floats, truth: Indices, n_rows: float) -> Floats:
    """(n_rows, n_classes) soft labels, in which a row gives 1 / (n + 2) to its most probable false class.

    That is Laplace's rule of succession. A row that rules out every false class gives nothing.
    """
    one_hot = np.eye(logs.shape[1])
    rivals = np.where(one_hot[truth] > 0, -np.inf, logs)
    has_rival = np.isfinite(rivals.max(axis=1, keepdims=True))
    given_away = has_rival / (n_rows + 2)
    return (1 - given_away) * one_hot[truth] + given_away * one_hot[rivals.argmax(axis=1)]


def _maximise_likelihood(
    logs: Floats, truth: Indices | Floats, weights: Floats
) -> tuple[float, Floats, float]:
    """1 / temperature, the offsets and the mean log loss."""
    possible = np.isfinite(logs)
    deficits = np.where(possible, logs - logs.max(axis=1, keepdims=True), 0)
    # Start where the usual lead over the runner-up is at most 1, so that huge scores are not saturated.
    leads = -np.where(deficits < 0, deficits, -np.inf).max(axis=1)
    lead = float(np.median(leads[np.isfinite(leads)])) if np.isfinite(leads).any() else 1.0
    fit = fit_logistic(
        np.where(possible, 0, -np.inf),
        deficits[None],
        truth,
        weights / weights.sum(),
        usual=np.array([1 / max(lead, 1)]),
        offset_penalty=0,
        signed=True,
        tolerance=_NO_GAIN,
    )
    return float(fit.weights[0]), fit.offsets, fit.loss
