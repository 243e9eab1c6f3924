"""The methods that ODNI is compared with, behind one interface: returns in, pair scores out."""

from odni_torch.baselines.batches import Method
from odni_torch.baselines.labelled import baseline
from odni_torch.baselines.methods import METHODS

__all__ = ["METHODS", "Method", "baseline"]
