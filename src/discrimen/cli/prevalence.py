"""How common each class is in a table: estimated from unlabelled rows, or held against the priors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discrimen.analysis.display import percent
from discrimen.bayes.arrays import Floats
from discrimen.bayes.priors import estimate_priors
from discrimen.cli.inputs import placed, read_cells
from discrimen.cli.messages import counted, say
from discrimen.errors import InputError, warn
from discrimen.gaussian.classifier import Classifier
from discrimen.io.tables import Table

_SAMPLE_CELLS = 2**22
_FEW_ROWS_PER_CLASS = 20
_FAR_ODDS_RATIO = 2
_BEYOND_CHANCE = 4  # standard deviations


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
            "model does where its priors are right. For that, pass --reweight."
        )
