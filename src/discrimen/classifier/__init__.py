"""A fitted model as a tree of small immutable parts. Start at `parts`, then `classifier`."""
