"""Compiled loops over plain arrays, and the threads that run them. Start at `strips`, then `scores`.

Importing this package or its `threads` module does not import Numba.
"""

import os

# Below both sizes NumPy finishes in a small part of the time that loading the kernels takes.
_LARGE_CELLS = 4_000_000
_LARGE_MULTIPLY_ADDS = 500_000_000


def worth_compiling(cells: int, multiply_adds: int = 0) -> bool:
    """Whether a job of this size goes to the kernels. ``DISCRIMEN_BACKEND`` overrides the choice."""
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):  # Strips exist only in compiled code.
        return False
    backend = os.environ.get("DISCRIMEN_BACKEND")
    if backend:
        return backend == "compiled"
    return cells >= _LARGE_CELLS or multiply_adds >= _LARGE_MULTIPLY_ADDS
