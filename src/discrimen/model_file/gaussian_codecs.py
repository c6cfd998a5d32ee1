"""Reading densities, their factors and typicality."""

import math

import numpy as np

from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.covariance.factors.dense import DenseFactor
from discrimen.gaussian.covariance.factors.diagonal import DiagonalFactor
from discrimen.gaussian.covariance.factors.low_rank import LowRankFactor
from discrimen.gaussian.covariance.factors.singular import SingularFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile
from discrimen.gaussian.density.typicality import (
    DistanceDistribution,
    EmpiricalDistribution,
    HotellingDistribution,
    OwnClassDistribution,
    Rarity,
    TypicalityModel,
)
from discrimen.model_file.archive import require
from discrimen.model_file.entry import Codec, Entry
from discrimen.model_file.metadata_codecs import METADATA_CODECS


def _densities(entry: Entry) -> Densities:
    p = entry.features.n_numeric
    kept = entry.columns("kept", p)
    factors = entry.parts("factors", Factor)
    require(len(factors) in (1, entry.n_classes), "its covariances do not fit its classes")
    require(len({type(factor) for factor in factors}) == 1, "its covariances differ in shape")
    require({factor.size for factor in factors} == {len(kept)}, "its covariances do not fit its columns")
    ranks = {factor.rank for factor in factors if isinstance(factor, SingularFactor)}
    require(len(ranks) <= 1, "its covariances differ in rank")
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
    basis = entry.array("basis", None, None)
    p, rank = basis.shape
    factor = LowRankFactor(entry.array("scale", p, positive=True), basis, entry.array("excess", rank, rank))
    require(math.isfinite(factor.log_determinant), "a factor is singular")
    return factor


def _singular(entry: Entry) -> SingularFactor:
    core = entry.part("core", DenseFactor)
    basis = entry.array("basis", None, core.size)
    require(np.allclose(basis.T @ basis, np.eye(core.size)), "a factor's basis is not orthonormal")
    return SingularFactor(entry.array("scale", len(basis), positive=True), basis, core)


def _typicality(entry: Entry) -> TypicalityModel:
    densities = entry.part("densities", Densities)
    distribution = entry.part("law", DistanceDistribution)
    freedom = distribution.freedom if isinstance(distribution, HotellingDistribution) else None
    require(
        freedom is None or (freedom > densities.dimension - 1).all(), "its degrees of freedom are too few"
    )
    return TypicalityModel(
        densities,
        distribution,
        entry.optional_part("member_law", OwnClassDistribution),
        entry.optional_part("rarity", Rarity),
    )


def _rarity(entry: Entry) -> Rarity:
    columns = zip(entry.values("counts", str), entry.features.levels, strict=True)
    counts = tuple(entry.context.archive.array(name, len(levels)) for name, levels in columns)
    require(all((column >= 0).all() for column in counts), "a count is negative")
    return Rarity(counts)


def _own_class(entry: Entry) -> OwnClassDistribution:
    return OwnClassDistribution(entry.per_class("contraction"), entry.part("pooled", EmpiricalDistribution))


def _hotelling(entry: Entry) -> HotellingDistribution:
    return HotellingDistribution(
        entry.per_class("contraction"), None if entry.is_null("freedom") else entry.per_class("freedom")
    )


def _empirical(entry: Entry) -> EmpiricalDistribution:
    knots = entry.array("knots", None)
    require(knots.size and (np.diff(knots) > 0).all(), "its typicality knots are out of order")
    return EmpiricalDistribution(entry.number("level"), knots, entry.array("log_chances", len(knots)))


GAUSSIAN_CODECS: dict[str, Codec] = METADATA_CODECS | {
    "densities": Codec(Densities, "means kept factors profile", _densities),
    "profile": Codec(Profile, "contraction tails sharpness", _profile),
    "dense": Codec(DenseFactor, "whitener", _dense),
    "diagonal": Codec(
        DiagonalFactor, "whitener", lambda entry: DiagonalFactor(entry.array("whitener", None, positive=True))
    ),
    "low_rank": Codec(LowRankFactor, "scale basis excess", _low_rank),
    "singular": Codec(SingularFactor, "scale basis core", _singular),
    "typicality": Codec(TypicalityModel, "densities law member_law rarity", _typicality),
    "normal_law": Codec(HotellingDistribution, "contraction freedom", _hotelling),
    "empirical_law": Codec(EmpiricalDistribution, "level knots log_chances", _empirical),
    "member_law": Codec(OwnClassDistribution, "contraction pooled", _own_class),
    "rarity": Codec(Rarity, "counts", _rarity),
}
