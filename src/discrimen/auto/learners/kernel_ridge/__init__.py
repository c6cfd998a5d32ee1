"""Kernel ridge regression with Nyström landmarks. Start at `search`."""
