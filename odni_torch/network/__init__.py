"""ODNI itself: encoding, fitting, testing links, and the labelled result."""

import lazy_loader

# Lazy, so that tensor-only work, such as a Monte Carlo worker's, never loads pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
