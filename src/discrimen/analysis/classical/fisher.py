"""A linear model as functions that a reader can apply by hand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.errors import listing
from discrimen.model import Model
from discrimen.results.display import MOST_TERMS, Result, TextTable, figure
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.target import in_order

if TYPE_CHECKING:  # It needs SciPy, which `show` does without.
    from discrimen.analysis.classical.canonical import Canonical

_MOST_CLASSES = 12


class Cut(NamedTuple):
    """Two classes on their one canonical axis, where a row scores ``x @ coefficients + constant``."""

    coefficients: Floats  # (n_features,)
    constant: float
    centroids: Floats  # (2,) the scores of the class means
    score: float  # at which the classes are equally probable

    @classmethod
    def of(cls, classifier: Classifier, means: Floats) -> "Cut | None":
        """None where no score divides the classes: they have one mean, or one has a prior of zero."""
        coefficients = classifier.axes.scalings[:, 0]
        centre = classifier.axes.centre
        centroids = (means - centre) @ coefficients
        if centroids[0] == centroids[1] or not classifier.priors.all():
            return None
        score = centroids.mean() - (np.diff(classifier.log_priors) / np.diff(centroids)).item()
        return cls(coefficients, -float(centre @ coefficients), centroids, _rounded(score, centroids))

    def on(self, canonical: "Canonical") -> "Cut":
        """The same rule in the statistics' scores, if it has their axis. Priors and ddof move its own."""
        coefficients = canonical.scaling[:, 0]
        centroids = canonical.centroids[:, 0]
        stretch = (np.diff(centroids) / np.diff(self.centroids)).item()
        if not np.allclose(stretch * self.coefficients, coefficients, rtol=1e-6, atol=0):
            return self
        score = centroids[0] + stretch * (self.score - self.centroids[0])
        return Cut(coefficients, float(canonical.constant[0]), centroids, _rounded(score, centroids))

    def in_words(self, classes: Labels) -> str:
        low, high = (
            f"{listing([classes[k]])} (centroid {figure(self.centroids[k])})"
            for k in self.centroids.argsort()
        )
        return (
            f"The cutting score is {figure(self.score)}, under the model's priors: a row scoring above it "
            f"is classed as {high}, and one below it as {low}."
        )


def _rounded(score: float, centroids: Floats) -> float:
    """Equal priors put the cut at 0, which rounding error would hide."""
    return float(score) if abs(score) > 1e-7 * np.ptp(centroids) else 0.0


@dataclass(frozen=True, repr=False, eq=False)
class Fisher(Result):
    """Fisher's classification functions: a row belongs to the class whose function of it is largest."""

    features: tuple[str, ...]
    classes: Labels
    weights: Floats  # (n_classes, n_features)
    constants: Floats  # (n_classes,) with the log priors
    cut: Cut | None  # for two classes
    _shown: Indices  # the classes in their own order

    @classmethod
    def of(cls, classifier: Classifier, canonical: "Canonical | None" = None) -> "Fisher | None":
        """None unless the model is linear. `canonical` is what the same page says of the same rows."""
        densities = classifier.scorer.densities_alone
        if densities is None or not densities.is_linear:
            return None
        names = classifier.features.names
        cut = Cut.of(classifier, densities.means) if len(classifier.classes) == 2 else None
        if cut and canonical and canonical.features == names and len(canonical.classes) == 2:
            cut = cut.on(canonical)
        model = Model(classifier)
        shown = in_order(classifier.classes, classifier.features.class_order)
        return cls(names, classifier.classes, model.weights, model.intercepts, cut, shown)

    def _tables(self) -> Iterator[TextTable]:
        names = self.features[:MOST_TERMS]
        shown = self._shown[:_MOST_CLASSES]
        classes = self.classes[shown]
        partly = ""
        if len(names) < len(self.features):
            partly += f" These are only the first {len(names)} of {len(self.features):,} features."
        if len(classes) < len(self.classes):
            partly += f" These are only the first {len(classes)} of {len(self.classes):,} classes."
        terms = np.vstack([self.weights.T[:MOST_TERMS], self.constants])[:, shown]
        yield TextTable(
            "Fisher's classification functions",
            ["Feature", *classes],
            [[name, *map(figure, row)] for name, row in zip([*names, "(constant)"], terms, strict=True)],
            "For each class, multiply a row's values by the weights and add the constant, which includes the "
            f"log of the prior. The largest sum gives the class.{partly}",
        )
        if self.cut is not None:
            values = [*self.cut.coefficients[:MOST_TERMS], self.cut.constant]
            yield TextTable(
                "The model's discriminant function and cutting score",
                ["Feature", "Score"],
                [[name, figure(value)] for name, value in zip([*names, "(constant)"], values, strict=True)],
                self.cut.in_words(self.classes) + partly,
            )
