"""Files to panels of prices and returns. Nothing here loads torch."""

from odni_torch.data.asset_tables import read_asset_table
from odni_torch.data.builtin import FX_CREDIT, FX_FILE, load_fx
from odni_torch.data.calendars import session_starts
from odni_torch.data.panel import Panel, read_panel, read_prices, read_returns
from odni_torch.data.returns import to_returns

__all__ = [
    "FX_CREDIT",
    "FX_FILE",
    "Panel",
    "load_fx",
    "read_asset_table",
    "read_panel",
    "read_prices",
    "read_returns",
    "session_starts",
    "to_returns",
]
