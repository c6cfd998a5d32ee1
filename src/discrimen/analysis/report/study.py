"""What a report is made from: a table, and a model that was fitted to all of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.analysis.report.training_tables import TrainingTable
from discrimen.classifier.classifier import Classifier
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.labels import find_labels
from discrimen.rows.rows import Rows, Summary
from discrimen.specification import Gaussian, Specification


class _ClassCounts(NamedTuple):
    counts: Floats

    @classmethod
    def of(cls, rows: Rows, classes: Labels) -> "_ClassCounts":
        truth = rows.labels.recode(find_labels(rows.labels.levels, classes))
        return cls((truth == np.arange(len(classes))[:, None]) @ rows.frequencies)

    def merge(self, other: "_ClassCounts") -> "_ClassCounts":
        return _ClassCounts(self.counts + other.counts)


@dataclass(frozen=True)
class Study:
    table: TrainingTable
    specification: Specification
    classifier: Classifier
    positive: int | None

    @property
    def options(self) -> CovarianceOptions | None:
        """Those of LDA and QDA, which have tables of their own."""
        return self.specification.options if isinstance(self.specification, Gaussian) else None

    @property
    def selects(self) -> bool:
        return self.options is not None and self.options.select is not None

    @property
    def is_robust(self) -> bool:
        return self.options is not None and self.options.robust

    @cached_property
    def counts(self) -> Floats:
        """The table's rows of each class. A robust model's own counts lack its outliers."""
        if self.is_robust:
            return self.summarise(lambda rows: _ClassCounts.of(rows, self.classifier.classes)).counts
        assert self.classifier.counts is not None
        return self.classifier.counts

    @property
    def has_own_priors(self) -> bool:
        """Whether priors were given that differ from the class shares in the table."""
        if self.specification.priors is None:
            return False
        return not np.allclose(self.classifier.priors, self.counts / self.counts.sum(), rtol=1e-9, atol=0)

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        """One pass over the table, in which each chunk's `start` is its first row's position."""
        n_seen = 0

        def of_numbered(rows: Rows) -> Summary:
            nonlocal n_seen
            numbered = replace(rows, start=n_seen)
            n_seen += len(rows)
            return summary_of(numbered)

        return self.table.source.summarise(of_numbered)

    def cells(self, rows: Rows, classifier: Classifier) -> Cells:
        """The columns of the table's rows that a classifier reads."""
        categories = dict(zip(self.table.features.categorical, rows.categories, strict=True))
        return Cells(
            classifier.features.narrow(rows.numbers),
            tuple(categories[name] for name in classifier.features.categorical),
        )
