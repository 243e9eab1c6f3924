"""Who would lose most or lack capital in a crash, and who crashes together."""

from odni_torch.analyses.systemic.analysis import systemic
from odni_torch.analyses.systemic.result import Systemic

__all__ = ["Systemic", "systemic"]
