"""The report's cross-validation, on a bounded sample. Each fold repeats the whole fit."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discrimen.analysis.inspection.importance import loss_rises
from discrimen.analysis.inspection.stand_ins import with_stand_ins
from discrimen.analysis.report.notable import NotableRow, notable_rows
from discrimen.analysis.report.study import Study
from discrimen.analysis.shares import ratio
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices
from discrimen.data.features import Features
from discrimen.data.rows import Rows, Source
from discrimen.data.sample import Sample, SampleSize
from discrimen.data.splits import NEVER, deal_folds, folds_to_validate
from discrimen.errors import DiscrimenWarning, InputError

_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000
# Importance scores each row once for each column, so it takes fewer rows as that costs more multiply-adds.
_IMPORTANCE_ROWS = (100, 2_000)
_IMPORTANCE_WORK = 10**10


def validation_sample(source: Source, features: Features) -> Sample:
    """A random sample with extra rows of rare classes. The source must deliver its chunks in order."""
    n_rows = min(max(_MOST_CELLS // features.n_columns, 1_000), _MOST_ROWS)
    n_seen = 0

    def of_chunk(rows: Rows) -> Sample:
        nonlocal n_seen
        n_seen += len(rows)
        return Sample.of(replace(rows, start=n_seen - len(rows)), SampleSize(n_rows, n_rows // 5))

    return source.summarise(of_chunk)


@dataclass(frozen=True)
class HeldOut:
    """What models that never saw a row made of it, for the sample's rows that could be held out."""

    n_folds: int
    rows: Indices
    log_posteriors: Floats
    notable: list[NotableRow]
    importance: dict[str, float]  # largest first
    times_chosen: Counter[str]  # the folds whose model reads each column

    @classmethod
    def of(cls, study: Study, sample: Sample, columns: Sequence[str]) -> "HeldOut":
        """`columns` are those whose importance is wanted."""
        rows, priors = sample.rows, study.classifier.priors
        folds = deal_folds(rows.labels.codes, rows.groups, sample.keys, folds_to_validate(rows.numbers.size))
        judged, n_folds = np.flatnonzero(folds != NEVER), int(folds.max()) + 1
        logs, notable = np.empty((len(rows), len(priors))), []
        weights = _importance_weights(sample, folds, priors, len(columns))
        rises, times_chosen = dict.fromkeys(columns, 0.0), Counter[str]()
        hidden: dict[tuple[str, ...], list[Indices]] = {}  # by the columns that a fold's model reads
        for fold in range(n_folds):
            held = np.flatnonzero(folds == fold)
            # A fold's own class shares would lean against the rows held out of it.
            classifier = replace(_fit(study, rows.take(folds != fold).compact()), priors=priors)
            cells = study.cells(rows.take(held), classifier)
            logs[held], truth = classifier.log_posteriors(cells), rows.labels.codes[held]
            notable += notable_rows(classifier, cells, logs[held], truth, sample.positions[held])

            read = classifier.features.columns
            times_chosen.update(read)
            wanted = np.flatnonzero([name in rises for name in read])
            if read not in hidden:
                hidden[read] = with_stand_ins(study.cells(rows, classifier).numbers, wanted)
            found = loss_rises(classifier, cells, truth, weights[held], hidden[read])
            for j, rise in zip(wanted.tolist(), found.tolist(), strict=True):
                rises[read[j]] += rise
        importance = dict(sorted(rises.items(), key=lambda pair: -pair[1]))
        return cls(n_folds, judged, logs[judged], notable, importance, times_chosen)


def _fit(study: Study, rows: Rows) -> Classifier:
    # The fit to all rows has given its warnings already.
    with warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
        try:
            return study.specification.fit(rows, study.features)
        except InputError as error:
            raise InputError("The model cannot be fitted once a fold is held out. ", *error.args) from None


def _importance_weights(sample: Sample, folds: Indices, priors: Floats, n_columns: int) -> Floats:
    """Each row's part in a mean at the priors, over as many rows as the work allows."""
    (n_rows, n_numeric), codes = sample.rows.numbers.shape, sample.rows.labels.codes
    work = n_columns * n_numeric * min(n_numeric, n_rows) * len(priors)
    fewer = sample.within(SampleSize(evenly=int(np.clip(_IMPORTANCE_WORK / max(work, 1), *_IMPORTANCE_ROWS))))
    weights = sample.rows.frequencies * (np.isin(sample.positions, fewer.positions) & (folds != NEVER))
    weights = weights * np.nan_to_num(ratio(priors, np.bincount(codes, weights).astype(np.float64)))[codes]
    return np.nan_to_num(ratio(weights, weights.sum()))
