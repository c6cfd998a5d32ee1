"""How many of a column's cells take each form, which is all that its kind depends on."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.data.columns.forms import form_of
from discrimen.data.columns.levels import cell_text, level_of

HEAD_ROWS = 1000  # These decide a column's kind, unless they leave a doubt.
FEW_VALUES = 25
FEW_WORDS = 5

_BEFORE_THREE_DIGITS = re.compile(r"\d([.,])\d{3}(?!\d)")


@dataclass
class ColumnTally:
    is_declared: bool = False  # whether the user or the source has said that the column is categorical
    rows: Counter[str] = field(default_factory=Counter)  # by form
    spellings: Counter[str] = field(default_factory=Counter)  # by form, counted anew in each part
    # By form, the first few spellings and where they are.
    examples: dict[str, dict[str, str]] = field(default_factory=dict)
    levels: set[str] = field(default_factory=set)  # were it a category, until they are more than few
    separators: set[str] = field(default_factory=set)  # the points and commas that may group thousands

    def add(
        self, texts: Sequence[str], counts: Iterable[int], place: Callable[[int], str], missing: Sequence[str]
    ) -> None:
        """Different texts, each with its number of rows. `place` says where the one at a position is."""
        declared = {text.strip().lower() for text in missing}
        for at, (text, count) in enumerate(zip(texts, counts, strict=True)):
            if not count:
                continue
            cell = text.strip().lower()
            form = "missing" if cell in declared else form_of(cell)
            self.rows[form] += count
            self.spellings[form] += 1
            if len(examples := self.examples.setdefault(form, {})) <= FEW_WORDS:
                examples.setdefault(text.strip(), "" if examples else place(at))
            if len(self.levels) <= FEW_VALUES and cell not in declared and (level := level_of(text).lower()):
                self.levels.add(level)
            self.separators.update(_BEFORE_THREE_DIGITS.findall(cell))

    def add_typed(self, values: NDArray[Any]) -> None:
        """NumPy's numbers, dates or durations."""
        present = values[values == values]
        self.rows[{"M": "date", "m": "duration"}.get(values.dtype.kind, "number")] += len(present)
        self.rows["missing"] += len(values) - len(present)
        if len(self.levels) <= FEW_VALUES:
            self.levels.update(map(cell_text, islice(set(present.tolist()), FEW_VALUES + 1)))

    def merge(self, other: "ColumnTally") -> "ColumnTally":
        return ColumnTally(
            all(tally.is_declared for tally in (self, other) if tally.forms)
            and (self.is_declared or other.is_declared),
            self.rows + other.rows,
            self.spellings + other.spellings,
            other.examples | self.examples,
            self.levels | other.levels,
            self.separators | other.separators,
        )

    def count(self, *forms: str) -> int:
        return sum(self.rows[form] for form in forms)

    @property
    def forms(self) -> list[str]:
        """Those of the cells that are not missing."""
        return [form for form, count in self.rows.items() if count and form != "missing"]

    @property
    def has_few_values(self) -> bool:
        """Few, and each in two rows or more on average, as measurements are not."""
        return len(self.levels) <= min(FEW_VALUES, self.count(*self.forms) / 2)

    @property
    def has_one_mark(self) -> bool:
        """Whether it is a tick box: one mark, or else a blank."""
        return len(self.levels) == 1 and bool(self.rows["missing"] and self.forms)


def occurrences(indices: NDArray[np.intp], n_texts: int) -> list[int]:
    """The rows of each text, and last those with none."""
    return np.roll(np.bincount(indices + 1, minlength=n_texts + 1), -1).tolist()
