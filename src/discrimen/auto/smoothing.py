"""Smoothing towards the priors: a few held-out rows can show no error, or a signal, by luck."""

import math

import numpy as np

from discrimen.auto import settings
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.posterior import sigmoid
from discrimen.classifier.parts import Scorer
from discrimen.classifier.smoothed import Smoothed

_NEGLIGIBLE_WEIGHT = 1e-3


def smoothed_towards_priors(scorer: Scorer, stacking: Stacking, table: Screened) -> tuple[Scorer, list[str]]:
    """With a note, if it is smoothed at all."""
    n_cases, priors = float(table.cases.class_weight.sum()), table.cases.priors
    weight = 1 / (n_cases + 1) / (1 + (n_cases / len(priors) / settings.FEW_ROWS_PER_CLASS) ** 2)
    weight += (1 - weight) * _chance_of_no_signal(stacking, table.features.n_columns)
    if weight <= _NEGLIGIBLE_WEIGHT:
        return scorer, []
    note = f"Every posterior is smoothed {100 * weight:.2g}% towards the priors, to allow for luck."
    return Smoothed(scorer, np.full(len(priors), weight / (1 - weight + 1e-12)), priors), [note]


def _chance_of_no_signal(stacking: Stacking, n_columns: int) -> float:
    held = stacking.held.take(at := stacking.judged)
    if len(at) < settings.FEWEST_TO_DISBELIEVE:
        return 0.0
    gain = held.prior_loss - held.loss(stacking.scores[at])
    # Among many columns, two rows alike by luck each vouch for the other, so that luck counts twice.
    gain /= 1 + min(1, n_columns / held.weights.sum())
    return float(sigmoid(math.log(settings.ODDS_OF_NO_SIGNAL) - gain))
