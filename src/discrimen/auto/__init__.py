"""The search that chooses the automatic model's parts. Start at `automatic_fit`."""
