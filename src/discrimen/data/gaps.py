"""Rows with missing values, grouped so that NumPy treats many patterns in one call."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.data.arrays import Indices, Mask
from discrimen.kernels.threads import row_blocks

_GROUP_CELLS = 1 << 20


@dataclass(frozen=True)
class Gaps:
    missing: Mask  # (n_rows, n_features)

    @cached_property
    def n_observed(self) -> Indices:
        counts: Indices = self.missing.shape[1] - self.missing.sum(axis=1)
        return counts

    @cached_property
    def groups(self) -> list[tuple[Indices, Indices]]:
        """Pairs of rows (n_patterns, n_rows_each) and their missing columns (n_patterns, n_missing_each).

        Complete rows are in no group.
        """
        return list(self._groups())

    def _groups(self) -> Iterator[tuple[Indices, Indices]]:
        incomplete = np.flatnonzero(self.missing.any(axis=1))
        if not incomplete.size:
            return
        packed = np.ascontiguousarray(np.packbits(self.missing[incomplete], axis=1))
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, pattern_of, sizes = np.unique(patterns, return_inverse=True, return_counts=True)
        rows = incomplete[np.argsort(pattern_of, kind="stable")]
        starts = np.cumsum(sizes) - sizes
        masks = self.missing[rows[starts]]
        counts = masks.sum(axis=1)
        for size, count in sorted(set(zip(sizes.tolist(), counts.tolist(), strict=True))):
            alike = np.flatnonzero((sizes == size) & (counts == count))
            for block in row_blocks(len(alike), max(1, _GROUP_CELLS // (count * masks.shape[1]))):
                chosen = alike[block]
                yield (
                    rows[starts[chosen, None] + np.arange(size)],
                    masks[chosen].nonzero()[1].reshape(-1, count),
                )
