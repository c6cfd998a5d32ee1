"""Evaluation, validation, significance tests, plots and the report. Start at `evaluate` or `statistics`."""
