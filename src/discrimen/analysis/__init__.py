"""Private. Evaluation, significance tests, plots and the report."""
