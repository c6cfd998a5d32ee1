"""Tables in and out: one streaming reader for every format, and one writer. Start at `table`."""

from discrimen.io.tables.batch import Batch
from discrimen.io.tables.losses import read_loss_cells
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.output import Column, TableWriter, open_output
from discrimen.io.tables.table import Table, open_table

__all__ = [
    "Batch",
    "Column",
    "ReadOptions",
    "Table",
    "TableWriter",
    "open_output",
    "open_table",
    "read_loss_cells",
]
