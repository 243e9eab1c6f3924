"""Planting links that act in the tails only."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.tails import tail_events
from odni_torch.execution.seeds import Streams
from odni_torch.simulation.settings import Settings

SOURCE_TAIL = 0.05
# A jump can be a tail day of its own and trigger the next. Each round carries such chains one link further.
ROUNDS = 6


def draw_pairs(settings: Settings, streams: Streams, assets: int) -> Int[Tensor, "2 run link"]:
    """Targets and sources of distinct pairs. A run with fewer links than the others is padded with (0, 0)."""
    links, most = settings.column("links", 1, torch.int64), max(run.links for run in settings.runs)
    rank, pairs = torch.arange(most, device=settings.device), assets * (assets - 1)
    # Sorted draws plus their ranks are distinct, which spares a table of all pairs.
    draws = (streams.child("pairs").uniform(most) * (pairs - links + 1)).long()
    chosen = draws.masked_fill_(rank >= links, pairs).sort(-1).values + rank
    target = chosen // (assets - 1)
    ends = torch.stack([target, target + 1 + chosen % (assets - 1)]) % assets
    return streams.child("labels").permutation(assets).expand(2, -1, -1).gather(-1, ends) * (rank < links)


def as_graph(pairs: Int[Tensor, "2 run link"], assets: int) -> Bool[Tensor, "run n n"]:
    """The pairs as a matrix ``[run, target, source]``."""
    target, source = pairs
    graph = torch.zeros(len(target), assets * assets, dtype=torch.bool, device=pairs.device)
    return graph.scatter_(1, target * assets + source, target != source).view(-1, assets, assets)


def add_jumps(
    returns: Float[Tensor, "run time n"],
    pairs: Int[Tensor, "2 run link"],
    settings: Settings,
    streams: Streams,
) -> None:
    """Make each target jump after its source's tail days, in place. NaN stays NaN, and triggers nothing."""
    runs, rows, assets = returns.shape
    target, source = pairs
    run = torch.arange(runs, device=returns.device)[:, None]
    # Work on at most two series a link, however wide the market.
    involved = torch.zeros(runs, assets, dtype=torch.uint8, device=returns.device)
    order = involved.scatter_(1, torch.cat([target, source], 1), 1).argsort(descending=True, stable=True)
    columns, place = order[:, : 2 * target.shape[1]], order.argsort()
    before = returns.mT[run, columns]
    width = before.shape[1]
    target_row, source_row = ((place.gather(1, end) + run * width).flatten() for end in pairs)

    draws = streams.child("jumps").uniform(target.shape[1], rows) / settings.column("trigger_probability", 2)
    either = draws.new_tensor([each.jump_sign == "either" for each in settings.runs]).bool()[:, None, None]
    fires = (draws < 1) & (target != source)[..., None]
    # Given that a link fires, its draw is uniform again and serves as the coin.
    signed, unsigned = (fires & ~either).char(), (fires & either).char() * (1 - 2 * (draws < 0.5).char())
    deviation = (before - before.nanmean(-1, keepdim=True)).square().nanmean(-1, keepdim=True).sqrt()
    size = settings.column("jump", 2) * deviation
    earlier = torch.arange(rows, device=returns.device) - settings.column("trigger_lag", 2, torch.int64)

    after = before
    for _ in range(ROUNDS):
        tails = _tail_signs(after).gather(-1, earlier.clamp(min=0).expand_as(after)) * (earlier >= 0)
        cause = tails.flatten(0, 1).index_select(0, source_row).view_as(signed)
        steps = (cause * signed + cause.abs() * unsigned).flatten(0, 1).int()
        # Whole numbers add up exactly, in whatever order a GPU takes them.
        count = steps.new_zeros(runs * width, rows).index_add_(0, target_row, steps)
        after = before + size * count.view_as(before)
    returns.mT[run, columns] = after.to(returns.dtype)


def _tail_signs(series: Float[Tensor, "run series time"]) -> Tensor:
    """1 in the upper tail of a series' own observations, -1 in the lower, else 0."""
    upper, lower = tail_events(series.mT, SOURCE_TAIL, SOURCE_TAIL).mT.char().chunk(2, 1)
    return upper - lower
