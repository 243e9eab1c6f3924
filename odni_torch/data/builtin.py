"""The real panels that ship with the package."""

from pathlib import Path

import pandas as pd

from odni_torch.data.labels import Label, labelled

FX_FILE = Path(__file__).with_name("ecb_fx_per_usd.csv.xz")
FX_CREDIT = (
    "Source: European Central Bank, euro foreign exchange reference rates. "
    "The rates per US dollar are derived from them, and are not figures that the ECB publishes."
)
INDICES_FILE = Path(__file__).with_name("index_returns.csv")
INDICES_CREDIT = (
    "Source: Akbilgic, O. (2013), Istanbul Stock Exchange, UCI Machine Learning Repository, "
    "doi:10.24432/C54P4J, under CC BY 4.0 (creativecommons.org/licenses/by/4.0). Changes: six of its nine series "
    "are kept and named after their exchanges' cities, and the zeros on holidays are marked as missing."
)


def load_indices() -> pd.DataFrame:
    """Daily log returns of six stock indices, on Istanbul's 536 trading days from January 2009 to February 2011.

    The columns are New York (S&P 500), Sao Paulo (Bovespa), London (FTSE 100), Frankfurt (DAX), Istanbul
    (ISE 100) and Tokyo (Nikkei 225), each in its own currency. A market's holidays are missing.

    The source is Akbilgic, O. (2013), Istanbul Stock Exchange, UCI Machine Learning Repository,
    doi:10.24432/C54P4J, under CC BY 4.0. Its Istanbul index in dollars and its two regional aggregates overlap
    the other series, and are left out.

    Returns
    -------
    DataFrame
        A row per date and a column per market, ready for any analysis.

    Examples
    --------
    >>> network = odni.infer(odni.load_indices())
    """
    return labelled(_read(INDICES_FILE), Label("log_returns"))


def load_fx() -> pd.DataFrame:
    """Daily rates of the paper's 12 currencies, in units per US dollar, from 1999 (CNY 2005, MXN 2008).

    The source is the European Central Bank's euro reference rates, free of charge at ecb.europa.eu. Each rate
    per euro is divided by that day's dollars per euro and rounded to seven significant digits; EUR is the
    reciprocal of dollars per euro. A rise is a fall of the currency against the dollar.

    Returns
    -------
    DataFrame
        Prices, with a row per date and a column per currency.

    Examples
    --------
    >>> returns = odni.to_returns(odni.load_fx())
    """
    return _read(FX_FILE)


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, comment="#", index_col="date", parse_dates=True)
