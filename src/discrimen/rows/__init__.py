"""Rows in memory, and how they are sampled and held out. Start at `rows` and `cells`, then `splits`."""
