"""Tallying the columns of files: by their first rows, and by the others while those leave a doubt."""

from collections.abc import Collection, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa

from discrimen.data.columns.arrow import distinct_texts, from_mask, is_number, to_floats, to_times
from discrimen.data.columns.deciding import Judge
from discrimen.data.columns.tally import FEW_VALUES, HEAD_ROWS, ColumnTally, occurrences
from discrimen.io.tables.table_file import Block, TableFile


def tally_columns(
    files: Sequence[TableFile], names: Sequence[str], judge: Judge, declared: Collection[str], whole: bool
) -> dict[str, ColumnTally]:
    """Of the `declared` categories it matters only whether they are tick boxes. `whole` takes every row."""
    tallies = {name: ColumnTally(name in declared) for name in names}
    pending, n_rows = list(names), 0

    def is_pending(name: str) -> bool:
        is_words = judge.verdict(tallies[name]).kind.is_categorical
        return (whole and not is_words) or judge.leaves_doubt(tallies[name])

    for file in files:
        if not pending:
            break
        positions = dict(zip(pending, file.names.locate(pending), strict=True))
        with closing(file.blocks(list(positions.values()))) as blocks:
            for block in blocks:
                end_of_head = min(max(HEAD_ROWS - n_rows, 0), block.rows)
                for start, stop in ((0, end_of_head), (end_of_head, block.rows)):
                    for name in pending if stop > start else ():
                        _add(tallies[name], file, block, positions[name], start, stop)
                    n_rows += stop - start
                    if n_rows >= HEAD_ROWS and not (pending := list(filter(is_pending, pending))):
                        return tallies
    return tallies


def _add(tally: ColumnTally, file: TableFile, block: Block, at: int, start: int, stop: int) -> None:
    stored = block.columns[at] if tally.is_declared else block.codes.get(at, block.columns[at])
    column = stored[start:stop]
    if pa.types.is_temporal(column.type):
        return tally.add_typed(to_times(column))
    if is_number(column.type):
        return tally.add_typed(file.style.without_codes(to_floats(column)))
    rows = np.arange(start, stop)
    if column.type == pa.string() and len(tally.levels) > FEW_VALUES:  # Only the odd cells still matter.
        is_plain = file.style.are_plain(column)
        tally.rows["number"] += int(is_plain.sum())
        column, rows = column.filter(from_mask(~is_plain)), rows[~is_plain]
    texts, indices = distinct_texts([column])

    def place(index: int) -> str:
        return f" in {file.line_word} {block.line_of(int(rows[(indices == index).argmax()]))}"

    return tally.add([*texts, ""], occurrences(indices, len(texts)), place, file.style.missing)
