"""A model's priors or its calibration, fitted again to the rows of a table."""

from collections.abc import Iterator

import numpy as np

from discrimen.bayes.held_out import true_positions
from discrimen.bayes.priors import estimate_shares
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.recalibration import evidence, recalibrate
from discrimen.errors import InputError, RowError, counted, warn
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.rows import Rows
from discrimen.rows.sample import sample_stream
from discrimen.table.batches import Batch

_RECALIBRATED_CELLS = 2**20


def estimate_prevalence(classifier: Classifier, batches: Iterator[tuple[Batch, Cells]]) -> tuple[Floats, str]:
    """The share of each class, and the rows behind it: all, or a sample that is the same on every run."""
    # Equal priors hide no class, whichever ones the model was fitted with.
    neutral = classifier.with_priors("equal")

    def scored(batch: Batch, cells: Cells) -> Rows:
        with batch.placed():
            return Rows.unlabelled(neutral.score(cells, "posterior"))

    sample = sample_stream(scored(*each) for each in batches)
    if sample is None:
        raise InputError("There are no rows to estimate the priors from. Give them, or add rows.")
    n_rows = sample.n_source_rows
    n_used = len(sample.rows)
    basis = counted(n_rows, "row")
    if n_used < n_rows:
        basis = f"{n_used:,} of {basis}"
    return estimate_shares(sample.rows.numbers, classifier.classes), basis


def recalibrate_on(
    classifier: Classifier, batches: Iterator[tuple[Batch, Cells]], is_spss_weight: bool
) -> Classifier:
    """Each batch has one column of labels, and after the model's numbers perhaps one of weights.

    SPSS leaves out a row whose weight is missing or negative, where a user's column must have none.
    """
    n_unlabelled = 0

    def scored(batch: Batch, cells: Cells) -> Rows:
        nonlocal n_unlabelled
        labels = batch.labels[0]
        has_weights = batch.numbers.shape[1] > cells.numbers.shape[1]
        is_labelled = labels.codes != MISSING
        n_unlabelled += int((~is_labelled).sum())
        weights = np.where(is_labelled, batch.numbers[:, -1] if has_weights else 1.0, 0)
        if is_spss_weight:
            weights = np.fmax(weights, 0)
        with batch.placed():
            if not (weights >= 0).all():
                raise RowError(int((weights >= 0).argmin()), "has no weight of 0 or more. Give it one.")
            truth = true_positions(labels, classifier.classes, weights > 0)
            return Rows(evidence(classifier, cells), Coded(classifier.classes, truth), weights)

    sample = sample_stream((scored(*each) for each in batches), _RECALIBRATED_CELLS)
    if sample is None or not len(sample.rows):
        raise InputError("There are no labelled rows to recalibrate on. Add some.")
    if n_unlabelled:
        warn(f"Left out for having no label: {counted(n_unlabelled, 'row')}.")
    return recalibrate(classifier, sample.rows)
