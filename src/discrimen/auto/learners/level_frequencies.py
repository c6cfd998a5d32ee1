"""Levels, missing values and the calendar as evidence: their smoothed frequencies in each class."""

from collections.abc import Iterator, Sequence

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.classifier.codings import CALENDAR, CalendarPart, Coding, Level, Presence
from discrimen.classifier.frequencies import Frequencies
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.coded import MISSING

_TINY = 1e-300  # keeps the logarithm of a count of 0 finite


def learn_frequencies(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """Each column is a member, so that columns which repeat each other share out their weight."""
    features = table.features
    members = []
    for j in table.categories:
        coding = Level(features.n_numeric + j, len(features.levels[j]))
        members.append(_member(table, coding, table.level_counts(j)))
    members += [_member(table, Presence(column)) for column in table.informative.tolist()]
    members += [_member(table, part) for part in _telling_calendar_parts(table)]
    if members:
        yield members


def _telling_calendar_parts(table: Screened) -> Iterator[CalendarPart]:
    # In a series, the month and its day would only stand in for the time.
    parts = tuple(CALENDAR) if table.cases.splits.time is None else ("weekday", "hour")
    for name in table.features.dates:
        if name in table.features.unused:
            continue
        for part in parts:
            coding = CalendarPart(table.features.names.index(name), part)
            if table.cases.association(coding(table.cells), coding.n_codes) > settings.LEAST_GAIN:
                yield coding


def _member(table: Screened, coding: Coding, source_counts: Floats | None = None) -> Member:
    """`source_counts` are (n_classes, n_codes) over all rows, where the cases are only a sample."""
    codes = coding(table.cells)
    strength = settings.SMOOTHING * max(1, coding.n_codes)
    counts = table.cases.counts(codes, coding.n_codes) if source_counts is None else source_counts
    counts = counts + _TINY
    scorer = Frequencies(coding, _log_frequencies(counts.T, counts.sum(axis=1)[None] + _TINY, strength))
    scores = _held_out_scores(table, codes, coding.n_codes, strength)
    return Member(scorer, scores, (f"the frequency in each class of {coding.describe(table.features)}",))


def _held_out_scores(table: Screened, codes: Indices, n_codes: int, strength: float) -> Floats:
    """(n_held_out, n_classes) each case's log frequencies among the rows that may predict it."""
    held = table.held
    n_classes = len(table.cases.priors)
    own_codes = codes[held.positions]
    with_own_code = np.zeros((len(own_codes), n_classes))
    with_any_code = np.zeros_like(with_own_code)
    for fitted, judged, removed in table.cases.folds(held):
        counts = table.cases.counts(codes, n_codes, fitted)
        has_code = own_codes[judged] != MISSING
        rows = judged[has_code]
        own_weight = removed[has_code, None] * (held.codes[rows, None] == np.arange(n_classes))
        with_own_code[rows] = np.maximum(counts.T[own_codes[rows]] - own_weight, 0)
        with_any_code[rows] = counts.sum(axis=1) - own_weight

    # Without the row, a level that only it holds is unseen, and no evidence.
    is_seen = with_own_code.sum(axis=1) > 1e-9
    scores = np.zeros_like(with_own_code)
    scores[is_seen] = _log_frequencies(with_own_code[is_seen], with_any_code[is_seen], strength)
    return scores


def _log_frequencies(counts: Floats, class_totals: Floats, strength: float) -> Floats:
    """Each class's share of a code, after it gains `strength` rows that are spread as all rows are."""
    overall = counts.sum(axis=1, keepdims=True) / class_totals.sum(axis=1, keepdims=True)
    return np.log((counts + strength * overall) / (class_totals + strength))
