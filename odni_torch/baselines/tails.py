"""Baselines built on tail quantiles: CoVaR, its lagged form, and Granger causality in the tail."""

import torch
from torch import Tensor

from odni_torch.baselines.batches import PIECE_BYTES, Returns, Scores, require_lag, without_loops
from odni_torch.core.tails import tail_events
from odni_torch.errors import require


def covar(y: Returns, *, level: float = 0.95) -> Scores:
    """Size of the target's `level` loss quantile on the days when the source is in distress (Eq. 26)."""
    return lagged_covar(y, level=level, lag=0)


def lagged_covar(y: Returns, *, level: float = 0.95, lag: int = 1) -> Scores:
    """CoVaR with the target's loss taken `lag` days after the source's distress."""
    require(0 < level < 1, f"level is {level!r}. Choose a quantile between 0 and 1, such as 0.95.")
    runs, days, assets = y.shape
    require_lag(lag, days, least=0)
    loss = -y.mT.contiguous()
    distress = (loss >= _upper_quantile(loss, level)[..., None])[..., : days - lag]
    # Ties and gaps give sources unequal counts; spare slots point at a day of NaN.
    count = distress.sum(-1)
    width = max(int(count.max()), 1)
    slot = torch.where(distress, distress.cumsum(-1) - 1, width)
    dates = torch.full((runs, assets, width + 1), days, device=y.device)
    dates.scatter_(-1, slot, torch.arange(lag, days, device=y.device).expand_as(slot))
    padded = torch.nn.functional.pad(loss, (0, 1), value=torch.nan)
    tiles = []
    for sources in dates[..., :width].split(max(1, PIECE_BYTES // (32 * assets * width)), dim=1):
        after = padded.gather(-1, sources.flatten(1)[:, None].expand(-1, assets, -1))
        tiles.append(_upper_quantile(after.unflatten(-1, (-1, width)), level))
    return without_loops(torch.cat(tiles, -1).abs())


def tail_granger(y: Returns, *, tail: float = 0.10, lag: int = 1) -> Scores:
    """Granger causality in the tail: days times the squared correlation of tail hits `lag` days apart.

    Each tail holds ``tail / 2`` of an asset's days. The four pairings of upper and lower tails are summed,
    so that the test sees the same events as ODNI.
    """
    require(0 < tail < 1, f"tail is {tail!r}. Choose a probability between 0 and 1, such as 0.10.")
    require_lag(lag, y.shape[1])
    hits = tail_events(y, tail / 2, tail / 2).mT.double()
    seen = (~y.mT.isnan()).double()

    def pairs(target: Tensor, source: Tensor) -> Tensor:
        counts = target[..., lag:] @ source[..., :-lag].mT
        return counts.unflatten(2, (-1, y.shape[2])).unflatten(1, (-1, y.shape[2]))

    days, targets, sources, both = pairs(seen, seen), pairs(hits, seen), pairs(seen, hits), pairs(hits, hits)
    spread = targets * (days - targets) * sources * (days - sources)
    channels = days * (days * both - targets * sources) ** 2 / spread
    upper, lower = channels.unbind(1)
    either = upper + lower
    return without_loops(either[:, :, 0] + either[:, :, 1])


def _upper_quantile(values: Tensor, level: float) -> Tensor:
    """NumPy's ``nanquantile`` along the last axis, sorting only the values above it."""
    size = values.shape[-1]
    missing = values.isnan()
    last = size - 1 - missing.sum(-1, keepdim=True)
    position = last.to(values.dtype) * level
    below = position.floor()
    top = values.masked_fill(missing, -torch.inf).topk(min(size, int(size * (1 - level)) + 3)).values
    rank = last - below.long()
    low, high = top.gather(-1, rank.clamp(min=0)), top.gather(-1, (rank - 1).clamp(min=0))
    return (low + (high - low) * (position - below)).squeeze(-1)
