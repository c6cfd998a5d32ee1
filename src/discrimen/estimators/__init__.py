"""Thin scikit-learn classes over the core. Start at `base`."""
