"""Diebold and Yilmaz's connectedness."""

from odni_torch.analyses.connectedness.analysis import connectedness
from odni_torch.analyses.connectedness.result import Connectedness

__all__ = ["Connectedness", "connectedness"]
