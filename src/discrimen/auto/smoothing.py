"""Smoothing towards the priors: a few held-out rows can show no error, or a signal, by luck."""

import math

import numpy as np

from discrimen.auto import settings
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.posterior import sigmoid
from discrimen.classifier.parts import Scorer
from discrimen.classifier.smoothed import Smoothed


def smoothed_towards_priors(scorer: Scorer, stacking: Stacking, table: Screened) -> tuple[Scorer, list[str]]:
    """The scorer whose posterior is (1 − ε)·P + ε·π, and a note. If ε is negligible, the same and no note."""
    priors = table.cases.priors
    n_cases = float(table.cases.class_weight.sum())
    # Laplace's rule of succession, faded out as the classes grow.
    fading = 1 + (n_cases / len(priors) / settings.FEW_ROWS_PER_CLASS) ** 2
    share = 1 / (n_cases + 1) / fading
    share += (1 - share) * _chance_of_no_signal(stacking, table.features.n_columns)
    if share <= settings.LEAST_SMOOTHING:
        return scorer, []
    floors = np.full(len(priors), share / (1 - share + 1e-12))
    note = f"Every posterior is smoothed {100 * share:.2g}% towards the priors, to allow for luck."
    return Smoothed(scorer, floors, priors), [note]


def _chance_of_no_signal(stacking: Stacking, n_columns: int) -> float:
    """By Bayes' rule, with the held-out gain over the priors as the log of the likelihood ratio."""
    judged = stacking.judged
    if len(judged) < settings.FEWEST_TO_DISBELIEVE:
        return 0.0
    held = stacking.held.take(judged)
    gain = held.prior_loss - held.loss(stacking.scores[judged])
    # Among many columns, two rows alike by luck each vouch for the other, so that luck counts twice.
    gain /= 1 + min(1, n_columns / held.weights.sum())
    return float(sigmoid(math.log(settings.ODDS_OF_NO_SIGNAL) - gain))
