"""The real panel that ships with the package."""

from pathlib import Path

import pandas as pd

FX_FILE = Path(__file__).with_name("ecb_fx_per_usd.csv.xz")
FX_CREDIT = (
    "Source: European Central Bank, euro foreign exchange reference rates. "
    "The rates per US dollar are derived from them, and are not figures that the ECB publishes."
)


def load_fx() -> pd.DataFrame:
    """Daily rates of the paper's 12 currencies, in units per US dollar, from 1999 (CNY 2005, MXN 2008).

    The source is the European Central Bank's euro reference rates, free of charge at ecb.europa.eu. Each rate
    per euro is divided by that day's dollars per euro and rounded to seven significant digits; EUR is the
    reciprocal of dollars per euro. A rise is a fall of the currency against the dollar.
    """
    return pd.read_csv(FX_FILE, comment="#", index_col="date", parse_dates=True)
