"""Rows with missing values, grouped so that NumPy treats many patterns in one call."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Indices, Mask

_GROUP_CELLS = 1 << 20


@dataclass(frozen=True)
class MissingPatterns:
    missing: Mask  # (n_rows, n_features)

    @cached_property
    def n_observed(self) -> Indices:
        return self.missing.shape[1] - self.missing.sum(axis=1)

    @cached_property
    def groups(self) -> list[tuple[Indices, Indices]]:
        """Pairs of rows (n_patterns, n_rows_each) and their missing columns (n_patterns, n_missing_each).

        Complete rows are in no group.
        """
        return list(self._groups())

    @cached_property
    def runs(self) -> tuple[Indices, Indices, Indices]:
        """The rows in order of pattern, where each pattern starts among them, and how many rows have it."""
        n_rows, n_features = self.missing.shape
        if n_rows and np.array_equal(self.missing[1:], self.missing[:-1]):
            return np.arange(n_rows), np.zeros(1, np.intp), np.array([n_rows])
        packed = np.zeros((n_rows, n_features // 64 + 1), np.uint64)
        n_bytes = (n_features + 7) // 8
        packed.view(np.uint8)[:, :n_bytes] = np.packbits(self.missing, axis=1)
        # Each row's bits are one key to sort by: an integer if they fit in one, and otherwise raw bytes.
        keys = packed if packed.shape[1] == 1 else packed.view(f"V{8 * packed.shape[1]}")
        rows = np.argsort(keys.ravel(), kind="stable")
        is_first = np.ones(n_rows, bool)
        is_first[1:] = (packed[rows[1:]] != packed[rows[:-1]]).any(axis=1)
        starts = np.flatnonzero(is_first)
        return rows, starts, np.diff(starts, append=n_rows)

    def _groups(self) -> Iterator[tuple[Indices, Indices]]:
        if not self.missing.any():
            return
        rows, starts, sizes = self.runs
        masks = self.missing[rows[starts]]
        counts = masks.sum(axis=1)
        # Patterns with equally many rows, and equally many missing columns, stack into one array.
        is_incomplete = counts > 0
        shapes = set(zip(sizes[is_incomplete].tolist(), counts[is_incomplete].tolist(), strict=True))
        for size, count in sorted(shapes):
            alike = np.flatnonzero((sizes == size) & (counts == count))
            for block in row_blocks(len(alike), max(1, _GROUP_CELLS // (count * masks.shape[1]))):
                chosen = alike[block]
                yield (
                    rows[starts[chosen, None] + np.arange(size)],
                    masks[chosen].nonzero()[1].reshape(-1, count),
                )
