"""Files to a `Dataset`. All guessing of layouts lives here, and a call on tables in memory never loads it."""

from odni_torch.reading.asset_tables import read_asset_table
from odni_torch.reading.readers import read_panel, read_prices, read_returns
from odni_torch.reading.side_files import read_side_file

__all__ = ["read_asset_table", "read_panel", "read_prices", "read_returns", "read_side_file"]
