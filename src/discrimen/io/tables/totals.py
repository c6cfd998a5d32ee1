"""Telling a totals row from a case whose class happens to be called "total"."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discrimen.data.columns.arrow import Arrow, is_text, to_mask
from discrimen.io.tables.table_file import UNREAD, Block, Request

_TOTAL = r"(?i)^\W*((grand |sub-?)?total(s|e|es)?|sum|summe|gesamt|totaal|mean|average)\b|\btotal\W*$"
_LAST_ROWS = 3  # A sum may have a mean or a note below it.


def refuse_totals_row(request: Request, last: Block) -> None:
    """Stop at a closing row with a word such as Total that is new to its column, and figures to match."""
    start = max(last.rows - _LAST_ROWS, 0)
    for at in sorted(last.columns.keys() - set(request.numeric)):
        column = last.columns[at]
        if _holds_text(column):
            for row, cell in enumerate(column[start:].to_pylist(), start):
                if cell and re.search(_TOTAL, cell) and _sums_up(request, last, row, at):
                    raise request.file.cell_error(
                        last,
                        row,
                        at,
                        f"{cell!r} marks a totals row, not a case. Remove it, and any subtotals.",
                    )


def _holds_text(column: Arrow) -> bool:
    return is_text(column.type.value_type if pa.types.is_dictionary(column.type) else column.type)


def _sums_up(request: Request, last: Block, row: int, at: int) -> bool:
    """Reads the file once more, which spares every other file the cost of keeping sums."""
    numeric = request.numeric
    word, line = last.columns[at][row].as_py().strip(), last.line_of(row)
    total, count, peak = np.zeros((3, len(numeric)))
    occurrences = 0
    for block in request.blocks(numeric, coded=[at]):
        cells = pc.utf8_trim_whitespace(block.columns[at].cast(pa.string()))
        occurrences += to_mask(pc.match_substring_regex(cells, f"^{re.escape(word)}$")).sum()
        if occurrences > 1:
            return False
        above = row if block.line_of(block.rows - 1) >= line else block.rows
        values = np.reshape(request.numbers(block), (len(numeric), block.rows))[:, :above]
        known = np.where(np.isfinite(values), values, 0)
        total += known.sum(axis=1)
        count += np.isfinite(values).sum(axis=1)
        peak = np.maximum(peak, np.abs(known).max(axis=1, initial=0))

    figures = np.array([column[row] for column in request.numbers(last)])
    is_summary = (
        np.isnan(figures)
        | (np.abs(figures) > 2 * peak)
        | np.isclose(figures, total, rtol=1e-3, atol=1e-9 * peak)
        | np.isclose(figures * count, total, rtol=5e-3, atol=0)
    )
    return bool(count.max(initial=0) >= 2 and is_summary[np.not_equal(numeric, UNREAD)].mean() >= 0.5)
