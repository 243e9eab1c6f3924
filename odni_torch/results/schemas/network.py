"""What a `Network` stores."""

import numpy as np
import pandas as pd

from odni_torch.results.schemas import MEANING, RESULT, link_test

SCHEMA = {
    **RESULT,
    "assets": pd.Index,
    "dates": pd.Index,
    "groups": pd.Series | None,
    "meaning": MEANING,
    "set_aside": dict,
    "zero_share": np.ndarray,
    "events": link_test.EVENTS,
    "effects": link_test.EFFECTS,
    "scores": link_test.SCORES,
    "pass_through": {"numbers": np.ndarray, "contrasts": np.ndarray},
    "group_links": pd.DataFrame | None,
}
