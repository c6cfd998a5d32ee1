"""The seconds that each kernel would have saved so far, summed over processes.

A balance is the length of a small file beside Numba's cache. Processes only append, so they need no lock,
and no content can be damaged. Where nothing can be written, a balance lasts as long as the process.
"""

import contextlib
import hashlib
import importlib.util
import os
import sys
import tempfile
from functools import cached_property
from pathlib import Path

_BYTES_PER_SECOND = 64
_HERE = Path(__file__).parent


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
        """The first writable place in Numba's own order, so that clearing its cache clears the balances."""
        users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path's raises
        for place in filter(
            None, [os.environ.get("NUMBA_CACHE_DIR"), _HERE / "__pycache__", Path(users, "numba")]
        ):
            with contextlib.suppress(OSError):
                Path(place).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=place).close()
                return Path(place)
        return None

    def _file_name(self, kernel: str) -> str:
        return f"discrimen-{self._stamp}-{kernel}.work"

    @cached_property
    def _stamp(self) -> str:
        """It changes with any upgrade that makes Numba compile again."""
        numba = importlib.util.find_spec("numba")
        sources = sorted(_HERE.glob("*.py")) + ([Path(numba.origin)] if numba and numba.origin else [])
        state = [sys.version, *((str(source), source.stat().st_mtime) for source in sources)]
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
