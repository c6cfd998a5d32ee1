"""How common each class is in a table, estimated from unlabelled rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from discrimen.bayes.priors import estimate_priors
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample, SampleSize
from discrimen.errors import InputError, counted, warn
from discrimen.io.tables.batch import Batch

_SAMPLE_CELLS = 2**22
_FEW_ROWS_PER_CLASS = 20


def estimate_prevalence(classifier: Classifier, batches: Iterable[tuple[Batch, Cells]]) -> tuple[Floats, str]:
    """The share of each class, and the rows behind it: all, or a sample that is the same on every run."""
    n_classes = len(classifier.classes)
    sample: Sample | None = None
    # Equal priors hide no class, whichever ones the model was fitted with.
    neutral = replace(classifier, priors=np.full(n_classes, 1 / n_classes))
    for batch, cells in batches:
        with batch.placed():
            posteriors = neutral.score(cells, "posterior")
        unlabelled = Coded(np.zeros(1), np.zeros(len(cells.numbers), np.intp))
        rows = Rows(posteriors, unlabelled, start=sample.n_source_rows if sample else 0)
        latest = Sample.of(rows, SampleSize(_SAMPLE_CELLS // n_classes))
        sample = sample.merge(latest) if sample else latest
    if sample is None:
        raise InputError("There are no rows to estimate the priors from. Give them, or add rows.")
    n_rows, n_used = sample.n_source_rows, len(sample.rows)
    if n_rows < _FEW_ROWS_PER_CLASS * n_classes:
        warn("So few rows give rough priors, which may all but rule out a class. Give known ones if you can.")
    basis = f"{n_used:,} of " * (n_used < n_rows) + counted(n_rows, "row")
    return estimate_priors(sample.rows.numbers, neutral.priors), basis
