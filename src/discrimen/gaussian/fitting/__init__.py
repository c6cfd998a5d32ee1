"""Estimating LDA and QDA, and judging their rank. Start at `gaussian_fit`."""
