"""Evaluation, validation, significance tests, plots and the report. Start at `evaluation` or `classical`."""
