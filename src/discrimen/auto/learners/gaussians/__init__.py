"""Regularised discriminant analysis, tuned by exact leave-one-out. Start at `learn_gaussians.py`."""
