"""Fitting a model's temperature and offsets to new labelled rows."""

from dataclasses import replace

import numpy as np

from discrimen.bayes.calibration import fit_calibrator
from discrimen.bayes.held_out import true_positions
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.errors import counted
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells
from discrimen.rows.rows import Rows


def evidence(classifier: Classifier, cells: Cells) -> Floats:
    """Log posteriors under equal priors, which hide no class, and without any earlier recalibration."""
    return replace(classifier, scorer=classifier.fitted_scorer).with_priors("equal").log_posteriors(cells)


def recalibrate(classifier: Classifier, rows: Rows) -> Classifier:
    """`rows` hold the new rows' `evidence`. Their class shares become the priors, unless those were given."""
    truth = true_positions(rows.labels, classifier.classes)
    fit = fit_calibrator(rows.numbers, truth, classifier.classes, rows.frequencies)
    # The fitted offsets hold the rows' class shares, which must stand apart as priors do.
    offsets = fit.offsets - np.log(fit.priors)
    scorer = Recalibrated(classifier.fitted_scorer, fit.temperature, offsets - offsets.mean())

    n_rows = counted(rows.frequencies.sum(), "row")
    note = f"Recalibrated on {n_rows}, with a temperature of {fit.temperature:.3g}."
    if classifier.has_given_priors:
        priors = classifier.priors
        note += " The given priors stay."
    else:
        priors = fit.priors
        note += " Their class shares are now the priors."
    # An earlier recalibration is replaced, and its note is the last.
    notes = classifier.notes if classifier.fitted_scorer is classifier.scorer else classifier.notes[:-1]
    return replace(classifier, scorer=scorer, priors=priors, notes=(*notes, note))
