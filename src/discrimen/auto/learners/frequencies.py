"""Levels and gaps as evidence: their smoothed frequencies in each class, and their held-out scores."""

import math
from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import Cases, HeldOutCases
from discrimen.auto.weighing import log_loss, prior_loss
from discrimen.classifier.codings import Level, Presence
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING

# Made-up rows per level, added to each class and spread over the levels as all rows are.
_SMOOTHINGS = (0.5, 2.0, 8.0, 32.0, 512.0)
# Gaps count once they save this much held-out log loss, and more where there are many columns to try.
_LEAST_GAIN = 3.0


class Evidence(NamedTuple):
    scorer: Scorer
    held_out: Floats  # (n_held_out, n_classes) log likelihoods


def level_evidence(column: int, codes: Indices, counts: Floats, cases: Cases, held: HeldOutCases) -> Evidence:
    """`counts` is (n_classes, n_levels) over the whole source."""
    strength, scores = _smooth(codes, counts.shape[1], cases, held)
    if cases.source_multiple is None:
        counts = _count(codes, counts.shape[1], cases, cases.rows.frequencies)
    coding = Level(cases.rows.numbers.shape[1] + column, counts.shape[1])
    return Evidence(Frequencies(coding, _table(counts * (cases.source_multiple or 1), strength)), scores)


def gap_evidence(cells: Cells, among: Mask, cases: Cases, held: HeldOutCases) -> dict[int, Evidence]:
    """For the columns whose gaps tell the class."""
    has_gaps = np.append(np.isnan(cells.numbers).any(axis=0), [MISSING in c.codes for c in cells.categories])
    columns, found = np.flatnonzero(has_gaps.astype(bool) & among).tolist(), {}
    without = prior_loss(cases.priors, held)
    for column in columns:
        codes = cells.presence(column)
        counts = _count(codes, 2, cases, cases.rows.frequencies)
        # The chi-squared statistic is about twice the gain in the sample, which held-out rows will not pass.
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1e-300)
        needed = _LEAST_GAIN + math.log(len(columns))
        if ((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum() > needed:
            strength, scores = _smooth(codes, 2, cases, held)
            if without - log_loss(scores + np.log(cases.priors), held) > needed:
                found[column] = Evidence(Frequencies(Presence(column), _table(counts, strength)), scores)
    return found


def _smooth(codes: Indices, n_levels: int, cases: Cases, held: HeldOutCases) -> tuple[float, Floats]:
    """The smoothing that best predicts held-out rows, and their scores under it."""
    known = np.flatnonzero(codes[held.positions] != MISSING)
    rows, weights = held.positions[known], cases.rows.frequencies
    if cases.folds is None:
        counts = _count(codes, n_levels, cases, weights)
        own = cases.removed[rows, None] * (cases.codes[rows, None] == np.arange(len(counts)))
        seen, totals = np.maximum(counts.T[codes[rows]] - own, 0), counts.sum(axis=1) - own
    else:
        seen, totals = np.empty((2, len(rows), len(cases.priors)))
        for fold in np.unique(cases.folds[rows]):
            counts, inside = (
                _count(codes, n_levels, cases, weights * (cases.folds != fold)),
                cases.folds[rows] == fold,
            )
            seen[inside], totals[inside] = counts.T[codes[rows[inside]]], counts.sum(axis=1)
    # Without the row, a level that only it holds is unseen.
    familiar = seen.sum(axis=1) > 1e-9

    def scores(strength: float) -> Floats:
        logs = np.zeros((len(held.codes), len(cases.priors)))
        logs[known[familiar]] = _log_frequencies(seen[familiar], totals[familiar], strength)
        return logs

    strengths = [per_level * max(1, n_levels) for per_level in _SMOOTHINGS]
    best = min(strengths, key=lambda s: round(log_loss(scores(s) + np.log(cases.priors), held), 6))
    return best, scores(best)


def _count(codes: Indices, n_levels: int, cases: Cases, weights: Floats) -> Floats:
    n_classes, known = len(cases.priors), codes != MISSING
    counts = np.bincount(cases.codes[known] * n_levels + codes[known], weights[known], n_classes * n_levels)
    return counts.astype(np.float64).reshape(n_classes, n_levels)


def _table(counts: Floats, strength: float) -> Floats:
    return (
        _log_frequencies(counts.T + 1e-300, counts.sum(axis=1)[None], strength) if counts.size else counts.T
    )


def _log_frequencies(seen: Floats, totals: Floats, strength: float) -> Floats:
    overall = seen.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True)
    logs: Floats = np.log((seen + strength * overall) / (totals + strength))
    return logs
