"""From rows to a factored covariance. Start at `moments`, then `rule` and `factors`."""
