"""A column that a fitted model does not use leaves only its name."""

from dataclasses import replace

import numpy as np

from discrimen.auto.screening.stored_ranges import without_columns
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Transformed
from discrimen.classifier.points import Points
from discrimen.classifier.ranges import Ranges
from discrimen.gaussian.density.typicality import Rarity
from discrimen.table.schema import Schema


def without_unused(classifier: Classifier) -> Classifier:
    """The automatic model or a scorecard, less the levels, counts and ranges of its unused columns."""
    features = classifier.features.with_unused(classifier.features.unused)

    scorer = classifier.scorer
    if isinstance(scorer, Points) and scorer.ranges is not None:
        scorer = replace(scorer, ranges=_of_used_columns(scorer.ranges, features))
    elif isinstance(scorer, Transformed) and isinstance(scorer.transform, Ranges):
        scorer = replace(scorer, transform=_of_used_columns(scorer.transform, features))

    typicality = classifier.typicality_model
    if typicality.rarity is not None:
        columns = zip(typicality.rarity.counts, features.levels, strict=True)
        counts = tuple(of_levels[: len(levels)] for of_levels, levels in columns)
        typicality = replace(typicality, rarity=Rarity(counts))
    return replace(classifier, features=features, scorer=scorer, typicality_model=typicality)


def _of_used_columns(ranges: Ranges, features: Schema) -> Ranges:
    is_unused = np.isin(features.names, features.unused)
    is_kept = ~is_unused[ranges.sentinel_columns]
    return replace(
        without_columns(ranges, is_unused),
        sentinel_columns=ranges.sentinel_columns[is_kept],
        sentinels=ranges.sentinels[is_kept],
        always_filled=ranges.always_filled[~is_unused[ranges.always_filled]],
    )
