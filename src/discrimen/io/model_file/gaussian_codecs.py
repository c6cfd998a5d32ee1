"""Reading densities, their factors and typicality."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.covariance.factors.dense import DenseFactor
from discrimen.gaussian.covariance.factors.diagonal import DiagonalFactor
from discrimen.gaussian.covariance.factors.low_rank import LowRankFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile
from discrimen.gaussian.density.rarity import Rarity
from discrimen.gaussian.density.typicality import EmpiricalLaw, Law, MemberLaw, NormalLaw, Typicality
from discrimen.io.model_file.archive import require
from discrimen.io.model_file.entry import Entry
from discrimen.io.model_file.origin_codecs import ORIGIN_CODECS


def _densities(entry: Entry) -> Densities:
    p = entry.features.n_numeric
    kept, factors = entry.columns("kept", p), entry.parts("factors", Factor)
    require(len(factors) in (1, entry.n_classes), "its covariances do not fit its classes")
    require(len({type(factor) for factor in factors}) == 1, "its covariances differ in shape")
    require({factor.size for factor in factors} == {len(kept)}, "its covariances do not fit its columns")
    return Densities(entry.array("means", entry.n_classes, p), kept, factors, entry.part("profile", Profile))


def _profile(entry: Entry) -> Profile:
    return Profile(
        entry.per_class("contraction"),
        None if entry.is_null("tails") else entry.per_class("tails"),
        None if entry.is_null("sharpness") else entry.number("sharpness", 1),
    )


def _dense(entry: Entry) -> DenseFactor:
    whitener = entry.array("whitener", None, None)
    is_lower = whitener.shape == whitener.T.shape and not np.triu(whitener, 1).any()
    require(is_lower and (whitener.diagonal() > 0).all(), "a factor is not a triangle")
    return DenseFactor(whitener)


def _low_rank(entry: Entry) -> LowRankFactor:
    p, rank = (basis := entry.array("basis", None, None)).shape
    factor = LowRankFactor(entry.array("scale", p, positive=True), basis, entry.array("excess", rank, rank))
    require(math.isfinite(factor.log_determinant), "a factor is singular")
    return factor


def _typicality(entry: Entry) -> Typicality:
    densities, law = entry.part("densities", Densities), entry.part("law", Law)
    freedom = law.freedom if isinstance(law, NormalLaw) else None
    require(
        freedom is None or (freedom > len(densities.kept) - 1).all(), "its degrees of freedom are too few"
    )
    return Typicality(
        densities, law, entry.optional_part("member_law", MemberLaw), entry.optional_part("rarity", Rarity)
    )


def _rarity(entry: Entry) -> Rarity:
    columns = zip(entry.values("counts", str), entry.features.levels, strict=True)
    counts = tuple(entry.context.archive.array(name, len(levels)) for name, levels in columns)
    require(all((column >= 0).all() for column in counts), "a count is negative")
    return Rarity(counts)


def _member_law(entry: Entry) -> MemberLaw:
    return MemberLaw(entry.per_class("contraction"), entry.part("pooled", EmpiricalLaw))


def _normal_law(entry: Entry) -> NormalLaw:
    return NormalLaw(
        entry.per_class("contraction"), None if entry.is_null("freedom") else entry.per_class("freedom")
    )


def _empirical_law(entry: Entry) -> EmpiricalLaw:
    knots = entry.array("knots", None)
    require(knots.size and (np.diff(knots) > 0).all(), "its typicality knots are out of order")
    return EmpiricalLaw(entry.number("level"), knots, entry.array("log_chances", len(knots)))


GAUSSIAN_CODECS: dict[str, tuple[type, Callable[[Entry], Any]]] = ORIGIN_CODECS | {
    "densities": (Densities, _densities),
    "profile": (Profile, _profile),
    "dense": (DenseFactor, _dense),
    "diagonal": (DiagonalFactor, lambda entry: DiagonalFactor(entry.array("whitener", None, positive=True))),
    "low_rank": (LowRankFactor, _low_rank),
    "typicality": (Typicality, _typicality),
    "normal_law": (NormalLaw, _normal_law),
    "empirical_law": (EmpiricalLaw, _empirical_law),
    "member_law": (MemberLaw, _member_law),
    "rarity": (Rarity, _rarity),
}
