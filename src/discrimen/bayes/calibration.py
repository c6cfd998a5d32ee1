"""A temperature and class offsets that make another classifier's scores mean what they say."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.held_out import read_held_out_labels, true_columns
from discrimen.bayes.logistic import fit_logistic
from discrimen.bayes.posterior import log_posterior, posterior
from discrimen.data.arrays import Floats, Indices, Labels, as_floats, as_real, output_type
from discrimen.data.coded import MISSING
from discrimen.data.labelled import Labelled
from discrimen.data.labels import are_positions, column_classes, column_names, find_labels, match_labels
from discrimen.errors import InputError, counted, listing, warn
from discrimen.results.display import Result, TextTable, number, percent

_NO_GAIN = 1e-14  # in the mean log loss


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
    """

    temperature: float
    offsets: Floats
    classes: Labels
    priors: Floats
    _columns: Labels | None = field(default=None, repr=False)

    def predict_proba(self, scores: ArrayLike) -> Floats:
        """The calibrated probabilities of new rows.

        Parameters
        ----------
        scores : array-like or data frame of shape (..., n_classes)
            A data frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (..., n_classes)
            In the order of `classes`, which it carries on to `decide` and `evaluate`.
        """
        values, names = as_real(scores, "The scores"), column_names(scores)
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
        calibrated = posterior(self._scores(values.astype(np.float64)))
        return Labelled.of(np.asarray(calibrated, output_type(values)), self.classes)

    def _scores(self, uncalibrated: Floats) -> Floats:
        return uncalibrated / self.temperature + self.offsets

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
    y : array-like of shape (n_rows,)
        The true classes.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, or else the sorted labels.

    Returns
    -------
    Calibrator
    """
    logs = np.asarray(log_posterior(as_floats(scores, "The scores")))
    n_classes = logs.shape[-1]
    labels = read_held_out_labels(y, logs, n_classes)
    names = column_classes(scores, classes, n_classes, labels.levels)
    names = labels.levels if names is None else names
    calibrator = fit_calibrator(logs, true_columns(labels, names, n_classes), names)
    return replace(calibrator, _columns=column_names(scores))


def fit_calibrator(logs: Floats, truth: Indices, classes: Labels) -> Calibrator:
    """`logs` are the log posteriors of the uncalibrated scores."""
    possible = np.isfinite(logs[np.arange(len(truth)), truth])
    if not possible.all():
        warn(
            f"Calibration left out {counted((~possible).sum(), 'held-out row')} whose true class has "
            "probability 0, which no temperature can raise. To mend that, add a little to every probability."
        )
        logs, truth = logs[possible], truth[possible]
    counts = np.bincount(truth, minlength=len(classes))
    if not counts.all():
        raise InputError(
            f"No held-out row has the class {listing(classes[counts == 0])}, so it cannot be calibrated. "
            "Hold out rows of every class."
        )
    sharpness, offsets = _maximise_likelihood(logs, truth, np.ones(len(truth)))[:2]
    if sharpness <= 0:
        raise InputError(
            "The scores do not favour the true classes of the held-out rows. Check that higher means more "
            "probable, and that the labels belong to these rows and columns."
        )
    if ((sharpness * logs + offsets).argmax(axis=1) == truth).all():
        warn(
            "The scores separate the held-out classes without a mistake, so the temperature is a guess that "
            "allows for one. Hold out more rows."
        )
        sharpness, offsets = _maximise_likelihood(*_with_one_mistake(logs, truth))[:2]
    return Calibrator(1 / sharpness, offsets - offsets.mean(), classes, counts / counts.sum())


def _with_one_mistake(logs: Floats, truth: Indices) -> tuple[Floats, Indices, Floats]:
    """Each row yields 1 / (n + 2) of its weight to its strongest rival: Laplace's rule of succession."""
    rivals = np.where(np.arange(logs.shape[1]) == truth[:, None], -np.inf, logs)
    has_rival = np.isfinite(rivals.max(axis=1))
    yielded = has_rival / (len(logs) + 2)
    return (
        np.vstack([logs, logs[has_rival]]),
        np.append(truth, rivals.argmax(axis=1)[has_rival]),
        np.append(1 - yielded, yielded[has_rival]),
    )


def _maximise_likelihood(logs: Floats, truth: Indices, weights: Floats) -> tuple[float, Floats, float]:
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
