"""Probabilities and decisions for the rows of a file, a batch at a time. Start at `batch_scoring`."""
