"""Scores to posteriors to decisions, for any classifier. Start at `posterior`, then `decision`."""
