"""Stratified cross-validation, in which each fold repeats the whole fit."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.rows import Rows, Source
from discrimen.data.sample import Plan, Sample
from discrimen.errors import DiscrimenWarning, InputError

Fitter: TypeAlias = Callable[[Source, Features], Classifier]

# More folds keep more of a small table for fitting; a large one can spare a fifth.
_SMALL_CELLS = 20_000
_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class OutOfFold:
    """What models that never saw a row made of it. The only row of a class is never held out."""

    n_folds: int
    rows: Indices
    log_posteriors: Floats
    typicality: Floats


def validation_sample(source: Source, features: Features) -> Sample:
    """A random sample with extra rows of rare classes. The source must deliver its chunks in order."""
    n_rows = min(max(_MOST_CELLS // (features.n_numeric + len(features.categorical)), 1_000), _MOST_ROWS)
    n_seen = 0

    def of_chunk(rows: Rows) -> Sample:
        nonlocal n_seen
        n_seen += len(rows)
        return Sample.of(replace(rows, start=n_seen - len(rows)), Plan(n_rows, n_rows // 5))

    return source.summarise(of_chunk)


def cross_validate(fit: Fitter, sample: Sample, features: Features, priors: Floats) -> OutOfFold:
    """Rows are dealt to the folds in turn, a class at a time, which stratifies them."""
    rows, codes = sample.rows, sample.rows.labels.codes
    # Classes take their turn by their lowest key, so that renaming one changes nothing.
    dealt = np.lexsort((sample.keys, sample.keys[np.searchsorted(codes, codes)]))
    judged = dealt[np.bincount(codes)[codes[dealt]] > 1]
    if not judged.size:
        raise InputError("Each class has a single row, so none can be held out.")
    n_folds = min(10 if rows.numbers.size <= _SMALL_CELLS else 5, len(judged))
    logs, typicality = np.empty((len(rows), len(priors))), np.empty(len(rows))
    for fold in range(n_folds):
        held = judged[fold::n_folds]
        # The fit to all rows has given its warnings already.
        with warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
            try:
                classifier = fit(rows.take(np.delete(np.arange(len(rows)), held)).compact(), features)
            except InputError as error:
                raise InputError(
                    "The model cannot be fitted once a fold is held out. ", *error.args
                ) from None
        # A fold's own class shares would lean against the rows held out of it.
        classifier = replace(classifier, priors=priors)
        columns = dict(zip(features.categorical, rows.categories, strict=True))
        cells = Cells(rows.numbers, tuple(columns[name] for name in classifier.features.categorical)).take(
            held
        )
        logs[held] = classifier.log_posteriors(cells)
        typicality[held] = classifier.typicality(cells)
    return OutOfFold(n_folds, judged, logs[judged], typicality[judged])
