"""Gaussian discriminant analysis: from a labelled table to probabilities and decisions."""
