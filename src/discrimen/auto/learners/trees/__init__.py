"""Gradient-boosted trees. `pilot.py` says whether they could pay, and `search.py` grows them."""
