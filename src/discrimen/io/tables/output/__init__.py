"""Writing a table in batches, as CSV, TSV, Parquet or xlsx. Start at `opening`."""

from discrimen.io.tables.output.columns import Column, TableWriter
from discrimen.io.tables.output.opening import open_output

__all__ = ["Column", "TableWriter", "open_output"]
