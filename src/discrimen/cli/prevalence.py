"""`predict --priors estimate`: a first pass over the rows, in flat memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discrimen.bayes.arrays import Floats
from discrimen.bayes.priors import estimate_priors
from discrimen.cli.inputs import placed, read_cells
from discrimen.cli.messages import counted, say
from discrimen.errors import InputError, warn
from discrimen.gaussian.classifier import Classifier
from discrimen.io.tables import Table

_SAMPLE_CELLS = 2**22
_FEW_ROWS_PER_CLASS = 20


def estimate_prevalence(table: Table, classifier: Classifier, kept: Sequence[str]) -> Floats:
    """The share of each class, from all rows or else from a random sample that is the same on every run."""
    n_classes = len(classifier.classes)
    # Equal priors hide no class, whichever ones the model was fitted with.
    neutral = replace(classifier, priors=np.full(n_classes, 1 / n_classes))
    random, most = np.random.default_rng(0), _SAMPLE_CELLS // n_classes
    sample, keys, n_rows = np.empty((0, n_classes)), np.empty(0), 0
    with read_cells(table, classifier.features, keep=kept, doing="Estimating priors") as batches:
        for batch, cells in batches:
            with placed(batch):
                sample = np.concatenate([sample, neutral.score(cells, "posterior")])
            keys, n_rows = np.concatenate([keys, random.random(len(batch))]), n_rows + len(batch)
            if len(keys) > most:
                lowest = np.argpartition(keys, most)[:most]
                sample, keys = sample[lowest], keys[lowest]
    if not n_rows:
        raise InputError(f"{table.name} has no rows to estimate the priors from. Give them, or add rows.")

    priors = estimate_priors(sample, neutral.priors)
    shares = ", ".join(
        f"{label}={prior:.4g}" for label, prior in zip(classifier.classes, priors, strict=True)
    )
    basis = f"{len(sample):,} of " * (len(sample) < n_rows) + counted(n_rows, "row")
    say(f"Estimated priors, from {basis}: {shares}")
    if n_rows < _FEW_ROWS_PER_CLASS * n_classes:
        warn("So few rows give rough priors, which may all but rule out a class. Give known ones if you can.")
    return priors
