"""The classical tests and tables: MANOVA and its kin. Start at `statistics`."""
