"""Judging probabilities against true classes. Start at `evaluating`.

`scored_rows` ─► `sums`, which merge ─► `figures` ─► the public `evaluation`, its `verdicts` and its tables.
"""
