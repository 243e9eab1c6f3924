"""Lagged links between sectors or other groups, from their members' pooled events."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.discoveries import p_values, q_values
from odni_torch.core.history import History
from odni_torch.core.null_model import FEWEST_DAYS, fit_null
from odni_torch.core.responses import GRADED, SIGN, SIZE
from odni_torch.core.weights import CHANNELS
from odni_torch.data.notes import count, label
from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.market import Market
from odni_torch.market.groups import UNGROUPED
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.sector_scores import TESTS, Target, group_scores
from odni_torch.options.infer import InferOptions

# Only this many of the largest groups are tested. The other assets still count as part of the market.
MOST_GROUPS = 100
# Fewer groups besides the target are no market to stand out from: both Europe and America can lead Asia.
_FEWEST_IN_MARKET = 3


class _Pooled(NamedTuple):
    """Sums over each group's members, on the days that can be a target's."""

    residuals: Float[Tensor, "group 3 day"]
    members: Float[Tensor, "group day"]
    events: Float[Tensor, "group 2 day"]
    expected: Float[Tensor, "group 2 day"]


def sector_links(market: Market, options: InferOptions, groups: pd.Series) -> pd.DataFrame:
    """A row per ordered pair of different groups that could be tested, the best supported first.

    `events` counts the pairs of a source member's tail event and a target member's after it, in the strongest
    channel, and `expected` those that the targets' null models predict.
    """
    pipeline = Pipeline.of(market, options)
    timing, device = pipeline.timing, market.device
    names = groups[groups != UNGROUPED].value_counts().index[:MOST_GROUPS].sort_values()
    # The assets of no tested group form one more, the last.
    codes = torch.tensor(names.get_indexer(groups) % (len(names) + 1), device=device)
    belongs = (codes == torch.arange(len(names) + 1, device=device)[:, None]).float()
    sizes = belongs.sum(1).clamp(min=1)

    history = pipeline.history(market.y[None])
    targets = _pooled_targets(history, pipeline, codes, len(belongs))
    tails = history.events[options.fit_position, 0].unflatten(0, (2, -1)).float()
    seen = history.seen[0].float()
    # Centred, so that a listing or a holiday does not pass for a change in the share.
    surprises = tails - seen * (tails.sum(-1, keepdim=True) / seen.sum(-1, keepdim=True))
    footprints = (belongs @ torch.cat([surprises, history.moves.x]) / sizes[:, None]).transpose(0, 1)
    shares = torch.stack([timing.past(footprints[:, :2], lag) for lag in timing.lags])
    counts = torch.stack([timing.past(belongs @ tails, lag) for lag in timing.lags])
    allowed = _allowed(history, belongs, targets.members)
    tested = allowed & _asked(market, options, belongs)[:, None]
    in_market = allowed * belongs.mean(1)
    in_market *= (in_market > 0).sum(-1, keepdim=True) >= _FEWEST_IN_MARKET
    source_tail, target_tail = codes.new_tensor(list(CHANNELS.values())).unbind(1)
    sources, tail = torch.arange(len(belongs), device=device), history.depths[options.fit_position]
    everyone = targets.residuals.sum(0)

    def into(group: int) -> Tensor:
        own_past = torch.cat([timing.past(footprints[group], lag) for lag in sorted({1, *timing.asked})])
        rest = torch.einsum("lg,lgsd->lsd", in_market[group], shares).flatten(0, 1)
        residuals, members, events, expected = (part[group] for part in targets)
        target = Target(residuals, everyone - residuals, members, own_past)
        found = group_scores(target, shares.flatten(0, 1), rest, tested[group].flatten(), tail)
        scores, channels = (part.view(len(timing.lags), -1) for part in found)
        score, lag = scores.max(0)
        channel = channels[lag, sources]
        before, after = counts[lag, source_tail[channel], sources], target_tail[channel]
        followed = [(before * part[after]).sum(-1) for part in (events, expected)]
        return torch.stack([score, channel, lag, *followed], -1)

    found = torch.stack([into(group) for group in range(len(belongs))]).double().cpu()
    target, source = found[..., 0].isfinite().nonzero().unbind(1)
    score, channel, lag, events, expected = found[target, source].unbind(1)
    # A shift in the target's ordinary days is no link unless its tail days show it too.
    score = score.where(events > expected, score.clamp(max=0))
    p_value = p_values(score, TESTS * len(timing.lags))
    table = pd.DataFrame(
        {
            "source": names[source.numpy()],
            "target": names[target.numpy()],
            "channel": np.array(list(CHANNELS))[channel.long().numpy()],
            "lag": np.array(timing.lags)[lag.long().numpy()],
            "events": events.round().long().numpy(),
            "expected": expected.numpy(),
            "lift": (events / expected).numpy(),
            "p_value": p_value.numpy(),
            "q_value": q_values(p_value, len(p_value)).numpy(),
        }
    )
    table["selected"] = table["q_value"] <= options.fdr
    return table.iloc[np.argsort(-score.numpy(), kind="stable")].reset_index(drop=True)


def _pooled_targets(
    history: History, pipeline: Pipeline, codes: Int[Tensor, " asset"], groups: int
) -> _Pooled:
    """Fit every asset's null model, as the test of single pairs does, and add up what it leaves."""
    depth, everyone = pipeline.options.fit_position, torch.arange(history.assets, device=codes.device)
    # From the four responses to the upper and the lower tail.
    to_tails = torch.tensor([[0.5, 0, 0.5, 0], [0.5, 0, -0.5, 0]], device=codes.device)

    def pool(tile: slice) -> Tensor:
        null = fit_null(history, everyone[tile], depth)
        residuals, responses = null.residuals()[:, depth], null.responses[:, depth]
        tails = [to_tails @ responses, to_tails @ (responses - residuals)]
        rows = torch.cat([residuals[:, [SIZE, SIGN, GRADED]], null.usable[:, None], *tails], 1)
        belongs = codes[tile] == torch.arange(groups, device=codes.device)[:, None]
        return torch.tensordot(belongs.float(), rows.where(null.testable[:, None, None], 0), 1)

    shared, each = pipeline.test_bytes(history.seen.shape[-1], history.assets)
    require_memory(shared + each, pipeline.budget, "pooling the groups")
    size = chunk_size(each, pipeline.budget - shared, codes.device, "pooling one asset")
    sums = sum(in_chunks(pool, history.assets, size, "Pooling groups"), torch.zeros((), device=codes.device))
    return _Pooled(sums[:, :3], sums[:, 3], sums[:, 4:6], sums[:, 6:])


def _allowed(history: History, belongs: Tensor, members: Tensor) -> Tensor:
    """``[target, lag, source]``: whether all of a source group comes before all of a target that has days to test."""
    lags, device = len(history.timing.lags), belongs.device
    allowed = ~torch.eye(len(belongs), dtype=torch.bool, device=device)[:, None].repeat(1, lags, 1)
    if (earlier := history.timing.earlier) is not None:
        allowed[:, 0] &= belongs @ (~earlier).float() @ belongs.mT == 0
    return allowed & ((members > 0).sum(1) >= FEWEST_DAYS)[:, None, None]


def _asked(market: Market, options: InferOptions, belongs: Tensor) -> Tensor:
    """``[target, source]``: the named groups that hold any of the targets and sources that were asked for."""
    ends = []
    for names, what in ((options.targets, "targets"), (options.sources, "sources")):
        holds = belongs[:, torch.tensor(market.positions(names, what), device=belongs.device)].any(1)
        holds[-1] = False
        ends.append(holds)
    return ends[0][:, None] & ends[1]


def describe(links: pd.DataFrame, fdr: float) -> str:
    """What the pooled tests found, in a sentence or two."""
    if links.empty:
        return "No link between groups could be tested: that takes two groups with enough days."
    found = links[links["selected"]]
    if found.empty:
        return f"With their events pooled, no group is shown to lead another, in {count(len(links), 'pair')}."
    named = "; ".join(
        f"{label(each.source)} leads {label(each.target)}" for each in found.head(3).itertuples()
    )
    return (
        f"With each group's events pooled, {len(found):,} of {len(links):,} links between groups pass a "
        f"{100 * fdr:g}% false discovery rate{', led by' if len(found) > 3 else ''}: {named}."
    )
