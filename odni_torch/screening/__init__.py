"""Who crashes together, who is systemic and who is exposed."""

from odni_torch.screening.analysis import systemic
from odni_torch.screening.result import Systemic

__all__ = ["Systemic", "systemic"]
