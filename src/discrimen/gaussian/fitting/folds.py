"""Folds of a sample, for the choices that a fit makes on held-out rows."""

from collections.abc import Iterator

import numpy as np

from discrimen.data.arrays import Indices
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample

_N_FOLDS = 5


def folds(sample: Sample) -> Iterator[tuple[Rows, Indices, Indices]]:
    """For each fold: the other rows, its own rows' positions, and their classes among those of the others.

    Groups, or else rows, are dealt in turn, which stratifies a sample. A row whose class has no rows
    outside its fold cannot be judged, and is passed over.
    """
    rows = sample.rows
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups.codes
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    fold_of = first_rows.argsort().argsort()[group_of] % _N_FOLDS
    for fold in range(_N_FOLDS):
        others = rows.take(fold_of != fold)
        present = np.unique(others.labels.codes)
        held = np.flatnonzero((fold_of == fold) & np.isin(rows.labels.codes, present))
        if len(present) > 1 and held.size:
            yield others.compact(), held, np.searchsorted(present, rows.labels.codes[held])
