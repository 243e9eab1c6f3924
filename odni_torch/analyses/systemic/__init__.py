"""Who crashes together, who is systemic and who is exposed."""

from odni_torch.analyses.systemic.analysis import systemic
from odni_torch.analyses.systemic.result import Systemic

__all__ = ["Systemic", "systemic"]
