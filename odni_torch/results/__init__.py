"""What every labelled result is, and how it is stored. Nothing here loads torch."""

from odni_torch.results.columns import Column
from odni_torch.results.loading import load
from odni_torch.results.provenance import Provenance
from odni_torch.results.result import Result

__all__ = ["Column", "Provenance", "Result", "load"]
