"""Rebuild the built-in index panel: `python scripts/build_indices_panel.py istanbul_uci.csv`.

The argument is the UCI repository's Istanbul Stock Exchange workbook as CSV, with `date` first.
"""

import sys

import pandas as pd

from odni_torch.data import INDICES_CREDIT, INDICES_FILE

CITIES = {
    "SP": "New York",
    "BOVESPA": "Sao Paulo",
    "FTSE": "London",
    "DAX": "Frankfurt",
    "ISE_TL": "Istanbul",
    "NIKKEI": "Tokyo",
}


def main(source):
    returns = pd.read_csv(source, index_col="date")[list(CITIES)].rename(columns=CITIES)
    table = returns.where(returns != 0).to_csv(lineterminator="\n")
    INDICES_FILE.write_text(f"# {INDICES_CREDIT}\n{table}", newline="\n")
    print(f"{INDICES_FILE}: {len(returns):,} dates to {returns.index[-1]}")


if __name__ == "__main__":
    main(sys.argv[1])
