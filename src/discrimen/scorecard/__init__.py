"""Fitting a scorecard, and reading one. Start at `scorecard_fit`."""
