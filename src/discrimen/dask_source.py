"""Partitions on Dask as a `Source`. Each is summarised where it lives, and the summaries merge in a tree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from discrimen.errors import InputError, require_extra, rows_from, warn
from discrimen.rows.rows import Rows, Source, Summary, merge_all

require_extra("dask", "dask", "distributed")

import dask  # noqa: E402

Partition = Callable[[], Iterable[Rows]]

_FAN_IN = 4
# Sampling needs a distinct position for each row, and this gives one without counting rows first.
_MOST_PARTITION_ROWS = 1 << 40
_CONNECT_SECONDS = 5


@contextmanager
def cluster_source(address: str, parts: Sequence[Partition]) -> Iterator[Source]:
    """The source whose `parts` are each read by a worker of the scheduler at `address`."""
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot connect to a Dask scheduler at {address!r} ({error}). "
            "Check that it is running, and give its address as tcp://HOST:PORT."
        ) from None
    with client:
        if not client.nthreads():
            warn(f"The scheduler at {address} has no workers yet. Waiting for one to join.")
        yield Partitions([dask.delayed(part, traverse=False) for part in parts], client)


@dataclass(frozen=True)
class Partitions:
    """A source of delayed parts. The tree is fixed, so the result does not depend on who computes what."""

    parts: Sequence[Any]
    scheduler: Any = None

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        shared = dask.delayed(summary_of, traverse=False)
        level = [
            dask.delayed(_summarise_partition)(shared, part, index) for index, part in enumerate(self.parts)
        ]
        while len(level) > 1:
            level = [dask.delayed(_merge)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        summary = level[0].compute(scheduler=self.scheduler) if level else None
        if summary is None:
            raise InputError("There are no rows in any partition. Give rows of two or more classes.")
        return cast(Summary, summary)


def _summarise_partition(
    summary_of: Callable[[Rows], Summary], part: Partition, index: int
) -> Summary | None:
    """The summary of one partition's chunks, or None if it has no rows."""
    summary: Summary | None = None
    n_read = 0
    with naming_partition(index):
        for rows in filter(len, part()):
            with rows_from(n_read):
                latest = summary_of(replace(rows, start=index * _MOST_PARTITION_ROWS + n_read))
            summary = _merge(summary, latest)
            n_read += len(rows)
    return summary


def _merge(*summaries: Summary | None) -> Summary | None:
    present = [summary for summary in summaries if summary is not None]
    return merge_all(present) if present else None


@contextmanager
def naming_partition(index: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Partition {index}: ", *error.args) from None
