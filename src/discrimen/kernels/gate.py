"""When a job leaves NumPy for a kernel.

A kernel costs seconds to compile, once, and half a second to load in each process. A cost is paid at once by
a job that would save as much. Otherwise it waits until the savings forgone are twice the cost, so that the
work up to any point takes at most half as long again as NumPy alone would have.

All times are estimates for one reference machine. Only their ratios matter, and those vary little.
"""

import os
from typing import Literal, TypeAlias

from discrimen.kernels.ledger import Ledger

Kernel: TypeAlias = Literal[
    "moments", "whitener", "linear", "shared", "triangular", "diagonal", "softmax", "landmarks", "trees"
]

COMPILE_SECONDS: dict[Kernel, float] = {
    "moments": 5.0,
    "whitener": 2.5,
    "linear": 2.5,
    "shared": 3.0,
    "triangular": 3.5,
    "diagonal": 2.5,
    "softmax": 2.0,
    "landmarks": 3.0,
    "trees": 1.5,
}
_FIRST_LOAD_SECONDS = 0.5  # mostly Numba's own start
_LATER_LOAD_SECONDS = 0.03
_PATIENCE = 2
# A job that would save less always stays in NumPy, so its result never depends on what ran before.
_USUALLY_SMALL = 0.01
# These kernels do most of the automatic model's scoring, whose jobs are often small and repeated.
_SMALL_SECONDS: dict[Kernel, float] = dict.fromkeys(("landmarks", "trees", "shared", "triangular"), 0.0002)


class Gate:
    """What one process knows: the kernels that it uses, and the savings that it has forgone."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self._in_use: set[Kernel] = set()
        self._forgone = 0.0

    def admits(self, kernel: Kernel, saving: float, share: float) -> bool:
        if saving < _SMALL_SECONDS.get(kernel, _USUALLY_SMALL):
            return False
        if kernel in self._in_use:
            return True
        loading = _LATER_LOAD_SECONDS if self._in_use else _FIRST_LOAD_SECONDS
        if self._ledger.balance(kernel) >= _PATIENCE * COMPILE_SECONDS[kernel]:
            repaid = saving >= loading or self._forgone >= _PATIENCE * loading
        else:
            repaid = saving >= loading + COMPILE_SECONDS[kernel]
        if repaid:
            self.open(kernel)
        else:
            self._forgone += saving * share
            self._ledger.add(kernel, min(saving * share, self._unpaid(kernel)))
        return repaid

    def open(self, kernel: Kernel) -> None:
        """Use a kernel from now on, and let later processes know that it is compiled."""
        self._in_use.add(kernel)
        self._ledger.add(kernel, self._unpaid(kernel))

    def _unpaid(self, kernel: Kernel) -> float:
        return max(0.0, _PATIENCE * COMPILE_SECONDS[kernel] - self._ledger.balance(kernel))


GATE = Gate()


def worth_compiling(kernel: Kernel, saving: float, share: float = 1.0) -> bool:
    """Whether a job goes to a kernel. ``DISCRIMEN_BACKEND`` overrides the choice.

    Parameters
    ----------
    kernel : str
    saving : float
        About how many seconds less than NumPy the kernel would take over the whole job.
    share : float
        The part of the job that the caller is about to do, if it asks again for each block.
    """
    if is_compiler_off():
        return False
    backend = os.environ.get("DISCRIMEN_BACKEND")
    return backend == "compiled" if backend else GATE.admits(kernel, saving, share)


def is_compiler_off() -> bool:
    """Strips exist only in compiled code, so Numba's switch rules the kernels out."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
