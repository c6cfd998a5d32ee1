"""Judging probabilities against labels, for any classifier. Start at `evaluate`."""
