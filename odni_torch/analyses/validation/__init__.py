"""Putting a network to the test: hold-out lifts, null markets and bootstrap stability."""

from odni_torch.analyses.validation.checks import validate
from odni_torch.analyses.validation.result import Validation

__all__ = ["Validation", "validate"]
