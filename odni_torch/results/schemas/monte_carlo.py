"""What a `MonteCarlo` stores."""

import pandas as pd

from odni_torch.results.schemas import RESULT

SCHEMA = {
    **RESULT,
    "runs": pd.DataFrame,
    "example": pd.DataFrame,
    "example_assets": int,
}
