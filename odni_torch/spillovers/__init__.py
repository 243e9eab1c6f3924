"""Diebold and Yilmaz's connectedness."""

from odni_torch.spillovers.analysis import connectedness
from odni_torch.spillovers.result import Connectedness

__all__ = ["Connectedness", "connectedness"]
