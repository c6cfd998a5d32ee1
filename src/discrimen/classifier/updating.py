"""Giving a fitted LDA or QDA model more rows, with the result of one fit to them all."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.fit_metadata import FitMetadata
from discrimen.errors import InputError, Option, listing
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.fitting.gaussian_fit import fit_moments
from discrimen.rows.arrays import Labels
from discrimen.rows.coded import MISSING, Coded, encode
from discrimen.rows.labels import find_labels, label_text
from discrimen.rows.rows import Changed, Rows, Source, Summary

_REMEDY = (
    "Fit it again to all the rows, or use ",
    Option("recalibrate", True, python="the model's recalibrate(X, y)"),
    " to adjust only its probabilities to the new ones.",
)


def update(
    classifier: Classifier, source: Source, priors: Priors | None, *, declared: bool = False
) -> Classifier:
    """The model of its earlier rows and those of `source`, which has the model's columns.

    Labels that are `declared` are classes by the user's word, however few rows each has.
    """
    metadata, options = updatable(classifier)
    assert classifier.counts is not None
    earlier = metadata.moments(classifier.classes, classifier.counts, classifier.typicality_model.densities)
    new_rows = Changed(source, partial(_spelled_as, classifier.classes))
    everything = _AfterEarlier(earlier, new_rows)
    moments = everything.summarise(partial(Moments.of, form=options.form))

    new_classes = np.setdiff1d(moments.classes, classifier.classes)
    if priors is None and classifier.has_given_priors:
        if new_classes.size:
            raise InputError(
                f"The model's priors were given, and it has none for the new class {listing(new_classes)}. "
                "Give ",
                Option("priors"),
                f" for all of {listing(moments.classes)}.",
            )
        priors = dict(zip(classifier.classes.tolist(), classifier.priors, strict=True))
    features = replace(classifier.features, has_declared_classes=declared or not new_classes.size)
    fit = fit_moments(moments, options, features, priors, everything)
    fit.warn()
    updated = Classifier.of_fit(fit)
    if priors is None:  # Earlier rows that were left out as incomplete still count.
        return replace(updated, priors=features.class_shares(moments.classes, moments.weight))
    return updated


def updatable(classifier: Classifier) -> tuple[FitMetadata, CovarianceOptions]:
    """How the model was fitted. A fit that cannot be carried on is refused."""
    if classifier.fitted_scorer.densities_alone is None:
        kind = "The automatic model" if classifier.scorecard is None else "A scorecard"
        raise InputError(
            f"{kind} cannot take more rows, since its fit needs the earlier ones too. ", *_REMEDY
        )
    metadata = classifier.metadata_for("take more rows")
    needs_rows = metadata.needs_all_rows
    if needs_rows is None:
        assert metadata.options is not None
        return metadata, metadata.options
    raise InputError(
        "This model cannot take more rows: it was fitted with ",
        needs_rows,
        ", which needs the earlier rows too. ",
        *_REMEDY,
    )


@dataclass(frozen=True)
class _AfterEarlier:
    """A source of moments alone: those of rows that are gone, merged with those of new ones."""

    earlier: Moments
    source: Source

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        later = cast(Moments, self.source.summarise(summary_of))
        return cast(Summary, self.earlier.merge(later))


def _spelled_as(classes: Labels, rows: Rows) -> Rows:
    """Labels as the model has them, since one table's 1 may be another's "1" or 1.0."""
    labels = rows.labels.levels.tolist()
    known = classes.tolist()
    spelled = [
        _like(known[0], label) if k == MISSING else known[k]
        for label, k in zip(labels, find_labels(labels, known), strict=True)
    ]
    levels, positions = encode(np.array(spelled, object if classes.dtype.kind == "O" else None))
    return replace(rows, labels=Coded(levels, rows.labels.recode(positions)))


def _like(known: Any, label: Any) -> Any:
    """A new label in the type of a known one."""
    if isinstance(known, str):
        return label if isinstance(label, str) else label_text(label)
    with suppress(TypeError, ValueError):
        converted = type(known)(label)
        if label_text(converted) == label_text(label):
            return converted
    raise InputError(
        f"The new class {listing([label])} differs in type from the model's, such as {listing([known])}. "
        "Give labels of that type, or fit the model again to all the rows."
    )
