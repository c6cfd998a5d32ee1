"""The training rows that cannot be used, and the classes that go with them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from discrimen.data.arrays import Indices
from discrimen.errors import AUTOMATIC, Option, counted, listing
from discrimen.results.display import by_class


@dataclass(frozen=True)
class LeftOut:
    columns: Sequence[str]
    kept_classes: frozenset[str]
    unlabelled: int
    incomplete: Counter[str] = field(default_factory=Counter)  # by class
    missing: Mapping[str, Indices] = field(default_factory=dict)  # by class, the number in each column

    def merge(self, other: "LeftOut") -> "LeftOut":
        both = {
            label: self.missing[label] + other.missing[label]
            for label in self.missing.keys() & other.missing.keys()
        }
        return LeftOut(
            self.columns,
            self.kept_classes | other.kept_classes,
            self.unlabelled + other.unlabelled,
            self.incomplete + other.incomplete,
            {**self.missing, **other.missing, **both},
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"Left out {counted(self.unlabelled, 'row')} with no label."] if self.unlabelled else []
        if self.incomplete:
            columns = sorted(compress(self.columns, np.any(list(self.missing.values()), axis=0)))
            notes.append(
                f"Left out {counted(self.incomplete.total(), 'row')} with missing values in "
                f"{listing(columns)}. " + by_class(self.incomplete)
            )
        return tuple(notes)

    @property
    def lost_classes(self) -> tuple[str | Option, ...]:
        """A message on the classes that have no complete row, and the columns most to blame; or nothing."""
        if not (lost := sorted(self.missing.keys() - self.kept_classes)):
            return ()
        is_worst = np.any([self.missing[label] == self.missing[label].max() for label in lost], axis=0)
        columns = list(compress(self.columns, is_worst))
        return (
            f"Every row of {listing(lost)} has a missing value, most often in {listing(columns)}, and LDA "
            "and QDA leave such rows out. To keep them, pass ",
            Option("ignore", ",".join(columns[:12]), python="X without those columns"),
            " or use ",
            AUTOMATIC,
            ".",
        )
