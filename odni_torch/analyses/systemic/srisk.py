"""LRMES and SRISK: what a firm's shares would lose in a crash of the market, and the capital that it would then lack.

With a beta b of log returns, a market that falls by the share f takes ``LRMES = 1 - (1 - f) ** b`` of the firm's
market value W. A firm with liabilities D must hold the share k of its assets as equity, so it would then lack
``SRISK = k D - (1 - k) W (1 - LRMES)``. A negative SRISK is capital to spare.
"""

import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.systemic.balance_sheets import BalanceSheets
from odni_torch.analyses.systemic.ranks import by_block, extra_draws, rank_intervals
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks
from odni_torch.market.meaning import Meaning
from odni_torch.options.systemic import SystemicOptions

# A beta looks back this many half-lives. Older days would have under half a percent of the weight.
HALF_LIVES = 8
# The weights leave few days that count, and longer blocks would be too few to show how much a beta varies.
_BLOCK = 5


def ranked_shortfalls(
    y: Float[Tensor, "asset time"],
    market: Float[Tensor, " time"],
    meaning: Meaning,
    ends: Int[Tensor, " date"],
    ranked: Bool[Tensor, "date asset"],
    established: Bool[Tensor, "date asset"],
    sheets: BalanceSheets | None,
    options: SystemicOptions,
    memory_bytes: int,
) -> Float[Tensor, "date asset measure 4"]:
    """LRMES, and with `sheets` SRISK, on the rows `ends`: each with its rank and the ends of the rank's interval.

    Only rows up to each date enter. Assets that are not `ranked` get NaN. One that is not `established` pushes no
    other down by LRMES, but it does by SRISK, which its balance sheet decides.
    """
    assets, device = len(y), y.device
    length = min(HALF_LIVES * options.half_life, y.shape[1])
    age = torch.arange(length - 1, -1, -1, device=device)
    weights = 0.5 ** (age.double() / options.half_life)
    extra = extra_draws(-(-length // _BLOCK), options, device)
    kept = 1 - options.market_fall

    def some_dates(dates: slice) -> Tensor:
        rows = ends[dates, None] - age
        recent, recent_market = y[:, rows.clamp(min=0)].transpose(0, 1), market[rows.clamp(min=0)]
        recent_market = recent_market.where(rows >= 0, torch.nan)
        needed = min(options.days_needed, length)
        beta, influence = weighted_beta(
            meaning.to_log(recent), meaning.to_log(recent_market), weights, needed
        )
        left = kept ** beta.where(ranked[dates], torch.nan)
        # The derivative of LRMES by beta turns the resamples' errors of the one into those of the other.
        errors = extra @ (by_block(influence, _BLOCK) * (-math.log(kept) * left.nan_to_num(0))[..., None]).mT
        measures = [(1 - left, errors, established[dates])]
        if sheets is not None:
            value, debt = (torch.tensor(each[dates], device=device) for each in sheets)
            equity = (1 - options.capital_ratio) * value
            srisk = options.capital_ratio * debt - equity * left
            measures.append((srisk, errors * equity.nan_to_num(0)[:, None], srisk.isfinite()))
        figures = [torch.cat([each[0][..., None], rank_intervals(*each)], -1) for each in measures]
        return torch.stack(figures, 2)

    date_bytes = 8 * assets * (5 * length + 7 * options.resamples)
    size = chunk_size(date_bytes, memory_bytes, device, "One date's betas", 2 * CACHE_BYTES)
    return torch.cat(list(in_chunks(some_dates, len(ends), size)))


def weighted_beta(
    y: Float[Tensor, "date asset time"],
    market: Float[Tensor, "date time"],
    weights: Float[Tensor, " time"],
    needed: int,
) -> tuple[Float[Tensor, "date asset"], Float[Tensor, "date asset time"]]:
    """The weighted least-squares slope of each asset on the market, and each day's influence on it.

    The line has no constant, since a few months' mean return is noise. With fewer than `needed` days that both series
    have, the slope is NaN.
    """
    market = market[:, None]
    seen = (y + market).isfinite()
    y, market = y.nan_to_num(0), market.nan_to_num(0)
    share = (weights * market) * seen
    share /= (share * market).sum(-1, keepdim=True)
    beta = (share * y).sum(-1, keepdim=True)
    influence = y.addcmul_(beta, market, value=-1).mul_(share).nan_to_num_(0)
    return beta[..., 0].where(seen.sum(-1) >= needed, torch.nan), influence
