"""Two opinions multiplied: one that integrates missing columns out exactly, and one that cannot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.classifier.parts import Scorer, indented
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.features import Features

# Neither opinion may rule a class out by more than this.
FLOOR = -20.0
# A scorer that cannot integrate gaps out has a say of this power of the share of its columns that a row has.
FADING = 2


@dataclass(frozen=True)
class Pool(Scorer):
    """w₁·log P_base + w₂·log P_flexible + offsets, giving way to the base as a row's columns go missing."""

    base: Scorer
    flexible: Scorer
    weights: tuple[float, ...]
    offsets: Floats  # (n_classes,)
    training_priors: Floats
    column_shares: Floats  # (n_columns,) how much the flexible scorer leans on each, summing to 1

    def log_likelihoods(self, cells: Cells) -> Floats:
        base = self.base.log_likelihoods(cells)
        both = np.array([base.T, self.flexible.log_likelihoods(cells).T], order="C").mT
        first, second = floored(both, self.training_priors)
        pooled = self.weights[0] * first + self.weights[1] * second + self.offsets
        say = say_of(cells, self.column_shares)
        logs: Floats = say * pooled + (1 - say) * (base - base.max(axis=1, keepdims=True))
        return logs

    def describe(self, features: Features) -> Iterator[str]:
        yield "The pool of"
        for scorer, weight in zip((self.base, self.flexible), self.weights, strict=True):
            yield from indented(scorer.describe(features), f"{weight:.2g} × ")


def floored(log_likelihoods: Floats, priors: Floats) -> Floats:
    """log P/π, with P kept above exp(`FLOOR`)."""
    logs: Floats = np.log((softmax(log_likelihoods + np.log(priors)) + math.exp(FLOOR)) / priors)
    return logs


def say_of(cells: Cells, column_shares: Floats) -> Floats:
    """(n_rows, 1)."""
    n_numeric = cells.numbers.shape[1]
    known = ~np.isnan(cells.numbers) @ column_shares[:n_numeric]
    for column, share in zip(cells.categories, column_shares[n_numeric:].tolist(), strict=True):
        known += (column.codes != MISSING) * share
    say: Floats = known[:, None] ** FADING
    return say
