"""The two classification tables of the classical packages: by resubstitution, and by leave-one-out."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from discrimen.analysis.evaluation.evaluation_tables import confusion_table
from discrimen.analysis.report.study import Study
from discrimen.errors import DiscrimenWarning, InputError
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.fitting.gaussian_fit import fit_gaussian
from discrimen.gaussian.fitting.leave_one_out import leave_one_out
from discrimen.results.display import TextTable, count, percent
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.copies import are_many_copies, cases_of
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample
from discrimen.rows.target import in_order

# In multiply-adds, for the rules that refit once for each row.
_MOST_WORK = 5 * 10**10


@dataclass(frozen=True)
class Reclassification:
    """Counts over the sample's rows, with true classes in rows and the most probable ones in columns."""

    classes: Labels
    resubstitution: Floats
    leave_one_out: Floats | None
    why_no_leave_one_out: str | None
    _whole_counts: Floats | None  # of each class, if the sample has only some of the rows
    _class_order: Indices

    @classmethod
    def of(cls, study: Study, options: CovarianceOptions, sample: Sample) -> Self:
        model = study.classifier
        rows = sample.rows.take(np.argsort(sample.positions))
        whole_counts = study.counts if len(rows) < sample.n_source_rows else None
        resubstitution = _confusion(rows, model.score(study.cells(rows, model), "relative"))
        held_out = None
        why_not = None
        try:
            held_out = _confusion(rows, _leave_one_out(study, options, rows))
        except InputError as reason:
            why_not = study.table.spell(reason)
        class_order = in_order(model.classes, model.features.class_order)
        return cls(model.classes, resubstitution, held_out, why_not, whole_counts, class_order)

    def tables(self) -> Iterator[TextTable]:
        flatters = "Each row is classified by a model that was fitted to it, which flatters."
        if self.leave_one_out is None:
            flatters += f" There is no leave-one-out table. {self.why_no_leave_one_out}"
        yield self._table("Resubstitution", self.resubstitution, flatters)
        if self.leave_one_out is not None:
            how = "Each row is classified by a model that was selected and fitted on all the others."
            yield self._table("Leave-one-out", self.leave_one_out, how)

    def _table(self, title: str, counts: Floats, how: str) -> TextTable:
        if self._whole_counts is None:
            right = np.trace(counts)
            n_rows = counts.sum()
            title += f": {count(right)} of {count(n_rows)} correct ({percent(right / n_rows)})"
        else:
            share = np.average(counts.diagonal() / counts.sum(axis=1), weights=self._whole_counts)
            title += f": {percent(share)} correct"
            how += " The counts are of the sample, and the percentage is for the whole table's classes."
        return confusion_table(title, self.classes, counts, self._class_order, f"{how} ")


def _leave_one_out(study: Study, options: CovarianceOptions, rows: Rows) -> Floats:
    if rows.groups is not None:
        raise InputError("The rest of a row's group would stay in the fit, so it would flatter too.")
    if rows.time is not None:
        raise InputError("Later rows would stay in the fit, so it would flatter too.")
    if rows.weights is None and are_many_copies(cases_of(rows)):
        raise InputError("A row's copies would stay in the fit, so it would flatter too.")
    if rows.weights is not None:
        raise InputError("It takes no weights.")
    if options.select == "sparse" or options.robust:
        raise InputError(
            "It would repeat the search for each row. The cross-validation answers the same question."
        )
    refits = options.shrinkage or options.diagonal or options.rank or options.needs_rows or options.select
    if refits and len(rows) * rows.numbers.size * min(rows.numbers.shape) > _MOST_WORK:
        raise InputError("It would take a fit for each row, and the table is too large for that.")
    with warnings.catch_warnings(action="ignore", category=DiscrimenWarning):
        fit = fit_gaussian(rows, options, study.table.features, study.classifier.priors, hold_out=False)
        return leave_one_out(rows, fit)


def _confusion(rows: Rows, scores: Floats) -> Floats:
    n_classes = scores.shape[1]
    cells = rows.labels.codes * n_classes + scores.argmax(axis=1)
    return np.bincount(cells, rows.frequencies, n_classes**2).astype(np.float64).reshape(n_classes, n_classes)
