"""An evaluation as a few answers in plain words, with which the pages open."""

from collections.abc import Iterator

import numpy as np

from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.data.arrays import Floats
from discrimen.results.display import Answer, number, percent, span

# Stated and observed shares that are closer than this deserve no warning, however many rows confirm it.
_TOLERATED_GAP = 0.02
_TOLERATED_RATIO = 1.1
# Rows can vouch for a model if they fix its error rate within ±10 points, and hold this many of a class.
_TELLING_WIDTH = 0.2
_TELLING_CASES = 20
_MOST_ACTIONS = 3
COST = "What will the decisions cost?"


def verdicts(evaluation: Evaluation, at_priors: bool, needs_most: str = "") -> Iterator[Answer]:
    """Decisions come first. Where they or a rare class make the error rate idle, the AUC stands in."""
    cost, shares, k = evaluation.cost, evaluation.class_shares, evaluation._rare
    if cost and k is None and len(shares) == 2:
        k = int(shares.argmin())
    if k is not None and not 0 < shares[k] < 1:  # Nothing can be caught or ranked.
        k = None
    if cost:
        yield Answer(
            "What do the decisions achieve?", *(_taken(cost) if k is None else _caught(cost, shares, k))
        )
        yield Answer(COST, *_cost(cost))
    headline, detail = _errors(evaluation, at_priors) if k is None else _ranking(evaluation, k, at_priors)
    needs = f" The column that the model needs most is {needs_most}." if needs_most else ""
    yield Answer("How well do the classes separate?", headline, detail + needs)
    yield Answer("Can the probabilities be trusted?", *_trust(evaluation))


def _errors(evaluation: Evaluation, at_priors: bool) -> tuple[str, str]:
    detail = (
        f"The 95% interval is {span(*evaluation.error_interval)}. Guessing from the priors alone gets "
        f"{percent(evaluation.prior_error_rate)} wrong."
    )
    if evaluation.error_rate:
        hardest = np.nanargmin(evaluation.recall)
        detail += (
            f" The hardest class is “{evaluation.classes[hardest]}”, of which "
            f"{percent(evaluation.recall[hardest])} is found."
        )
    where = " at the given priors" * at_priors
    if evaluation.cost:
        detail = f"That is by the most probable class, which the decisions need not follow. {detail}"
    return f"{percent(evaluation.error_rate)} misclassified{where}", detail


def _ranking(evaluation: Evaluation, rare: int, at_priors: bool) -> tuple[str, str]:
    (auc, low, high), curve = evaluation._auc_of(rare), evaluation.roc[rare]
    label, share = evaluation.classes[rare], evaluation.class_shares[rare]
    at = min(curve.reaching(np.array([share]))[0], len(curve.thresholds) - 2)
    detail = f"The 95% interval is {number(low)} to {number(high)}, and guessing gets 0.5."
    if evaluation._rare is not None:
        only = "At the given priors only" if at_priors else "Only"
        detail += (
            f" {only} {percent(share)} of rows are “{label}”, so error rates say little. A threshold of "
            f"{percent(curve.thresholds[at])} on its probability finds {percent(curve.sensitivity[at])} of "
            f"them, and flags {percent(1 - curve.specificity[at])} of the rest."
        )
    return f"AUC {number(auc)}", detail


def _taken(cost: Cost) -> tuple[str, str]:
    most_taken = [a for a in np.argsort(-cost.shares, kind="stable")[:_MOST_ACTIONS] if cost.shares[a]]
    first, *others = (f"{percent(cost.shares[a])} get “{cost.actions[a]}”" for a in most_taken)
    suited = cost._losses == cost._losses.min(axis=0)
    best = (cost.actions_by_class * suited.T).sum() / cost.actions_by_class.sum()
    return first, f"{' and '.join(others)}. " * bool(others) + (
        f"Of these rows, {percent(best)} get the action that is best for their true class."
    )


def _caught(cost: Cost, shares: Floats, rare: int) -> tuple[str, str]:
    """A row is caught if it gets another action than the one that suits the common class."""
    common = np.where(np.arange(len(shares)) == rare, -1, shares).argmax()
    usual = cost._losses[:, common].argmin()
    others = " or ".join(f"“{action}”" for action in np.delete(cost.actions, usual)) or "nothing else"
    flagged = np.nan_to_num(1 - cost.shares_by_class[:, usual])
    high, low = 1 - cost.intervals_by_class[rare, usual]
    detail = (
        f"The 95% interval is {span(low, high)}. A caught row gets {others} in place of "
        f"“{cost.actions[usual]}”, as do {percent(flagged[common])} of “{cost.classes[common]}” rows."
    )
    if everyone := float(shares @ flagged):
        detail += (
            f" In all that is {percent(everyone)} of rows, of which "
            f"{percent(shares[rare] * flagged[rare] / everyone)} are “{cost.classes[rare]}”."
        )
    return f"{percent(flagged[rare])} of “{cost.classes[rare]}” caught", detail


def _trust(evaluation: Evaluation) -> tuple[str, str]:
    bins = evaluation.rare_calibration or evaluation.calibration
    expected = evaluation.expected_error_rate
    gaps = np.maximum(bins.interval[:, 0] - bins.stated, bins.stated - bins.interval[:, 1])
    if evaluation.rare_calibration:
        missed = gaps > np.minimum(_TOLERATED_GAP, (_TOLERATED_RATIO - 1) * bins.stated)
        detail = (
            f"In {(gaps <= 0).sum()} of {len(gaps)} ranges, the probability of “{bins.label}” lies "
            "within the 95% interval of how often it came true."
        )
    else:
        missed = gaps > _TOLERATED_GAP
        wrong = percent(evaluation.error_rate)
        detail = f"The model expected to get {percent(expected)} wrong, and got {wrong} wrong."
    is_off = bins.rows[missed].sum() > 0.1 * bins.rows.sum()
    return _fault(evaluation) or ("Off in places" if is_off else _no_fault(evaluation)), (
        f"{detail} The log loss is {number(evaluation.log_loss)}, against "
        f"{number(evaluation.prior_log_loss)} for the priors alone; lower is better."
    )


def _fault(evaluation: Evaluation) -> str | None:
    expected, (low, high) = evaluation.expected_error_rate, evaluation.error_interval
    if evaluation.log_loss >= evaluation.prior_log_loss:
        return "No better than the priors"
    if (k := evaluation._focus) is not None:
        _, least, most = evaluation._line_of(k)[2]
        if least > _TOLERATED_RATIO or most < 1 / _TOLERATED_RATIO:
            return f"Too {'low' if least > 1 else 'high'} for “{evaluation.classes[k]}”"
    if expected * _TOLERATED_RATIO < low:
        return "Overconfident"
    return "Too cautious" if expected > high * _TOLERATED_RATIO else None


def _no_fault(evaluation: Evaluation) -> str:
    """That none shows is praise only if the rows could have shown one, and the model beats guessing."""
    counts, k = evaluation.confusion.sum(axis=1), evaluation._focus
    n_cases = counts.sum() if k is None else min(counts[k], counts.sum() - counts[k])
    low, high = np.nan_to_num(np.atleast_2d(evaluation.auc_interval), nan=0.5).mean(axis=0)
    if np.ptp(evaluation.error_interval) > _TELLING_WIDTH or n_cases < _TELLING_CASES:
        return "Too few rows to tell"
    if low > 0.5:
        return "In line with outcomes"
    return "No better than the priors" if high - low < _TELLING_WIDTH / 2 else "Too few rows to tell"


def _cost(cost: Cost) -> tuple[str, str]:
    low, high = map(number, cost.realised_interval)
    fixed = f", and the best fixed action (“{cost.fixed_action}”) {number(cost.fixed)}"
    return f"{number(cost.realised)} per row", (
        f"The 95% interval is {low} to {high}, and the model expected {number(cost.expected)}. Acting on the "
        f"most probable class{', with no capacity,' * cost._is_limited} costs {number(cost.most_probable)}"
        f"{fixed * (cost.fixed_action is not None)}."
    )
