"""The threshold on one class's probability that reaches a wanted sensitivity, specificity or PPV."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.analysis.evaluation.ranks import OTHERS, OWN, Ranking
from discrimen.analysis.shares import WeightSums, estimate_share, ratio
from discrimen.bayes.loss import LossTable
from discrimen.bayes.posterior import sigmoid
from discrimen.errors import InputError, Option, listing
from discrimen.results.display import Result, TextTable, figure, percent, span
from discrimen.rows.arrays import Labels, Mask

_ROUNDING = 1e-12
_CLEARANCE = 1e-7  # in logits, under the last flagged row, so that rounding cannot take it off the list
_TIE_BREAK = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class OperatingPoint(Result):
    """A threshold on one class's probability, and what it does to the rows on which it was chosen.

    Attributes
    ----------
    label : class label
    threshold : float
        Rows whose probability of the class is at or above it are flagged.
    flagged : float
        Their share of all rows.
    sensitivity, specificity, ppv, npv : float
    sensitivity_interval, specificity_interval, ppv_interval, npv_interval : tuple of two floats
    loss : LossTable
        With the classes as actions. Under it `decide` gives `label` to just the flagged rows, and the most
        probable other class to the rest.
    """

    label: Any
    threshold: float
    flagged: float
    sensitivity: float
    sensitivity_interval: tuple[float, float]
    specificity: float
    specificity_interval: tuple[float, float]
    ppv: float
    ppv_interval: tuple[float, float]
    npv: float
    npv_interval: tuple[float, float]
    loss: LossTable

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            f"Operating point for {self.label}",
            ["", "Rate", "95% interval"],
            [
                ["Sensitivity", percent(self.sensitivity), span(*self.sensitivity_interval)],
                ["Specificity", percent(self.specificity), span(*self.specificity_interval)],
                ["PPV", percent(self.ppv), span(*self.ppv_interval)],
                ["NPV", percent(self.npv), span(*self.npv_interval)],
            ],
            f"Rows are flagged at a probability of {figure(self.threshold)} or more, which is "
            f"{percent(self.flagged)} of them. New rows may fall short of the wanted rate, as the interval "
            "shows.",
        )


def find_operating_point(
    ranking: Ranking, classes: Labels, k: int, wanted: dict[str, float | None]
) -> OperatingPoint:
    """`wanted` holds the least "sensitivity", "specificity" and "ppv", of which one is not None."""
    ranking = ranking.at_prevalence()
    label = classes.tolist()[k]
    if not ranking.counts.any(axis=1).all():
        raise InputError(f"A threshold needs rows of {listing([label])} and of other classes. Give both.")

    logits = ranking.logits
    first = _first_flagged(ranking, *_wanted_rate(wanted))
    gap = logits[first] - logits[first - 1] if first else np.inf
    cut = logits[first] - min(gap / 2, _CLEARANCE)

    is_flagged = np.arange(len(logits)) >= first
    hits = _weights_of(ranking, OWN, is_flagged)
    misses = _weights_of(ranking, OWN, ~is_flagged)
    false_alarms = _weights_of(ranking, OTHERS, is_flagged)
    spared = _weights_of(ranking, OTHERS, ~is_flagged)
    sensitivity = estimate_share(hits, misses).at()
    specificity = estimate_share(spared, false_alarms).at()
    ppv = estimate_share(hits, false_alarms).at()
    npv = estimate_share(spared, misses).at()
    return OperatingPoint(
        label=label,
        threshold=float(sigmoid(cut)),
        flagged=float(ranking.counts[:, first:].sum() / ranking.counts.sum()),
        sensitivity=sensitivity.value,
        sensitivity_interval=sensitivity.interval,
        specificity=specificity.value,
        specificity_interval=specificity.interval,
        ppv=ppv.value,
        ppv_interval=ppv.interval,
        npv=npv.value,
        npv_interval=npv.interval,
        loss=_loss_table(classes, k, cut),
    )


def _wanted_rate(wanted: dict[str, float | None]) -> tuple[str, float]:
    given = [(name, least) for name, least in wanted.items() if least is not None]
    if len(given) != 1:
        options = Option("sensitivity"), ", ", Option("specificity"), " and ", Option("ppv")
        raise InputError("An operating point needs one of ", *options, ". Give just one.")
    name, least = given[0]
    if not (isinstance(least, numbers.Real) and 0 <= least <= 1):
        raise InputError(Option(name, least), " is no share. Give a number from 0 to 1, such as 0.9.")
    return name, least


def _first_flagged(ranking: Ranking, name: str, least: float) -> int:
    """The highest logit that finds enough of the class, or the lowest that flags few enough of the rest."""
    false_alarms, hits = ranking.flagged()
    rates = {
        "sensitivity": hits / hits[0],
        "specificity": 1 - false_alarms / false_alarms[0],
        "ppv": ratio(hits, hits + false_alarms),
    }[name]
    reaching = np.flatnonzero(rates >= least - _ROUNDING)
    if not reaching.size:
        most = np.floor(1e4 * np.nanmax(rates)) / 1e4
        raise InputError(
            "No threshold that flags a row reaches ",
            Option(name, least),
            f". The most on these rows is {most:g}: ask for that or less.",
        )
    return int(reaching[-1] if name == "sensitivity" else reaching[0])


def _weights_of(ranking: Ranking, side: int, at_logits: Mask) -> WeightSums:
    is_counted = np.zeros_like(ranking.counts)
    is_counted[side] = at_logits
    squares = float(np.vdot(ranking.squares, is_counted))
    return WeightSums(ranking.by_cluster(is_counted), squares, ranking.largest_weights[side])


def _loss_table(classes: Labels, k: int, cut: float) -> LossTable:
    """A false alarm costs t and a miss 1 − t, so flagging is best from a probability of t on."""
    false_alarm = sigmoid(cut)
    # A tiny loss between the other classes gives an unflagged row the most probable of them.
    losses = np.full((len(classes), len(classes)), _TIE_BREAK * false_alarm)
    losses[k, :] = false_alarm
    losses[:, k] = sigmoid(-cut)
    np.fill_diagonal(losses, 0)

    labels = classes.tolist()
    flagging_first = sorted(range(len(labels)), key=lambda action: action != k)  # It then wins a tie.
    return LossTable({labels[a]: dict(zip(labels, losses[a].tolist(), strict=True)) for a in flagging_first})
