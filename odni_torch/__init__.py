"""Outlier-Driven Network Inference: whose extreme moves trigger whose."""

import lazy_loader

from odni_torch.execution.startup import brief_spinning

__version__ = "0.3.0"

# The names are listed in __init__.pyi and load on first use, so importing costs neither torch nor pandas.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = brief_spinning()(_load)
