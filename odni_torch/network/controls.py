"""A user's control series, such as a market index or the VIX, as covariates of the link test."""

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.covariates import Units, tamed
from odni_torch.core.tails import tail_events
from odni_torch.data.frames import looks_like_levels
from odni_torch.options.infer import InferOptions


def moves_and_levels(controls: pd.DataFrame, known: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each control's moves, and the logarithm of those that are levels, whose moves are their log changes."""
    levels = controls.loc[:, looks_like_levels(controls[:known])]
    levels = np.log(levels.where(levels > 0))
    moves = controls.copy()
    moves[levels.columns] = levels.ffill().diff().where(levels.notna())
    return moves, levels


def control_features(
    controls: pd.DataFrame, options: InferOptions, device: torch.device, known: int | None
) -> Float[Tensor, "feature time"]:
    """Each control's move, its size and its two tail events, as a target's own past enters its null model.

    A level, such as the VIX, enters by its log changes and also by its log level. A gap adds nothing.
    """
    moves, levels = (
        torch.tensor(part.to_numpy(float), device=device)[None] for part in moves_and_levels(controls, known)
    )
    up, down = tail_events(moves, *options.fit_sides, known)[0].T.chunk(2)
    moves, levels = (
        Units.of(part[0, :known].T).standardise(part[0].T).nan_to_num(0) for part in (moves, levels)
    )
    return torch.cat([*tamed(moves), up, down, levels]).float()
