"""The threshold on one class's probability that reaches a wanted sensitivity, specificity or PPV."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from discrimen.analysis.evaluation.ranks import Ranking
from discrimen.analysis.shares import Share, ratio
from discrimen.bayes.loss import LossTable
from discrimen.bayes.posterior import sigmoid
from discrimen.data.arrays import Floats, Labels
from discrimen.errors import InputError, Option, listing
from discrimen.results.display import Result, TextTable, figure, percent, span

_RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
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

    @classmethod
    def of(cls, ranking: Ranking, classes: Labels, k: int, wanted: dict[str, float | None]) -> Self:
        ranking, label = ranking.in_use(), classes.tolist()[k]
        if not ranking.counts.any(axis=1).all():
            raise InputError(f"A threshold needs rows of {listing([label])} and of other classes. Give both.")
        at, logits = _first_flagged(ranking, wanted), ranking.logits
        gap = logits[at] - logits[at - 1] if at else np.inf
        cut = logits[at] - min(gap / 2, _CLEARANCE)
        is_flagged = np.arange(len(logits)) >= at

        def sums(side: int, flagged: bool) -> Floats:
            among = np.outer(np.arange(2) == side, is_flagged == flagged).astype(np.float64)
            worths = ranking.by_cluster(among)
            return np.array([worths, np.full(len(worths), np.vdot(ranking.squares, among) / len(worths))])

        (spared, false_alarms), (misses, hits) = ([sums(side, False), sums(side, True)] for side in (0, 1))
        other, own = ranking.heaviest
        shares = (
            Share.of(hits, misses, (own, own)),
            Share.of(spared, false_alarms, (other, other)),
            Share.of(hits, false_alarms, (own, other)),
            Share.of(spared, misses, (other, own)),
        )
        rates: dict[str, Any] = {}
        for name, share in zip(_RATES, shares, strict=True):
            rates |= {name: float(share.value), f"{name}_interval": tuple(share.interval.tolist())}
        flagged = float(ranking.counts[:, at:].sum() / ranking.counts.sum())
        return cls(label, float(sigmoid(cut)), flagged, **rates, loss=_loss(classes, k, cut))

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            f"Operating point for {self.label}",
            ["", "Rate", "95% interval"],
            [
                [title, percent(getattr(self, name)), span(*getattr(self, f"{name}_interval"))]
                for name, title in _RATES.items()
            ],
            f"Rows are flagged at a probability of {figure(self.threshold)} or more, which is "
            f"{percent(self.flagged)} of them. New rows may fall short of the wanted rate, as the interval "
            "shows.",
        )


def _first_flagged(ranking: Ranking, wanted: dict[str, float | None]) -> int:
    """The highest logit that finds enough of the class, or the lowest that flags few enough of the rest."""
    given = [(name, least) for name, least in wanted.items() if least is not None]
    if len(given) != 1:
        options = Option("sensitivity"), ", ", Option("specificity"), " and ", Option("ppv")
        raise InputError("An operating point needs one of ", *options, ". Give just one.")
    ((name, least),) = given
    if not (isinstance(least, numbers.Real) and 0 <= least <= 1):
        raise InputError(Option(name, least), " is no share. Give a number from 0 to 1, such as 0.9.")
    false_alarms, hits = ranking.counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    rates = {
        "sensitivity": hits / hits[0],
        "specificity": 1 - false_alarms / false_alarms[0],
        "ppv": ratio(hits, hits + false_alarms),
    }[name]
    reaching = np.flatnonzero(rates >= least - _ROUNDING)
    if not reaching.size:
        raise InputError(
            "No threshold that flags a row reaches ",
            Option(name, least),
            f". The most on these rows is {np.floor(1e4 * np.nanmax(rates)) / 1e4:g}: ask for that or less.",
        )
    return int(reaching[-1 if name == "sensitivity" else 0])


def _loss(classes: Labels, k: int, cut: float) -> LossTable:
    """A false alarm costs t and a miss 1 − t, so flagging is best from a probability of t on."""
    false_alarm, miss = sigmoid([cut, -cut])
    losses = np.full((len(classes), len(classes)), _TIE_BREAK * false_alarm)
    losses[k], losses[:, k] = false_alarm, miss
    np.fill_diagonal(losses, 0)
    labels = classes.tolist()
    flagging_first = sorted(range(len(labels)), key=lambda action: action != k)  # It then wins a tie.
    return LossTable({labels[a]: dict(zip(labels, losses[a].tolist(), strict=True)) for a in flagging_first})
