"""The report's cross-validation, on a bounded sample. Each fold repeats the whole fit."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discrimen.analysis.evaluation.folds import Folds
from discrimen.analysis.inspection.importance import loss_rises
from discrimen.analysis.inspection.stand_ins import with_stand_ins
from discrimen.analysis.report.notable import NotableRow, notable_rows
from discrimen.analysis.report.study import Study
from discrimen.analysis.shares import ratio
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices
from discrimen.data.copies import Copies
from discrimen.data.features import Features
from discrimen.data.rows import Rows, Source
from discrimen.data.sample import Sample, SampleSize, keys_of, lowest_keys
from discrimen.data.splits import NEVER
from discrimen.errors import DiscrimenWarning, InputError
from discrimen.specification import Specification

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
class OutOfFold:
    """What models that never saw a row made of it, for the sample's rows that could be held out."""

    folds: Folds
    rows: Indices  # in the sample, where a count may have been held out in several parts
    judged: Indices  # the same among the folds' rows
    priors: Floats  # at which the figures hold: the given ones, or else the shares of the rows judged
    log_posteriors: Floats
    notable: list[NotableRow]
    importance: dict[str, float]  # largest first
    times_chosen: Counter[str]  # the folds whose model reads each column

    @classmethod
    def of(cls, study: Study, sample: Sample, columns: Sequence[str]) -> "OutOfFold":
        """`columns` are those whose importance is wanted."""
        model, (sampled, rows) = study.classifier, _cases(sample)
        positions, codes = sample.positions[sampled], rows.labels.codes
        folds = Folds.of(rows, positions, len(sample.rows) * study.features.n_columns)
        judged = np.flatnonzero(folds.splits.folds != NEVER)
        assert model.counts is not None
        stands_for = rows.frequencies * (model.counts / np.bincount(codes, rows.frequencies))[codes]
        given = None if study.specification.priors is None else model.priors
        shares = np.bincount(codes[judged], stands_for[judged], len(model.classes)) / stands_for[judged].sum()
        priors = shares if given is None else given
        logs, notable = np.full((len(rows), len(priors)), -np.inf), []
        weights = _importance_weights(rows, judged, priors, len(columns))
        rises, times_chosen = dict.fromkeys(columns, 0.0), Counter[str]()
        hidden: dict[tuple[str, ...], list[Indices]] = {}  # by the columns that a fold's model reads
        for fold in folds:
            specification = replace(study.specification, priors=folds.priors(fold, stands_for, given))
            classifier = _fit(specification, rows.take(fold.fitted).compact(), study.features)
            held = fold.judged
            cells, truth = study.cells(rows.take(held), classifier), fold.classes.searchsorted(codes[held])
            logs[np.ix_(held, fold.classes)] = fold_logs = classifier.log_posteriors(cells)
            notable += notable_rows(classifier, cells, fold_logs, truth, positions[held])

            read = classifier.features.columns
            times_chosen.update(read)
            wanted = np.flatnonzero([name in rises for name in read])
            if read not in hidden:
                hidden[read] = with_stand_ins(study.cells(rows, classifier).numbers, wanted)
            found = loss_rises(classifier, cells, truth, weights[held], hidden[read])
            for j, rise in zip(wanted.tolist(), found.tolist(), strict=True):
                rises[read[j]] += rise
        importance = dict(sorted(rises.items(), key=lambda pair: -pair[1]))
        notable = list({row._position: row for row in notable}.values())
        return cls(folds, sampled[judged], judged, priors, logs[judged], notable, importance, times_chosen)


def _cases(sample: Sample) -> tuple[Indices, Rows]:
    """The rows in file order, with their places in the sample. Counts are taken apart, as far as is cheap."""
    order = np.argsort(sample.positions)
    rows = sample.rows.take(order)
    if rows.weights is None or (rows.weights % 1).any() or not (copies := Copies.of(rows)).are_counts:
        return order, rows
    case = max(copies.common_factor, rows.weights.sum() // _MOST_ROWS + 1)
    n_parts = np.ceil(rows.weights / case).astype(np.intp)
    whole = np.repeat(np.arange(len(rows)), n_parts)
    earlier_parts = np.arange(len(whole)) - (np.cumsum(n_parts) - n_parts)[whole]
    weights = np.minimum(case, rows.weights[whole] - case * earlier_parts)
    return order[whole], replace(rows.take(whole), weights=weights)


def _fit(specification: Specification, rows: Rows, features: Features) -> Classifier:
    # The fit to all rows has given its warnings already.
    with warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
        try:
            return specification.fit(rows, features)
        except InputError as error:
            raise InputError("The model cannot be fitted once a fold is held out. ", *error.args) from None


def _importance_weights(rows: Rows, judged: Indices, priors: Floats, n_columns: int) -> Floats:
    """Each row's part in a mean at the priors, over as many rows as the work allows."""
    (n_rows, n_numeric), codes = rows.numbers.shape, rows.labels.codes
    work = n_columns * n_numeric * min(n_numeric, n_rows) * len(priors)
    size = SampleSize(evenly=int(np.clip(_IMPORTANCE_WORK / max(work, 1), *_IMPORTANCE_ROWS)))
    fewer = judged[lowest_keys(keys_of(judged), codes[judged], size)]
    weights = rows.frequencies * np.isin(np.arange(n_rows), fewer)
    weights = weights * np.nan_to_num(ratio(priors, np.bincount(codes, weights).astype(np.float64)))[codes]
    return np.nan_to_num(ratio(weights, weights.sum()))
