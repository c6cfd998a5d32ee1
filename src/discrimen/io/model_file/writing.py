"""From a classifier to format 1."""

import os
from typing import Any

import numpy as np

from discrimen.auto.ensemble import Ensemble
from discrimen.bayes.arrays import Labels
from discrimen.errors import InputError, listing
from discrimen.gaussian.classifier import Classifier, Gaussians
from discrimen.gaussian.densities import Densities
from discrimen.gaussian.factors import DenseFactor, Factor, LowRankFactor
from discrimen.io.atomic import atomic_write
from discrimen.io.model_file.archive import ArchiveWriter


def write_classifier(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    archive, features, likelihood = ArchiveWriter(), classifier.features, classifier.likelihood
    assert isinstance(likelihood, Gaussians | Ensemble)
    manifest = {
        "notes": classifier.notes,
        "classes": _labels(classifier.classes),
        "priors": archive.add(classifier.priors),
        "counts": archive.add(classifier.counts),
        "n_numeric": features.n_numeric,
        "numeric": features.numeric,
        "categorical": [
            {"name": name, "levels": levels.tolist()}
            for name, levels in zip(features.categorical, features.levels, strict=True)
        ],
        "likelihood": (
            _gaussians(likelihood, archive)
            if isinstance(likelihood, Gaussians)
            else _ensemble(likelihood, archive)
        ),
    }
    with atomic_write(path) as file:
        archive.write(file, manifest)


def _labels(classes: Labels) -> dict[str, Any]:
    values = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    types = {"U": "text", "i": "integer", "u": "integer", "f": "float", "b": "boolean"}
    if values.dtype.kind not in types:
        raise InputError(
            f"Labels such as {listing(classes, 2)} cannot be saved. "
            "Fit with labels that are text, numbers or booleans."
        )
    return {"type": types[values.dtype.kind], "values": values.tolist()}


def _gaussians(likelihood: Gaussians, archive: ArchiveWriter) -> dict[str, Any]:
    tails = likelihood.tails
    return {
        "type": "gaussians",
        "densities": _densities(likelihood.densities, archive),
        "typicality": {"contraction": archive.add(tails.contraction), "freedom": archive.add(tails.freedom)},
    }


def _ensemble(ensemble: Ensemble, archive: ArchiveWriter) -> dict[str, Any]:
    transform, tails = ensemble.transform, ensemble.tails
    return {
        "type": "ensemble",
        "training_priors": archive.add(ensemble.training_priors),
        "transform": transform
        and {
            "centre": archive.add(transform.centre),
            "scale": archive.add(transform.scale),
            "exponent": archive.add(transform.exponent),
        },
        "log_frequencies": [archive.add(table) for table in ensemble.log_frequencies],
        "members": [
            {
                "weight": member.weight,
                "category_weight": member.category_weight,
                "densities": _densities(member.densities, archive),
            }
            for member in ensemble.members
        ],
        "typicality": {
            "densities": _densities(ensemble.reference, archive),
            "level": tails.level,
            "knots": archive.add(tails.knots),
            "log_tails": archive.add(tails.log_tails),
        },
    }


def _densities(densities: Densities, archive: ArchiveWriter) -> dict[str, Any]:
    return {
        "means": archive.add(densities.means),
        "dropped": np.delete(np.arange(densities.means.shape[1]), densities.kept).tolist(),
        "factors": [_factor(factor, archive) for factor in densities.factors],
        "contraction": archive.add(densities.profile.contraction),
        "tails": archive.add(densities.profile.tails),
        "temperature": densities.profile.temperature,
    }


def _factor(factor: Factor, archive: ArchiveWriter) -> dict[str, Any]:
    if isinstance(factor, LowRankFactor):
        return {
            "type": "low_rank",
            "scale": archive.add(factor.scale),
            "basis": archive.add(factor.basis),
            "excess": archive.add(factor.excess),
        }
    shape = "dense" if isinstance(factor, DenseFactor) else "diagonal"
    return {"type": shape, "whitener": archive.add(factor.whitener)}
