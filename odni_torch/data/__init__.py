"""Tables of returns in memory: their checks, calendars and health. Nothing here loads torch."""

from odni_torch.data.builtin import FX_CREDIT, FX_FILE, INDICES_CREDIT, INDICES_FILE, load_fx, load_indices
from odni_torch.data.calendars import row_unit, session_starts, usual_step
from odni_torch.data.dataset import Dataset, as_dataset
from odni_torch.data.returns import to_returns

__all__ = [
    "FX_CREDIT",
    "FX_FILE",
    "INDICES_CREDIT",
    "INDICES_FILE",
    "Dataset",
    "as_dataset",
    "load_fx",
    "load_indices",
    "row_unit",
    "session_starts",
    "to_returns",
    "usual_step",
]
