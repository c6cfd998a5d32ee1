"""The report's opening: three answers in plain words, and the terms on which they hold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from discrimen.analysis.display import number, percent
from discrimen.analysis.evaluation import Cost, Evaluation, span
from discrimen.analysis.report.findings import Findings, Validation
from discrimen.analysis.statistics import Statistics
from discrimen.errors import listing

# Stated and observed shares that are closer than this deserve no warning, however many rows confirm it.
_TOLERATED_GAP = 0.02
_TOLERATED_RATIO = 1.1
_FEW_ROWS = 50


class Answer(NamedTuple):
    question: str
    headline: str
    detail: str


def answers(findings: Findings, evaluation: Evaluation) -> list[Answer]:
    errors = (
        f"{percent(evaluation.error_rate)} misclassified" + " at the given priors" * findings.has_own_priors
    )
    return [
        Answer("How well do the classes separate?", errors, _separation(evaluation, findings.statistics)),
        Answer("Can the probabilities be trusted?", *_trust(evaluation)),
        Answer("What will the decisions cost?", *_cost(evaluation.cost)),
    ]


def terms(findings: Findings, validation: Validation) -> Iterator[str]:
    model = findings.classifier
    yield (
        f"These figures are cross-validated in {validation.folds} folds: each row was predicted by a model "
        "that was selected and fitted without it. If rows come in groups, such as several from one person, "
        "expect worse on new groups."
    )
    if validation.rows_used < validation.rows_available:
        yield (
            f"Cross-validation and plots use a random sample of {validation.rows_used:,} of the "
            f"{validation.rows_available:,} rows, with extra rows of rare classes. The model and the "
            "classical statistics use them all."
        )
    if findings.has_own_priors:
        shares = [f"{percent(p)} {label}" for label, p in zip(model.classes, model.priors, strict=True)]
        yield (
            "Rates and costs hold where the classes are as common as the given priors say "
            f"({', '.join(shares)}), not as in this table. Counts of rows are not reweighted."
        )
    else:
        yield "Rates and costs hold where the classes are as common as in this table."
    if findings.sample.rows.weights is not None:
        yield "Weights count as numbers of cases, and each row is held out with all of its weight."
    if validation.classes_not_held_out.size:
        yield (
            "A class with a single row cannot be held out, so the figures say nothing of finding "
            f"{listing(validation.classes_not_held_out)}."
        )


def _separation(evaluation: Evaluation, statistics: Statistics) -> str:
    detail = (
        f"The 95% interval is {span(*evaluation.error_interval)}. Guessing from the priors alone gets "
        f"{percent(evaluation.prior_error_rate)} wrong."
    )
    if evaluation.error_rate:
        hardest = np.nanargmin(evaluation.recall)
        detail += (
            f" The hardest class is {evaluation.classes[hardest]}, of which "
            f"{percent(evaluation.recall[hardest])} is found."
        )
    if (single := statistics.univariate) and len(single.F) > 1 and single.F[single._ranking[0]] > 0:
        detail += f" The numeric feature that separates best alone is {single.features[single._ranking[0]]}."
    return detail


def _trust(evaluation: Evaluation) -> tuple[str, str]:
    bins, expected, (low, high) = (
        evaluation.calibration,
        evaluation.expected_error_rate,
        evaluation.error_interval,
    )
    missed = np.maximum(bins.interval[:, 0] - bins.stated, bins.stated - bins.interval[:, 1]) > _TOLERATED_GAP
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
        f"The model expected to get {percent(expected)} wrong, and got {percent(evaluation.error_rate)} "
        f"wrong. Its log loss is {number(evaluation.log_loss)}, against {number(evaluation.prior_log_loss)} "
        "for the priors alone; lower is better."
    )


def _cost(cost: Cost | None) -> tuple[str, str]:
    if cost is None:
        return "No costs given", "If some mistakes cost more than others, pass a loss table with --loss."
    return f"{number(cost.realised)} per row", (
        f"The model expected {number(cost.expected)}. Acting on the most probable class costs "
        f"{number(cost.most_probable)}, and the best fixed action ({cost.fixed_action}) {number(cost.fixed)}."
    )
