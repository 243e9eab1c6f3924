"""Putting a network to the test: hold-out lifts, null markets, bootstrap stability and walk-forward scores."""

from odni_torch.validation.study import Validation, validate
from odni_torch.validation.walk_forward import WalkForward, walk_forward

__all__ = ["Validation", "WalkForward", "validate", "walk_forward"]
