"""From a tally's sums to the rates, means and intervals of an evaluation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from discrimen.analysis.evaluation.calibration_line import calibration_line
from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.ranks import Ranking, Ranks
from discrimen.analysis.evaluation.reliability import Calibration
from discrimen.analysis.evaluation.roc import Area, roc_of
from discrimen.analysis.evaluation.tally import Tally, brier
from discrimen.analysis.shares import Share, mean_interval, ratio
from discrimen.bayes.decision import least_risk
from discrimen.bayes.priors import log_of
from discrimen.data.arrays import Floats, Labels
from discrimen.errors import InputError, listing


def evaluation_of(
    tally: Tally, priors: Floats | None = None, *, reweight: bool = False, places: Floats | None = None
) -> Evaluation:
    """`priors` are the baseline. With `reweight`, rates and means hold for classes in those shares.

    `places` are those of each action, where the tally kept within a capacity.
    """
    sums, classes = tally.sums, tally.classes
    confusion = sums["confusion"].sum(axis=0)
    counts = confusion.sum(axis=1)
    if not counts[:-1].any():
        found = f"The labels are {listing(tally.unseen)}" if tally.unseen else "No row has a label"
        raise InputError(f"{found}, and the classes are {listing(classes)}. Give rows of those.")
    if priors is None:
        priors = counts[:-1] / counts[:-1].sum()
    # What one row of each true class counts for in a mean over all rows, and over those of known classes.
    worth = np.nan_to_num(ratio(np.append(priors, 0), counts)) if reweight else np.ones(len(counts))
    if not worth @ counts:
        raise InputError("Every class that can be evaluated has the prior 0. Give one a positive prior.")
    worth /= worth @ counts
    known_worth = np.append(worth[:-1], 0) / (worth[:-1] @ counts[:-1])
    shares = (worth * counts)[:-1]
    ranking_of = partial(_ranking, tally.ranks, shares if reweight else None, worth)
    return Evaluation(
        classes=classes,
        n_rows=float(counts.sum()),
        n_groups=tally.n_groups,
        n_unlabelled=tally.n_unlabelled,
        unseen=dict(tally.unseen.most_common()),
        class_shares=shares,
        confusion=confusion[:-1],
        **_rates(sums["confusion"], worth),
        expected_error_rate=_mean(sums["expected_errors"].sum(axis=0), worth),
        **_curves(ranking_of, len(classes)),
        log_loss=_mean(sums["log_loss"].sum(axis=0), known_worth),
        brier=_mean(sums["brier"].sum(axis=0), worth),
        prior_error_rate=float(np.delete(worth * counts, priors.argmax()).sum()),
        prior_log_loss=_mean(-log_of(priors), (known_worth * counts)[:-1]),
        prior_brier=_mean(brier(priors, np.append(priors, 0)), worth * counts),
        calibration=_calibration(sums, "tenths", classes, 1 if len(classes) == 2 else None, worth),
        rare_calibration=None
        if tally.rare is None
        else _calibration(sums, "rare", classes, tally.rare, worth),
        cost=None if tally.actions is None else _cost(sums, classes, tally.actions, known_worth, places),
        _ranking_of=ranking_of,
    )


def _ranking(ranks: Ranks, shares: Floats | None, worth: Floats, k: int) -> Ranking:
    if shares is None:
        return ranks.ranking(k)
    return ranks.ranking(k, worth / worth.max() if len(shares) > 2 else None)._replace(share=shares[k])


def _curves(ranking_of: Callable[[int], Ranking], n_classes: int) -> dict[str, Any]:
    """Each class's curve and the figures read from it, which with two classes are the second's alone."""
    curves, figures = [], []
    for k in range(n_classes):
        ranking = ranking_of(k)
        curves.append(roc_of(ranking))
        if k or n_classes > 2:
            area, line = Area.of(ranking), calibration_line(ranking)
            figures.append(
                {"auc": area.auc, "auc_interval": area.interval, "delong_interval": area.delong, **line}
            )
    stacked = {name: np.array([each[name] for each in figures]) for name in figures[0]}
    return {"roc": tuple(curves), **(figures[0] if n_classes == 2 else stacked)}


def _rates(confusion: Floats, worth: Floats) -> dict[str, Any]:
    """The error rate, and the four rates of each class against the rest."""
    right = np.pad(confusion.diagonal(axis1=1, axis2=2), ((0, 0), (0, 1)))
    wrong = confusion.sum(axis=2) - right
    hits, misses = (_powers(worth)[:, None] * counts for counts in (right, wrong))
    error = Share.of(misses.sum(axis=2), hits.sum(axis=2), (worth.max(), worth.max()))
    own, other = worth[:-1], _heaviest_others(worth)
    everyone = (hits + misses).sum(axis=2, keepdims=True)
    hits, misses = hits[..., :-1], misses[..., :-1]
    false_alarms = _weighed(confusion, worth) - hits
    spared = everyone - hits - misses - false_alarms
    spared[spared < 1e-13 * everyone] = 0  # what is left of a difference that should be nothing
    shares = {
        "sensitivity": _of_own_class(right[:, :-1], wrong[:, :-1]),
        "specificity": Share.of(spared, false_alarms, (other, other)),
        "ppv": Share.of(hits, false_alarms, (own, other)),
        "npv": Share.of(spared, misses, (other, own)),
    }
    return {
        "error_rate": float(error.value),
        "error_interval": tuple(error.interval.tolist()),
        "recall": shares["sensitivity"].value,
        "precision": shares["ppv"].value,
        **{name: share.value for name, share in shares.items()},
        **{f"{name}_interval": share.interval for name, share in shares.items()},
    }


def _calibration(
    sums: dict[str, Floats], name: str, classes: Labels, k: int | None, worth: Floats
) -> Calibration:
    heaviest = (worth.max(), worth.max()) if k is None else (worth[k], _heaviest_others(worth)[k])
    stated, true, false = (sums[f"{name}_{part}"] for part in ("stated", "true", "false"))
    filled = worth @ (true + false).sum(axis=0) > 0
    stated, true, false = stated[..., filled], true[..., filled], false[..., filled]
    observed, rows = (
        Share.of(_weighed(true, worth), _weighed(false, worth), heaviest),
        (true + false).sum(axis=0),
    )
    return Calibration(
        label=None if k is None else classes.tolist()[k],
        rows=rows.sum(axis=0),
        stated=worth @ stated.sum(axis=0) / (worth @ rows),
        observed=observed.value,
        interval=observed.interval,
        error=float(np.abs(worth @ (stated - true).sum(axis=0)).sum()),
    )


def _cost(
    sums: dict[str, Floats], classes: Labels, actions: Labels, worth: Floats, places: Floats | None
) -> Cost:
    taken = sums["actions"][:, :-1]
    by_class = _of_own_class(taken, taken.sum(axis=2, keepdims=True) - taken)
    n_rows = sums["actions"].sum()
    has_room = np.ones(len(actions), bool) if places is None else places >= n_rows
    best, fixed = least_risk(worth, sums["fixed"].sum(axis=0).T, has_room)
    realised, losses = _mean(sums["realised"][..., 1].sum(axis=0), worth), sums["losses"] / n_rows
    # How far one more row could move the mean, with any class and any action that is in use.
    moves = (losses[taken.any(axis=(0, 1))] - realised) * worth[:-1]
    low, high = mean_interval(sums["realised"], worth, np.array([-moves.min(), moves.max()]).clip(0))
    return Cost(
        realised=realised,
        realised_interval=(max(low, min(realised, 0.0)) if losses.min() >= 0 else low, high),
        **{name: _mean(sums[name].sum(axis=0), worth) for name in ("expected", "most_probable")},
        fixed=float(fixed[best]) if has_room.any() else np.nan,
        fixed_action=actions.tolist()[int(best)] if has_room.any() else None,
        actions=actions,
        shares=worth[:-1] @ taken.sum(axis=0),
        classes=classes,
        actions_by_class=taken.sum(axis=0),
        shares_by_class=by_class.value,
        intervals_by_class=by_class.interval,
        _losses=losses,
        _is_limited=places is not None,
    )


def _of_own_class(hits: Floats, misses: Floats) -> Share:
    """Rows of one class are of one worth, so any will do."""
    return Share.of(np.stack([hits, hits]), np.stack([misses, misses]), (1, 1))


def _heaviest_others(worth: Floats) -> Floats:
    """For each class, the most that a row of another is worth."""
    second, first = np.sort(worth)[-2:]
    return np.where(worth[:-1] == first, second, first)


def _powers(worth: Floats) -> Floats:
    return np.array([worth, worth**2])


def _weighed(counts: Floats, worth: Floats) -> Floats:
    """Counts by cluster and true class, as `Share.of` takes them."""
    return np.einsum("pk,ckw->pcw", _powers(worth), counts)


def _mean(sums: Floats, worth: Floats) -> float:
    """A class that counts for nothing adds nothing, even if its sum is infinite."""
    return float(worth[worth > 0] @ sums.ravel()[worth > 0])
