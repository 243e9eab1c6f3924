"""What a `Stress` stores."""

from collections.abc import Hashable

import pandas as pd

from odni_torch.results.schemas import MEANING, RESULT, STEP
from odni_torch.results.schemas.book import BOOK

SCHEMA = {
    **RESULT,
    "date": Hashable,
    "book": BOOK,
    "meaning": MEANING,
    "step": STEP,
    "scenarios": pd.DataFrame,
    "holdings": pd.DataFrame,
    "moves": pd.DataFrame,
    "paths": pd.DataFrame,
    "precedents": pd.DataFrame,
    "next_day": pd.DataFrame,
    "var": float,
    "surge_rate": float,
    "crash_rate": float,
}
