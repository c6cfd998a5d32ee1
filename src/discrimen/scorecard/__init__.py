"""Fitting a scorecard, and reading one. Start at `fit`."""
