"""The limits that Linux sets on this process, by control groups or `ulimit`. None means no limit."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_ROOT = Path("/")


@cache
def cores() -> int | None:
    quotas = [*_settings("", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((math.ceil(time / period) for time, period in quotas), default=None)


@cache
def memory_bytes() -> int | None:
    limits = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    return min((size for (size,) in limits), default=None)


@cache
def address_bytes() -> int | None:
    """``ulimit -v`` or ``-d``, which count memory that is reserved and never touched."""
    limits = re.findall(r"Max (?:address space|data size) +(\d+)", _text(_ROOT / "proc/self/limits"))
    return min(map(int, limits), default=None)


def _settings(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in some files of this process's group, and each above it. Version 2 has no controller."""
    for line in _text(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):  # A container may see its own group as the top one.
                words = " ".join(
                    _text(_ROOT / "sys/fs/cgroup" / controller / folder / f) for f in files
                ).split()
                if words and all(map(str.isdecimal, words)):  # No limit is "max" or -1.
                    yield [int(word) for word in words]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
