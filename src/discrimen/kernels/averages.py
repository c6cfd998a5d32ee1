"""The log of a weighted average of posteriors. Member m gives class k the score

    g_mk = offset_mk − slope_mk·d,    or with a rate,    offset_mk − slope_mk·log(1 + rate_mk·d)

for a distance d, and the result is log Σ_m weight_m·softmax(g_m)_k. It is summed in logs, which keeps the
tiny probabilities that new priors may bring back.
"""

import ctypes
from ctypes import byref, c_double, c_ssize_t, c_void_p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import Floats, active, check_shape, plain, pointer_to, readable, table_of
from discrimen.kernels.threads import map_blocks, rows_per_block

_MULTIPLY_ADDS_PER_SCORE = 120


class MemberTerms(NamedTuple):
    """Each is (n_members, n_classes)."""

    columns: NDArray[np.intp]  # where a table of distances has each class's
    offsets: Floats
    slopes: Floats
    rates: Floats  # 0 for a normal class

    @classmethod
    def of_scores(cls, n_members: int, n_classes: int) -> "MemberTerms":
        """For a table that holds the scores themselves, one member after another."""
        columns = np.arange(n_members * n_classes).reshape(n_members, n_classes)
        zeros = np.zeros(columns.shape)
        return cls(columns, zeros, zeros - 1, zeros)


class _Members(ctypes.Structure):
    _fields_ = (
        ("n_members", c_ssize_t),
        ("log_weights", c_void_p),
        ("columns", c_void_p),
        ("offsets", c_void_p),
        ("slopes", c_void_p),
        ("rates", c_void_p),
        ("limit", c_double),
    )


class AveragePlan:
    """The members as the loop reads them. `limit` is on the summed sizes of a row's scores."""

    def __init__(self, terms: MemberTerms, weights: Floats, log_priors: Floats, limit: float) -> None:
        self._library = active()
        shape = terms.columns.shape
        n_members, self._n_classes = shape
        if not terms.columns.size or terms.columns.min() < 0:
            raise ValueError("Expected some members and classes, and no negative column.")
        self._n_columns = int(terms.columns.max()) + 1
        self._n_scores = terms.columns.size
        with np.errstate(divide="ignore"):
            log_weights = np.log(weights)
        self._pointers = [
            pointer_to(plain(log_weights, n_members)),
            pointer_to(plain(terms.columns, *shape, dtype=np.intp)),
            pointer_to(plain(terms.offsets + log_priors, *shape)),
            pointer_to(plain(terms.slopes, *shape)),
            pointer_to(plain(terms.rates, *shape)),
        ]
        self._members = _Members(n_members, *self._pointers, limit)

    def run(self, distances: Floats) -> tuple[Floats, bool]:
        """The logs (n_rows, n_classes) in Fortran order, and whether every row was within the limit."""
        library = self._library
        n_rows = len(distances)
        check_shape(distances, n_rows, self._n_columns)
        distances = readable(distances)
        logs = np.empty((n_rows, self._n_classes), order="F")

        def average_block(block: slice) -> bool:
            scratch = pointer_to(library.scratch(self._n_columns + self._n_scores))
            tables = byref(table_of(distances[block])), byref(table_of(logs[block]))
            return bool(library.c.average_posteriors(byref(self._members), *tables, scratch))

        block_rows = rows_per_block(n_rows, _MULTIPLY_ADDS_PER_SCORE * self._n_scores, library.width)
        return logs, all(map_blocks(average_block, n_rows, block_rows))
