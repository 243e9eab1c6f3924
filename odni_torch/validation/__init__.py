"""Putting a network to the test: hold-out lifts, null markets and bootstrap stability."""

from odni_torch.validation.study import Validation, validate

__all__ = ["Validation", "validate"]
