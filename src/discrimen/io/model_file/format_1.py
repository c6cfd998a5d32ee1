"""The migration of a manifest from format 1 to format 2. Keys that it does not know pass through."""

from collections.abc import Callable
from typing import Any

import numpy as np

from discrimen.io.model_file.archive import ArchiveReader, NewerError

_ADDED_KEYS = ("subset", "below_limit", "origin")


def migrate(archive: ArchiveReader) -> dict[str, Any]:
    manifest = dict(archive.manifest)
    likelihood = manifest.pop("likelihood")
    kind, distribution = likelihood.pop("type"), likelihood.pop("typicality")

    def densities(old: dict[str, Any]) -> dict[str, Any]:
        n_numeric, dropped = archive.array(old["means"], None, None).shape[1], old.pop("dropped")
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
        scorer, reference = _ensemble(likelihood, gaussians), densities(distribution.pop("densities"))
        distribution = {"kind": "empirical_law", "log_chances": distribution.pop("log_tails"), **distribution}
        typicality = {"densities": reference, "law": distribution}
    else:
        raise NewerError(f"a part of the unknown kind {kind!r}")
    typicality |= {"kind": "typicality", "member_law": None, "rarity": None}
    return manifest | {"scorer": scorer, "typicality": typicality} | dict.fromkeys(_ADDED_KEYS)


def _ensemble(old: dict[str, Any], gaussians: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    transform, members = old.pop("transform"), old.pop("members")
    categories = [
        {"kind": "frequencies", "column": column, "log_frequencies": table}
        for column, table in enumerate(old.pop("log_frequencies"))
    ]
    weights, scorers = [member.pop("weight") for member in members], []
    for member in members:
        multiples = [1, *[member.pop("category_weight")] * len(categories)]
        alone = gaussians(member)
        scorers.append(
            {"kind": "sum", "scorers": [alone, *categories], "weights": multiples} if categories else alone
        )
    average = {"kind": "average", "scorers": scorers, "weights": weights, **old}
    if transform is None:
        return average
    return {"kind": "transformed", "transform": {"kind": "power", **transform}, "scorer": average}
