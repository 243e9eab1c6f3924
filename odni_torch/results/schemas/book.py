"""What a result keeps of its portfolio."""

import pandas as pd

BOOK = {"holdings": pd.DataFrame, "is_money": bool, "currency": str, "column": str | None, "remarks": tuple}
