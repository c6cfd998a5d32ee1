"""Fitting a model's temperature and offsets to new labelled rows."""

from dataclasses import replace

import numpy as np

from discrimen.bayes.calibration import fit_calibrator
from discrimen.bayes.held_out import true_positions
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.rows import Rows
from discrimen.errors import counted

_NOTE = "Recalibrated on"


def evidence(classifier: Classifier, cells: Cells) -> Floats:
    """Log posteriors under equal priors, which hide no class, and without any earlier recalibration."""
    return replace(classifier, scorer=classifier.fitted_scorer).with_priors("equal").log_posteriors(cells)


def recalibrate(classifier: Classifier, rows: Rows) -> Classifier:
    """`rows` hold the `evidence` of the new rows. Their class shares become the priors."""
    truth = true_positions(rows.labels, classifier.classes)
    fit = fit_calibrator(rows.numbers, truth, classifier.classes, rows.frequencies)
    offsets = fit.offsets - np.log(fit.priors)
    scorer = Recalibrated(classifier.fitted_scorer, fit.temperature, offsets - offsets.mean())
    note = f"{_NOTE} {counted(rows.frequencies.sum(), 'row')}, with a temperature of {fit.temperature:.3g}."
    notes = (*(earlier for earlier in classifier.notes if not earlier.startswith(_NOTE)), note)
    return replace(classifier, scorer=scorer, priors=fit.priors, notes=notes)
