"""Training rows, and sources that deliver them a chunk at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from discrimen.errors import InputError
from discrimen.rows.arrays import Floats, as_floats
from discrimen.rows.coded import Coded, concatenate
from discrimen.rows.labels import read_labels


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


class Source(Protocol):
    """Rows in memory, in files or on a cluster. Each call is one pass over all of them."""

    def summarise(self, summary_of: Callable[["Rows"], Summary]) -> Summary: ...


@dataclass(frozen=True)
class Rows:
    """A chunk of labelled rows; also the source that has just this chunk."""

    numbers: Floats
    labels: Coded
    weights: Floats | None = None
    categories: tuple[Coded, ...] = ()
    # Row i is row `start + i` of the source. Only the sampling of rows uses it.
    start: int = 0
    groups: Coded | None = None  # rows of one person or batch, which are held out together
    time: Floats | None = None  # when each row arose; it is then judged only by models of earlier rows

    def __post_init__(self) -> None:
        if len(self.numbers) != len(self.labels.codes):
            raise InputError(
                f"Found inconsistent numbers of samples: {len(self.numbers):,} rows and "
                f"{len(self.labels.codes):,} labels. Give one label per row."
            )

    @classmethod
    def unlabelled(cls, numbers: Floats, categories: tuple[Coded, ...] = ()) -> "Rows":
        """As rows of one class, which can be sampled."""
        return cls(numbers, Coded(np.zeros(1), np.zeros(len(numbers), np.intp)), None, categories)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def frequencies(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Any) -> "Rows":
        return Rows(
            self.numbers[rows],
            self.labels.take(rows),
            None if self.weights is None else self.weights[rows],
            tuple(column.take(rows) for column in self.categories),
            self.start,
            self.groups and self.groups.take(rows),
            None if self.time is None else self.time[rows],
        )

    def complete(self) -> "Rows":
        """Those that lack no number."""
        incomplete = np.isnan(self.numbers).any(axis=1)
        return self.take(~incomplete) if incomplete.any() else self

    def compact(self) -> "Rows":
        """The same rows, with no trace of the classes and levels that none of them holds."""
        return replace(
            self,
            labels=self.labels.compact(),
            categories=tuple(c.compact() for c in self.categories),
            groups=self.groups and self.groups.compact(),
        )

    def followed_by(self, other: "Rows") -> "Rows":
        unweighted = self.weights is None and other.weights is None
        return Rows(
            np.concatenate([self.numbers, other.numbers]),
            concatenate(self.labels, other.labels),
            None if unweighted else np.concatenate([self.frequencies, other.frequencies]),
            tuple(map(concatenate, self.categories, other.categories)),
            groups=self.groups and other.groups and concatenate(self.groups, other.groups),
            time=None if self.time is None or other.time is None else np.append(self.time, other.time),
        )

    def summarise(self, summary_of: Callable[["Rows"], Summary]) -> Summary:
        return summary_of(self)


@dataclass(frozen=True)
class Changed:
    """A source whose chunks are changed before they are summarised."""

    source: Source
    change: Callable[[Rows], Rows]

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        return self.source.summarise(lambda rows: summary_of(self.change(rows)))


class Summaries(tuple[Any, ...]):
    """Several summaries of the same rows, so that one pass can make them all."""

    def merge(self, other: "Summaries") -> "Summaries":
        return Summaries(mine.merge(theirs) for mine, theirs in zip(self, other, strict=True))


def merge_all(summaries: Iterable[Summary]) -> Summary:
    return reduce(lambda merged, summary: merged.merge(summary), summaries)


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {n_rows} rows."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("A sample_weight is negative, NaN or infinite. Give frequencies of zero or more.")
    return weights if weights.ndim else np.full(n_rows, weights)


def read_groups(groups: ArrayLike | None, n_rows: int) -> Coded | None:
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise InputError(f"groups has shape {np.shape(groups)}. Give the group of each of {n_rows:,} rows.")
    try:
        return read_labels(groups)
    except InputError:
        raise InputError(
            "groups has missing values, fractions or mixed types. Give every row a whole number or a name."
        ) from None
