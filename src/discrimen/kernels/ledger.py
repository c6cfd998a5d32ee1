"""The seconds that each kernel would have saved so far, summed over processes.

A size threshold cannot stand in for this. Compiling costs about six times as much as loading, so a threshold
would either make a first job several times slower or keep most jobs off kernels that are already cached.

A balance is the length of a small file beside Numba's cache. Processes only append, so they need no lock,
and no content can be damaged. Where nothing can be written, a balance lasts as long as the process.
"""

import contextlib
import hashlib
import importlib.util
import os
import sys
from functools import cached_property
from pathlib import Path

_BYTES_PER_SECOND = 64
_HERE = Path(__file__).parent


def cache_folder() -> Path | None:
    """The first writable place in Numba's own order. The kernels are kept there too."""
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path's raises
    for place in filter(None, [os.environ.get("NUMBA_CACHE_DIR"), _HERE / "__pycache__", f"{users}/numba"]):
        # Not `tempfile`, which on Windows retries almost for ever where it may not write.
        probe = Path(place, f"discrimen-{os.getpid()}.probe")
        with contextlib.suppress(OSError):
            probe.parent.mkdir(parents=True, exist_ok=True)
            probe.touch()
            probe.unlink(missing_ok=True)
            return probe.parent
    return None


class Ledger:
    def __init__(self) -> None:
        self._unwritten: dict[str, float] = {}

    def balance(self, kernel: str) -> float:
        written = 0
        if self.folder is not None:
            with contextlib.suppress(OSError):
                written = (self.folder / self._file_name(kernel)).stat().st_size
        return written / _BYTES_PER_SECOND + self._unwritten.get(kernel, 0.0)

    def add(self, kernel: str, seconds: float) -> None:
        unwritten = self._unwritten.get(kernel, 0.0) + seconds
        n_bytes = round(unwritten * _BYTES_PER_SECOND)
        if n_bytes > 0 and self.folder is not None:
            with contextlib.suppress(OSError), (self.folder / self._file_name(kernel)).open("ab", 0) as file:
                unwritten -= file.write(bytes(n_bytes)) / _BYTES_PER_SECOND
        self._unwritten[kernel] = unwritten

    @cached_property
    def folder(self) -> Path | None:
        return cache_folder()

    def _file_name(self, kernel: str) -> str:
        return f"discrimen-{self._stamp}-{kernel}.work"

    @cached_property
    def _stamp(self) -> str:
        """It changes with any upgrade that makes Numba compile again."""
        numba = importlib.util.find_spec("numba")
        sources = sorted(_HERE.glob("*.py")) + ([Path(numba.origin)] if numba and numba.origin else [])
        state = [sys.version, *((str(source), source.stat().st_mtime) for source in sources)]
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
