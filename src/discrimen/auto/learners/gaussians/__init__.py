"""Regularised discriminant analysis, averaged over the shapes that predict best. Start at `search`."""
