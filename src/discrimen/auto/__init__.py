"""Private. Choosing and averaging models; gaps and categories in training data."""
