"""A fitted classifier as immutable data. Priors stand apart from the tree of parts, so they can change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import add_priors, log_softmax, softmax
from discrimen.bayes.priors import Priors, log_of, read_priors
from discrimen.classifier.fit_metadata import FitMetadata
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer
from discrimen.classifier.points import Points
from discrimen.classifier.ranges import Ranges
from discrimen.classifier.recalibrated import peeled
from discrimen.errors import InputError, Option
from discrimen.gaussian.density.linear import LinearForm
from discrimen.gaussian.density.scoring import Output, posteriors_and_distances
from discrimen.gaussian.density.typicality import TypicalityModel
from discrimen.gaussian.fitting.canonical_axes import CanonicalAxes
from discrimen.gaussian.fitting.gaussian_fit import Fit
from discrimen.gaussian.fitting.interval import posterior_quantiles
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.cells import Cells
from discrimen.table.schema import Schema


@dataclass(frozen=True)
class Classifier:
    classes: Labels
    priors: Floats
    features: Schema
    scorer: Scorer
    typicality_model: TypicalityModel
    counts: Floats | None  # the training rows in each class; None for a model built from parameters
    notes: tuple[str, ...]  # what was fitted and what was left out, in plain words
    metadata: FitMetadata | None = None  # of LDA and QDA fitted to rows
    has_given_priors: bool = False  # by the user, in which case no later rows replace them

    @classmethod
    def of_fit(cls, fit: Fit) -> "Classifier":
        moments = fit.estimation.moments
        return cls(
            moments.classes,
            fit.priors,
            fit.estimation.features,
            Gaussians(fit.scoring),
            fit.typicality_model,
            moments.weight,
            fit.notes,
            FitMetadata.of(fit),
            fit.has_given_priors,
        )

    def with_priors(self, priors: Priors) -> "Classifier":
        metadata = self.metadata and replace(self.metadata, has_given_priors=True)
        shares = read_priors(priors, len(self.classes), self.classes)
        return replace(self, priors=shares, metadata=metadata, has_given_priors=True)

    def with_unknown(self, columns: Iterable[str]) -> "Classifier":
        return replace(self, features=self.features.with_unknown(columns))

    def metadata_for(self, task: str) -> FitMetadata:
        """Refuse a model that does not know how it was estimated. `task` follows "cannot"."""
        if self.fitted_scorer is not self.scorer:
            raise InputError(
                f"A recalibrated model cannot {task}. Use the model from before it was recalibrated."
            )
        if self.metadata is not None:
            return self.metadata
        if self.scorer.densities_alone is None:
            kind = "The automatic model" if self.scorecard is None else "A scorecard"
            raise InputError(f"{kind} cannot {task}: only LDA and QDA can. Fit one of those.")
        cause = "it was built from parameters, not rows" if self.counts is None else "its file is of format 1"
        raise InputError(
            f"This model cannot {task}: {cause}, and does not record how it was fitted. Fit it anew."
        )

    @property
    def fitted_scorer(self) -> Scorer:
        """Without any recalibration."""
        return peeled(self.scorer, len(self.classes))[0]

    @property
    def scorecard(self) -> Points | None:
        """The points, with any recalibration worked in, if this is a scorecard."""
        card, weight, offsets = peeled(self.scorer, len(self.classes))
        if not isinstance(card, Points):
            return None
        return replace(card, tables=tuple(weight * t for t in card.tables), base=weight * card.base + offsets)

    @cached_property
    def log_priors(self) -> Floats:
        return log_of(self.priors)

    @cached_property
    def ranges(self) -> Ranges | None:
        """Those of the training rows, if the model watches for values outside them."""
        return next((part for part in self.scorer.parts() if isinstance(part, Ranges)), None)

    def linear_about(self, centre: Floats | float) -> LinearForm:
        """The weights and offsets of a linear model before any recalibration, for rows less `centre`."""
        densities = self.fitted_scorer.densities_alone
        if densities is None or not densities.is_linear:
            raise AttributeError(
                "Only a linear model has weights and intercepts. Fit LDA without predictive."
            )
        return densities.linear_about(np.broadcast_to(centre, densities.centre.shape))

    def score(self, cells: Cells, output: Output, dtype: DTypeLike = np.float64) -> Floats:
        if cells.categories:
            cells = self.features.in_own_levels(cells)
        return self.scorer.score(cells, self.log_priors, output, dtype)

    def posteriors(self, cells: Cells, priors: Floats | None = None, dtype: DTypeLike = np.float64) -> Floats:
        """(n_rows, n_classes), under the model's priors or others, which may differ by row."""
        if priors is None:
            return self.score(cells, "posterior", dtype)
        return softmax(add_priors(self.log_likelihoods(cells), priors)).astype(dtype, copy=False)

    def log_likelihoods(self, cells: Cells) -> Floats:
        """(n_rows, n_classes) the scores without any priors, up to a constant per row."""
        return self._without_priors.score(cells, "relative")

    @cached_property
    def _without_priors(self) -> "Classifier":
        return self.with_priors("equal")

    def log_posteriors(self, cells: Cells, dtype: DTypeLike = np.float64) -> Floats:
        def of_block(block: Cells) -> Floats:
            return log_softmax(self.score(block, "relative")).astype(dtype, copy=False)

        with np.errstate(over="ignore"):
            return cells.by_blocks(of_block, len(self.classes))

    def squared_distances(self, cells: Cells) -> Floats:
        """(n_rows, n_classes), over the numeric cells that each row has."""
        return cells.by_blocks(
            lambda block: self.typicality_model.distances(block).squared, len(self.classes)
        )

    def typicality(self, cells: Cells, per_class: bool = False) -> Floats:
        """(n_rows,), or (n_rows, n_classes) if `per_class`."""

        def of_block(block: Cells) -> Floats:
            codes = self.features.codes(block)
            return self.typicality_model.chances(self.typicality_model.distances(block), codes, per_class)

        return cells.by_blocks(of_block, len(self.classes))

    def posteriors_and_typicality(self, cells: Cells, priors: Floats | None = None) -> tuple[Floats, Floats]:
        """From one computation of the distances, where both rest on the same densities."""
        if priors is not None or self.scorer.densities_alone is not self.typicality_model.densities:
            return self.posteriors(cells, priors), self.typicality(cells)
        posteriors, distances = posteriors_and_distances(
            self.typicality_model.densities, cells, self.log_priors
        )
        return posteriors, self.typicality_model.chances(distances, self.features.codes(cells))

    def canonical_scores(self, cells: Cells) -> Floats:
        """(n_rows, n_axes). A missing value counts as its expected value, given the row's other cells."""
        return self.axes.project(cells, self.typicality_model.densities)

    @cached_property
    def axes(self) -> CanonicalAxes:
        densities = self.fitted_scorer.densities_alone
        if densities is None or not densities.shared:
            lda = Option("model", "lda", python="LinearDiscriminantAnalysis")
            raise InputError("Canonical scores need one covariance for all classes. Fit with ", lda, ".")
        # The axes are taken about the priors of the fit, so that new priors do not move them.
        if self.metadata:
            fit_priors = self.metadata.priors
        else:
            sizes = np.ones(len(self.classes)) if self.counts is None else self.counts
            fit_priors = sizes / sizes.sum()
        return CanonicalAxes.of(self.typicality_model.densities, fit_priors)

    def posterior_interval(self, cells: Cells, level: float) -> tuple[Floats, Floats]:
        """The low and the high ends, each (n_rows, n_classes). They always hold the posterior itself."""
        metadata = self.metadata_for("give intervals")
        assert self.counts is not None
        posteriors = self.score(cells, "posterior")
        rows = cells.numbers.astype(np.float64, copy=False)
        low, high = posterior_quantiles(
            self.typicality_model.densities,
            metadata.options,
            self.counts,
            self.log_priors,
            rows,
            level,
            metadata.grouping,
        )
        return np.minimum(low, posteriors), np.maximum(high, posteriors)
