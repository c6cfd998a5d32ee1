"""From rows to a factored covariance. Start at `moments`, then `options` and `factors`."""
