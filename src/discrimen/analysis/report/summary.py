"""The report's opening: a few answers in plain words."""

from typing import NamedTuple

import numpy as np

from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.report.findings import Findings
from discrimen.analysis.report.validation import Validation
from discrimen.data.arrays import Floats
from discrimen.errors import Message, Option
from discrimen.results.display import number, percent, span

# Stated and observed shares that are closer than this deserve no warning, however many rows confirm it.
_TOLERATED_GAP = 0.02
_TOLERATED_RATIO = 1.1
_FEW_ROWS = 50
_TELLING_RISE = 0.001  # in log loss
_COST = "What will the decisions cost?"
_LOSS = Option("loss", python="loss=")


class Answer(NamedTuple):
    question: str
    headline: str
    detail: str


def answers(findings: Findings, validation: Validation) -> list[Answer]:
    """What the decisions achieve comes first, and a rare class is never judged by the error rate."""
    evaluation, rare = validation.evaluation, validation.evaluation._rare
    headline, detail = _errors(findings, evaluation) if rare is None else _ranking(findings, evaluation, rare)
    best, rise = next(iter(validation.importance.items()), ("", 0))
    if rise > _TELLING_RISE and len(validation.importance) > 1:
        detail += f" The column that the model needs most is {best}."
    found = [
        Answer("How well do the classes separate?", headline, detail),
        Answer("Can the probabilities be trusted?", *_trust(evaluation)),
    ]
    if findings.loss is None or evaluation.cost is None:
        hint = Message("If some mistakes cost more than others, pass a loss table with ", _LOSS, ".")
        return [*found, Answer(_COST, "No costs given", findings.study.spell(hint))]
    found.insert(0, Answer(_COST, *_cost(evaluation.cost)))
    if rare is not None:
        caught = _caught(evaluation.cost, evaluation.class_shares, findings.loss[1], rare)
        found.insert(0, Answer("What do the decisions achieve?", *caught))
    return found


def _errors(findings: Findings, evaluation: Evaluation) -> tuple[str, str]:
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
    where = " at the given priors" * findings.has_own_priors
    return f"{percent(evaluation.error_rate)} misclassified{where}", detail


def _ranking(findings: Findings, evaluation: Evaluation, rare: int) -> tuple[str, str]:
    (auc, low, high), curve = evaluation._auc_of(rare), evaluation.roc[rare]
    label, share = evaluation.classes[rare], evaluation.class_shares[rare]
    at = min(curve.reaching(np.array([share]))[0], len(curve.thresholds) - 2)
    only = "At the given priors only" if findings.has_own_priors else "Only"
    return f"AUC {number(auc)}", (
        f"The 95% interval is {number(low)} to {number(high)}, and guessing gets 0.5. {only} "
        f"{percent(share)} of rows are “{label}”, so error rates say little. A threshold of "
        f"{percent(curve.thresholds[at])} on its probability finds {percent(curve.sensitivity[at])} of them, "
        f"and flags {percent(1 - curve.specificity[at])} of the rest."
    )


def _caught(cost: Cost, shares: Floats, losses: Floats, rare: int) -> tuple[str, str]:
    """A row is caught if it gets another action than the one that suits the common class."""
    common, mean_losses = shares.argmax(), losses if losses.ndim == 2 else losses.mean(axis=0)
    usual = mean_losses[:, common].argmin()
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
    expected, (low, high) = evaluation.expected_error_rate, evaluation.error_interval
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
    if evaluation.log_loss >= evaluation.prior_log_loss:
        verdict = "No better than the priors"
    elif expected * _TOLERATED_RATIO < low:
        verdict = "Overconfident"
    elif expected > high * _TOLERATED_RATIO:
        verdict = "Too cautious"
    elif bins.rows[missed].sum() > 0.1 * bins.rows.sum():
        verdict = "Off in places"
    else:
        verdict = "Too few rows to tell" if evaluation.n_rows < _FEW_ROWS else "In line with outcomes"
    return verdict, (
        f"{detail} The log loss is {number(evaluation.log_loss)}, against "
        f"{number(evaluation.prior_log_loss)} for the priors alone; lower is better."
    )


def _cost(cost: Cost) -> tuple[str, str]:
    return f"{number(cost.realised)} per row", (
        f"The model expected {number(cost.expected)}. Acting on the most probable class costs "
        f"{number(cost.most_probable)}, and the best fixed action (“{cost.fixed_action}”) "
        f"{number(cost.fixed)}."
    )
