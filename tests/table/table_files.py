"""Making and reading small tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl

from discrimen.table.files import open_table
from discrimen.table.read_options import ReadOptions


class Read(NamedTuple):
    numbers: list
    categories: list
    labels: list
    places: list


def decoded(column):
    return [str(column.levels[code]) if code >= 0 else None for code in column.codes]


def read(paths, numeric=("x", "y"), categories=(), labels=("class",), rows=None, **options):
    """Every row as plain values, with None for gaps and the text columns one after another per batch."""
    result = Read([], [], [], [])
    with open_table(paths, ReadOptions(**options)) as table:
        for batch in table.batches(numeric, categories, labels, rows=rows):
            result.numbers.extend(np.where(np.isnan(batch.numbers), None, batch.numbers).tolist())
            result.categories.extend(level for column in batch.categories for level in decoded(column))
            result.labels.extend(label for column in batch.labels for label in decoded(column))
            result.places.extend(batch.place(row) for row in range(len(batch)))
    return result


def save(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def save_workbook(sheets, name="t.xlsx"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name
