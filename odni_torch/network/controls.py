"""A user's control series, such as a market index or the VIX, as covariates of the link test."""

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.covariates import Units
from odni_torch.core.null_model import footprint
from odni_torch.core.tails import tail_events
from odni_torch.data.frames import looks_like_levels
from odni_torch.errors import require
from odni_torch.options.infer import InferOptions

MAX_CONTROLS = 30


def aligned(controls: pd.DataFrame, days: pd.Index) -> pd.DataFrame:
    """The controls on the returns' rows."""
    require(0 < controls.shape[1] <= MAX_CONTROLS, f"give from 1 to {MAX_CONTROLS} controls.")
    if isinstance(controls.index, pd.RangeIndex) or controls.index.equals(days):
        require(len(controls) == len(days), f"undated controls need {len(days)} rows, as the returns have.")
        controls = controls.set_axis(days)
    else:
        require(controls.index.is_unique, "controls have repeated row labels. Keep one row per date.")
        controls = controls.reindex(days)
    for name, series in controls.items():
        require(
            2 * series.count() >= len(days) and series.nunique() > 1,
            f"control {name} is constant, or missing on most dates of the returns. "
            "Check its dates, or shorten the returns to match.",
        )
    return controls


def control_features(
    controls: pd.DataFrame, options: InferOptions, device: torch.device, known: int | None
) -> Float[Tensor, "feature time"]:
    """Each control's footprint; a level enters by its log changes and its log level. A gap adds nothing."""
    levels = controls.loc[:, looks_like_levels(controls[:known])]
    levels = np.log(levels.where(levels > 0))
    moves = controls.copy()
    moves[levels.columns] = levels.ffill().diff().where(levels.notna())

    moves, levels = (torch.tensor(part.to_numpy(float), device=device)[None] for part in (moves, levels))
    up, down = tail_events(moves, *options.fit_sides, known)[0].T.chunk(2)
    moves, levels = (
        Units.of(part[0, :known].T).standardise(part[0].T).nan_to_num(0) for part in (moves, levels)
    )
    return torch.cat([*footprint(moves, up, down), levels]).float()
