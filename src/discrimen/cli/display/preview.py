"""The first rows of a result, rounded, for a terminal."""

from collections.abc import Sequence

import numpy as np

from discrimen.cli.display.messages import say
from discrimen.cli.display.terminal import Screen, number_column, text_column
from discrimen.rows.coded import Coded
from discrimen.table.arrow_columns import cell_texts
from discrimen.table.levels import cell_text
from discrimen.table.output.table_writer import Column

_MOST_ROWS = 40


class Preview:
    """A `TableWriter` that keeps only what it will show. `probabilities` locates those columns."""

    def __init__(self, names: Sequence[str], probabilities: slice) -> None:
        self._probabilities = probabilities
        self._columns = [text_column(name) for name in names]
        self._names = names
        self._rows: list[list[str]] = []
        self._n_rows = 0

    def write(self, columns: Sequence[Column]) -> None:
        shown = slice(_MOST_ROWS - len(self._rows))
        texts = []
        for at, (name, column) in enumerate(zip(self._names, columns, strict=True)):
            if isinstance(column, np.ndarray) and column.dtype == object:
                texts.append(column[shown].tolist())
            elif isinstance(column, np.ndarray):
                self._columns[at] = number_column(name)
                texts.append([f"{value:,.4f}" for value in column[shown]])
            elif isinstance(column, Coded):
                texts.append([cell_text(label) for label in column.levels[column.codes[shown]].tolist()])
            else:
                texts.append(cell_texts(column[shown]))
        self._rows += map(list, zip(*texts, strict=True))
        self._n_rows += len(columns[self._probabilities.start])

    def show(self) -> None:
        screen = Screen()
        omitted = []
        if not screen.fits(self._columns, self._rows):
            omitted.append("the predicted class's probability alone")
            self._columns[self._probabilities] = [number_column("probability")]
            for row in self._rows:
                row[self._probabilities] = [max(row[self._probabilities], key=float)]
        if self._n_rows > len(self._rows):
            omitted.append(f"the first {len(self._rows)} of {self._n_rows:,} rows")
        screen.table(self._columns, self._rows)
        if omitted:
            say(f"Showing {', and '.join(omitted)}. Pass -o FILE for everything.")
