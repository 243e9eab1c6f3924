"""Outlier-Driven Network Inference: whose extreme moves trigger whose."""

import os

import lazy_loader

__version__ = "0.2.0"

# By default torch's idle threads spin for so long that one other busy program slows a fit tenfold.
# This takes effect only if torch has not loaded yet.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

# The names are listed in __init__.pyi and load on first use, so importing costs neither torch nor pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
