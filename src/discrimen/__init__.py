"""Gaussian discriminant analysis: from a labelled table to probabilities and least-cost decisions.

The names in ``__init__.pyi`` and in `discrimen.distributed` are public. Everything else is private.
"""

import lazy_loader as _lazy_loader

__version__ = "0.4.0"

# Names resolve at first use, so that a job which needs no scikit-learn never pays for importing it.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
