"""Compiled loops over plain arrays, and the threads that run them. Start at `strips`, then `scores`.

Importing this package or its `threads` module does not import Numba.
"""

from discrimen.kernels.gate import worth_compiling

__all__ = ["worth_compiling"]
