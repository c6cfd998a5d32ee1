"""Long fits side by side: counted on a terminal, and all stopped by an error or Ctrl-C."""

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from discrimen.kernels.threads import thread_count

S = TypeVar("S")
T = TypeVar("T")

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1


class Progress:
    def __init__(self) -> None:
        self._n_trees, self._shown, self._is_over = 0, "", False
        self._due = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            print(" " * len(self._shown), end="\r", file=sys.stderr, flush=True)

    def advance(self, n_trees: int) -> bool:
        """Whether to give up."""
        self._n_trees += n_trees
        if time.monotonic() > self._due and sys.stderr and sys.stderr.isatty():
            self._due, self._shown = time.monotonic() + _REFRESH_SECONDS, f"Growing trees: {self._n_trees:,}"
            print(self._shown, end="\r", file=sys.stderr, flush=True)
        return self._is_over

    def map(self, fit: Callable[[S], T], tasks: Sequence[S]) -> list[T]:
        with ThreadPoolExecutor(thread_count()) as pool:
            try:
                return list(pool.map(fit, tasks))
            except BaseException:
                self._is_over = True
                raise
