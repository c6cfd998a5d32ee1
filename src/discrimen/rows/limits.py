"""Sizes past which a fit is refused before anything large is allocated."""

import os

from discrimen.errors import InputError, Option
from discrimen.kernels import container

FEW_CLASSES = 20  # Up to this many are never taken for an identifier.
MAX_CLASSES = 10_000
MAX_FEATURES = 1_000_000

# A fit holds the scatter matrices, their factors and working copies at once.
_COPIES = 4
_ASSUMED_MEMORY = 16 * 2**30


def check_size(n_classes: int, n_features: int) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"The target has over {MAX_CLASSES:,} classes, which is the limit. "
            "If it is an identifier or a measurement, choose the column of class labels instead."
        )
    if n_features > MAX_FEATURES:
        raise InputError(
            f"There are {n_features:,} features and the limit is {MAX_FEATURES:,}. Select fewer."
        )


def check_not_identifier(n_classes: int, n_rows: int, target: str | None = None) -> None:
    """Refuse a target with many classes and fewer than three rows for every two of them."""
    if n_classes > FEW_CLASSES and 2 * n_rows < 3 * n_classes:
        raise InputError(
            f"The target has {n_classes:,} different values in {n_rows:,} rows, so it looks like an "
            "identifier or a measurement. ",
            *declare_classes(target),
        )


def declare_classes(target: str | None) -> tuple[str | Option, ...]:
    """The remedy for a target that does not look like classes."""
    return (
        "Choose the column of class labels; or, if these are classes, pass ",
        Option("categorical", target, python="y as a pandas categorical"),
        ".",
    )


def check_memory(n_matrices: int, n_features: int) -> None:
    needed = _COPIES * 8 * n_matrices * n_features**2
    memory = _ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    memory = min(memory, container.memory_bytes() or memory)
    if needed > memory:
        shared = "LDA, which shares one covariance, " if n_matrices > 1 else ""
        raise InputError(
            f"Fitting {n_matrices:,} × {n_features:,} × {n_features:,} covariances needs "
            f"{needed / 2**30:,.1f} GiB of memory and this machine has {memory / 2**30:,.1f}. "
            f"Use {shared}",
            Option("diagonal", True),
            " or fewer features.",
        )
