"""How common each class is in a table: estimated from unlabelled rows, or held against the priors."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from discrimen.analysis.display import percent
from discrimen.bayes.priors import estimate_priors
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.rows import Rows
from discrimen.data.sample import Plan, Sample
from discrimen.errors import InputError, Option, counted, warn
from discrimen.io.tables.batch import Batch

_SAMPLE_CELLS = 2**22
_FEW_ROWS_PER_CLASS = 20
_FAR_ODDS_RATIO = 2
_BEYOND_CHANCE = 4  # standard deviations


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
        latest = Sample.of(rows, Plan(_SAMPLE_CELLS // n_classes))
        sample = sample.merge(latest) if sample else latest
    if sample is None:
        raise InputError("There are no rows to estimate the priors from. Give them, or add rows.")
    n_rows, n_used = sample.n_source_rows, len(sample.rows)
    if n_rows < _FEW_ROWS_PER_CLASS * n_classes:
        warn("So few rows give rough priors, which may all but rule out a class. Give known ones if you can.")
    basis = f"{n_used:,} of " * (n_used < n_rows) + counted(n_rows, "row")
    return estimate_priors(sample.rows.numbers, neutral.priors), basis


def question_prevalence(classifier: Classifier, counts: Floats) -> None:
    """Rows in other shares than the priors make a sound model look overconfident and costly."""
    n_rows, priors = counts.sum(), classifier.priors
    shares = counts / n_rows
    odds = np.stack([shares * (1 - priors), priors * (1 - shares)])  # over a common denominator
    # The variance is never below 1, so that a stray row of a very rare class is put down to chance.
    surprise = np.abs(counts - n_rows * priors) / np.sqrt(np.maximum(n_rows * priors * (1 - priors), 1))
    far = (odds.max(axis=0) > _FAR_ODDS_RATIO * odds.min(axis=0)) & (surprise > _BEYOND_CHANCE)
    if far.any():
        k = min(np.flatnonzero(far), key=lambda k: priors[k])
        warn(
            f"Class {str(classifier.classes[k])!r} is {percent(shares[k])} of these rows, but its prior is "
            f"{percent(priors[k])}. The figures hold for these rows' shares, so they do not show how the "
            "model does where its priors are right. For that, pass ",
            Option("reweight", True),
            ".",
        )
