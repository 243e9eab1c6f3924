"""Baselines built on tail quantiles: CoVaR, its lagged form, and Granger causality in the tail."""

import numpy as np
from torch import Tensor

from odni_torch.baselines.batches import PIECE_BYTES, Returns, Scores, each_run, require_lag, without_loops
from odni_torch.core.tails import tail_events
from odni_torch.errors import require


def covar(y: Returns, *, level: float = 0.95) -> Scores:
    """Size of the target's `level` loss quantile on the days when the source is in distress (Eq. 26)."""
    return lagged_covar(y, level=level, lag=0)


def lagged_covar(y: Returns, *, level: float = 0.95, lag: int = 1) -> Scores:
    """CoVaR with the target's loss taken `lag` days after the source's distress."""
    require(0 < level < 1, f"level is {level!r}. Choose a quantile between 0 and 1, such as 0.95.")
    _, days, assets = y.shape
    require_lag(lag, days, least=0)

    # NumPy selects order statistics several times faster than torch.
    def network(run: np.ndarray) -> np.ndarray:
        series = np.empty((assets, days + 1))
        series[:, :-1], series[:, -1] = run.T, np.nan
        distress = series[:, : days - lag] <= -_loss_quantile(series.copy(), level)[:, None]
        found = [np.flatnonzero(row) + lag for row in distress]
        # Ties and gaps give sources unequal counts; spare slots point at the day of NaN.
        dates = np.full((assets, max(1, *map(len, found))), days)
        for row, own in zip(dates, found, strict=True):
            row[: len(own)] = own
        tile = max(1, PIECE_BYTES // (16 * dates.size))
        return np.vstack(
            [_loss_quantile(series[i : i + tile].take(dates, 1), level) for i in range(0, assets, tile)]
        )

    return each_run(network, y).abs()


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


def _loss_quantile(returns: np.ndarray, level: float) -> np.ndarray:
    """``nanquantile(-returns, level)`` along the last axis, sorting only the tail. Reorders `returns`."""
    size = returns.shape[-1]
    last = size - 1 - np.isnan(returns).view(np.uint8).sum(-1, np.int32, keepdims=True)
    depth = min(size - 1, int(size * (1 - level)) + 2)
    returns.partition(depth)  # NaN goes last
    worst = -np.sort(returns[..., : depth + 1])
    position = last * level
    below = np.floor(position)
    rank = last - below.astype(int)
    low, high = (np.take_along_axis(worst, np.maximum(rank - step, 0), -1) for step in (0, 1))
    with np.errstate(invalid="ignore"):
        return (low + (high - low) * (position - below))[..., 0]
