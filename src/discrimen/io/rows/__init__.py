"""From a table's batches to a model's input. Start at `training` or `new_rows`."""
