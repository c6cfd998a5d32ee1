"""Estimating LDA and QDA, and judging their rank. Start at `fit`."""
