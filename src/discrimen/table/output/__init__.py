"""Writing a table in batches, as CSV, TSV, Parquet or xlsx. Start at `choosing_writer`."""
