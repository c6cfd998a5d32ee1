"""The flags that commands share, and what they stand for. Start at `grouping`."""
