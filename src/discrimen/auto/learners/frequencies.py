"""Levels, missing values and the calendar as evidence: their smoothed frequencies in each class."""

from collections.abc import Iterator, Sequence

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.classifier.codings import CALENDAR, CalendarPart, Coding, Level, Presence
from discrimen.classifier.frequencies import Frequencies
from discrimen.data.arrays import Floats
from discrimen.data.coded import MISSING


def learn_frequencies(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """Each column is a member, so that columns which repeat each other share out their weight."""
    features, cases = table.features, table.cases
    members = [
        _member(table, Level(features.n_numeric + j, len(features.levels[j])), table.level_counts(j))
        for j in table.categories
    ]
    members += [_member(table, Presence(column)) for column in table.informative.tolist()]
    for name in features.dates:
        for part in CALENDAR if cases.splits.time is None else ("weekday", "hour"):  # The rest follow time.
            coding = CalendarPart(features.names.index(name), part)
            if cases.association(coding(table.cells), coding.n_codes) > settings.LEAST_GAIN:
                members.append(_member(table, coding))
    if members:
        yield members


def _member(table: Screened, coding: Coding, source_counts: Floats | None = None) -> Member:
    cases, held, codes = table.cases, table.held, coding(table.cells)
    seen, totals = np.zeros((2, len(held.codes), len(cases.priors)))
    for fitted, judged, removed in cases.folds(held):
        known = codes[held.positions[judged]] != MISSING
        counts, at = cases.counts(codes, coding.n_codes, fitted), judged[known]
        own = removed[known, None] * (held.codes[at, None] == np.arange(len(counts)))
        seen[at] = np.maximum(counts.T[codes[held.positions[at]]] - own, 0)
        totals[at] = counts.sum(axis=1) - own
    familiar = seen.sum(axis=1) > 1e-9  # Without the row, a level that only it holds is unseen.
    scores, strength = np.zeros(seen.shape), settings.SMOOTHING * max(1, coding.n_codes)
    scores[familiar] = _log_frequencies(seen[familiar], totals[familiar], strength)
    counts = 1e-300 + (cases.counts(codes, coding.n_codes) if source_counts is None else source_counts)
    scorer = Frequencies(coding, _log_frequencies(counts.T, counts.sum(axis=1)[None] + 1e-300, strength))
    return Member(scorer, scores, (f"the frequency in each class of {coding.describe(table.features)}",))


def _log_frequencies(seen: Floats, totals: Floats, strength: float) -> Floats:
    overall = seen.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True)
    return np.log((seen + strength * overall) / (totals + strength))
