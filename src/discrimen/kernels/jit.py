"""The three ways a function here is compiled, and the on-disk cache."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from discrimen.kernels import target
from discrimen.kernels.ledger import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

# Compiled code allocates nothing, so it needs no reference counts. Its vectors are all explicit.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _fingerprint() -> str:
    digest = hashlib.sha256(repr((target.CPU_NAME, target.CPU_FEATURES, target.GEOMETRY)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


_FINGERPRINT = _fingerprint()


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A damaged or unwritable cache costs only the time to compile again."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # Unpickling damaged bytes can raise nearly anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*entry)


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk where that is possible."""
    # Numba watches only the function's own file, but it names the cache entry after the function.
    function.__qualname__ += f"_{_FINGERPRINT}"
    compiled = numba.njit(**_OPTIONS)(function)
    if folder := cache_folder():
        # Left to choose, Numba would try unwritable folders with `tempfile`, and hang on Windows.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        with contextlib.suppress(RuntimeError):
            compiled._cache = _ForgivingCache(function)
        numba.config.CACHE_DIR = theirs
    return cast(F, compiled)


def subroutine(function: F) -> F:
    """Compile a function that only compiled code calls."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """Compile a function into each of its callers, so that strips stay in registers."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))
