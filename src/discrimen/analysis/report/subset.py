"""A random subset of bounded size, in which rows remember their positions."""

from dataclasses import dataclass

import numpy as np

from discrimen.bayes.arrays import Floats, Indices
from discrimen.bayes.coded import concatenate
from discrimen.gaussian.rows import Rows, Source

_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 1_000
# Rare classes keep this many rows, or all they have, beyond their share.
_CLASS_ROWS = 200


@dataclass(frozen=True)
class Subset:
    """The rows with the lowest random keys, in order of class and key.

    A key depends on a row's position alone, so the subset is the same however the rows are chunked.
    """

    rows: Rows
    positions: Indices
    keys: Floats
    n_source_rows: int

    @classmethod
    def of(cls, source: Source) -> "Subset":
        """The source must deliver its chunks in order."""
        random, n_seen = np.random.default_rng(0), 0

        def of_chunk(rows: Rows) -> "Subset":
            nonlocal n_seen
            positions, weighty = n_seen + np.arange(len(rows)), np.flatnonzero(rows.frequencies > 0)
            n_seen += len(rows)
            return cls(rows, positions, random.random(len(rows)), len(weighty))._lowest(weighty)

        return source.summarise(of_chunk)

    def merge(self, other: "Subset") -> "Subset":
        first, second = self.rows, other.rows
        rows = Rows(
            np.concatenate([first.numbers, second.numbers]),
            concatenate(first.labels, second.labels),
            None if first.weights is None else np.concatenate([first.frequencies, second.frequencies]),
            tuple(map(concatenate, first.categories, second.categories)),
        )
        positions, keys = np.append(self.positions, other.positions), np.append(self.keys, other.keys)
        both = Subset(rows, positions, keys, self.n_source_rows + other.n_source_rows)
        return both._lowest(np.arange(len(rows)))

    def _lowest(self, among: Indices) -> "Subset":
        width = self.rows.numbers.shape[1] + len(self.rows.categories)
        budget = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
        by_key = among[np.argsort(self.keys[among])]
        by_class = np.argsort(self.rows.labels.codes[by_key], kind="stable")
        codes = self.rows.labels.codes[by_key[by_class]]
        rank_in_class = np.arange(len(codes)) - np.searchsorted(codes, codes)
        quota = np.clip(budget // max(len(np.unique(codes)), 1), 2, _CLASS_ROWS)
        chosen = by_key[by_class[(by_class < budget) | (rank_in_class < quota)]]
        return Subset(take(self.rows, chosen), self.positions[chosen], self.keys[chosen], self.n_source_rows)


def take(rows: Rows, chosen: Indices) -> Rows:
    """Some rows, with no trace of the classes and levels that only the others hold."""
    some = rows.take(chosen)
    return Rows(
        some.numbers, some.labels.compact(), some.weights, tuple(c.compact() for c in some.categories)
    )
