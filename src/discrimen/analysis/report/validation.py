"""Stratified cross-validation, in which each fold repeats the whole fit."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from discrimen.analysis.evaluate import log_posteriors
from discrimen.analysis.report.subset import Subset, take
from discrimen.bayes.arrays import Floats, Indices
from discrimen.errors import DiscrimenWarning, InputError
from discrimen.gaussian.classifier import Classifier
from discrimen.gaussian.features import Cells, Features
from discrimen.gaussian.rows import Source

Fitter: TypeAlias = Callable[[Source, Features], Classifier]

# More folds keep more of a small table for fitting; a large one can spare a fifth.
_SMALL_CELLS = 20_000


@dataclass(frozen=True)
class HeldOut:
    """What models that never saw a row made of it. The only row of a class is never held out."""

    n_folds: int
    rows: Indices
    log_posteriors: Floats
    typicality: Floats


def cross_validate(fit: Fitter, subset: Subset, features: Features, priors: Floats) -> HeldOut:
    """Rows are dealt to the folds in turn, a class at a time, which stratifies them."""
    rows, codes = subset.rows, subset.rows.labels.codes
    # Classes take their turn by their lowest key, so that renaming one changes nothing.
    dealt = np.lexsort((subset.keys, subset.keys[np.searchsorted(codes, codes)]))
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
                classifier = fit(take(rows, np.delete(np.arange(len(rows)), held)), features)
            except InputError as error:
                raise InputError(f"The model cannot be fitted once a fold is held out. {error}") from None
        # A fold's own class shares would lean against the rows held out of it.
        classifier = replace(classifier, priors=priors)
        columns = dict(zip(features.categorical, rows.categories, strict=True))
        cells = Cells(rows.numbers, tuple(columns[name] for name in classifier.features.categorical)).take(
            held
        )
        logs[held] = log_posteriors(classifier, cells)
        typicality[held] = classifier.likelihood.typicality(cells, allow_gaps=True)
    return HeldOut(n_folds, judged, logs[judged], typicality[judged])
