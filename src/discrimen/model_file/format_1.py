"""The migration of a manifest from format 1 to format 2. Keys that it does not know pass through."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Transformed
from discrimen.classifier.ranges import LARGEST, Ranges
from discrimen.model_file.archive import ArchiveReader, NewerError

_ADDED_KEYS = ("subset", "below_limit", "origin")
_FAR = 20  # standard deviations, which even a skewed column seldom reaches


def migrate(archive: ArchiveReader) -> dict[str, Any]:
    manifest = dict(archive.manifest)
    likelihood = manifest.pop("likelihood")
    kind = likelihood.pop("type")
    distribution = likelihood.pop("typicality")

    def densities(old: dict[str, Any]) -> dict[str, Any]:
        n_numeric = archive.array(old["means"], None, None).shape[1]
        dropped = old.pop("dropped")
        kept = archive.lend(np.delete(np.arange(n_numeric), np.array(dropped, np.intp)))
        factors = [{"kind": factor.pop("type"), **factor} for factor in old.pop("factors")]
        profile = {"kind": "profile"} | {key: old.pop(key) for key in ("contraction", "tails")}
        profile["sharpness"] = old.pop("temperature")
        return {"kind": "densities", "kept": kept, "factors": factors, "profile": profile, **old}

    def gaussians(old: dict[str, Any]) -> dict[str, Any]:
        return {"kind": "gaussians", "densities": densities(old.pop("densities")), **old}

    typicality: dict[str, Any]
    if kind == "gaussians":
        scorer = gaussians(likelihood)
        typicality = {"densities": scorer["densities"], "law": {"kind": "normal_law", **distribution}}
    elif kind == "ensemble":
        scorer = _ensemble(likelihood, gaussians)
        reference = densities(distribution.pop("densities"))
        distribution = {"kind": "empirical_law", "log_chances": distribution.pop("log_tails"), **distribution}
        typicality = {"densities": reference, "law": distribution}
    else:
        raise NewerError(f"a part of the unknown kind {kind!r}")
    typicality |= {"kind": "typicality", "member_law": None, "rarity": None}
    return manifest | {"scorer": scorer, "typicality": typicality} | dict.fromkeys(_ADDED_KEYS)


def with_ranges(classifier: Classifier) -> Classifier:
    """Format 1 kept no ranges. The automatic model warns far from its class means, and changes no value."""
    if classifier.scorer.densities_alone is not None:
        return classifier
    densities = classifier.typicality_model.densities
    deviations = densities.widen(np.max([factor.variances() for factor in densities.factors], axis=0)) ** 0.5
    endless = np.full(len(deviations), LARGEST)
    far_low, far_high = np.where(
        deviations > 0,
        [densities.means.min(axis=0) - _FAR * deviations, densities.means.max(axis=0) + _FAR * deviations],
        [-endless, endless],
    )
    ranges = replace(Ranges.between(far_low, far_high), low=-endless, high=endless, clips=False)
    return replace(classifier, scorer=Transformed(ranges, classifier.scorer))


def _ensemble(old: dict[str, Any], gaussians: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    transform = old.pop("transform")
    members = old.pop("members")
    categories = [
        {"kind": "frequencies", "column": column, "log_frequencies": table}
        for column, table in enumerate(old.pop("log_frequencies"))
    ]
    weights = [member.pop("weight") for member in members]
    scorers = []
    for member in members:
        category_weight = member.pop("category_weight")
        multiples = [1, *(category_weight for _ in categories)]  # The Gaussians come first, with weight 1.
        alone = gaussians(member)
        scorers.append(
            {"kind": "sum", "scorers": [alone, *categories], "weights": multiples} if categories else alone
        )
    average = {"kind": "average", "scorers": scorers, "weights": weights, **old}
    if transform is None:
        return average
    return {"kind": "transformed", "transform": {"kind": "power", **transform}, "scorer": average}
