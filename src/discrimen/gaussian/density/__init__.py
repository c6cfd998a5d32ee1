"""Scoring rows under class densities. Start at `linear` and `quadratic`."""
