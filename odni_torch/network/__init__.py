"""ODNI itself: encoding, fitting, testing links, and the labelled result."""

from odni_torch.network.fitting import Fit, encode, estimate, fit

__all__ = ["Fit", "encode", "estimate", "fit"]
