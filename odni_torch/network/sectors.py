"""Lagged links between sectors or other groups, from their members' pooled events."""

import threading

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.discoveries import p_values, q_values
from odni_torch.core.history import History
from odni_torch.core.null_model import FEWEST_DAYS, NullModel, fit_null
from odni_torch.core.responses import GRADED, SIGN, SIZE
from odni_torch.core.weights import CHANNELS
from odni_torch.data.notes import count, label
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.market import Market
from odni_torch.market.groups import UNGROUPED
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.sector_scores import TESTS, Target, group_scores
from odni_torch.options.infer import InferOptions

# Only this many of the largest groups are tested. The other assets still count as part of the market.
MOST_GROUPS = 100
# Fewer groups besides the target are no market to stand out from: both Europe and America can lead Asia.
_FEWEST_IN_MARKET = 3
# Rows of residuals, of members that count, and of observed and of expected events.
_POOLED_ROWS = [3, 1, 2, 2]


class GroupTest:
    """Tests between groups, from what their members' null models leave, summed over each group.

    The null models are those of the test of single pairs, which hands each tile of them to `add` as it goes.
    """

    def __init__(self, market: Market, pipeline: Pipeline, history: History, groups: pd.Series) -> None:
        self.market, self.pipeline, self.history = market, pipeline, history
        self.depth, device = pipeline.options.fit_position, market.device
        self.names = groups[groups != UNGROUPED].value_counts().index[:MOST_GROUPS].sort_values()
        # The assets of no tested group form one more, the last.
        codes = torch.tensor(self.names.get_indexer(groups) % (len(self.names) + 1), device=device)
        self.belongs = (codes == torch.arange(len(self.names) + 1, device=device)[:, None]).float()
        # From the four responses to the upper and the lower tail.
        self._to_tails = torch.tensor([[0.5, 0, 0.5, 0], [0.5, 0, -0.5, 0]], device=device)

        # Threads add their tiles in any order, which in float64 changes nothing that float32 keeps.
        shape = len(self.belongs), sum(_POOLED_ROWS), history.shared.shape[-1]
        self._sums, self._lock = torch.zeros(shape, dtype=torch.float64, device=device), threading.Lock()
        self._added = torch.zeros_like(codes, dtype=torch.bool)

    def add(self, null: NullModel) -> None:
        """Add some assets' residuals, usable days, and observed and expected tail events to their groups'."""
        residuals, responses = null.residuals()[:, self.depth], null.responses[:, self.depth]
        tails = [self._to_tails @ responses, self._to_tails @ (responses - residuals)]
        rows = torch.cat([residuals[:, [SIZE, SIGN, GRADED]], null.usable[:, None], *tails], 1)
        sums = torch.tensordot(self.belongs[:, null.target], rows.where(null.testable[:, None, None], 0), 1)
        with self._lock:
            self._sums += sums
            self._added[null.target] = True

    def links(self) -> pd.DataFrame:
        """A row per ordered pair of different groups that could be tested, the best supported first.

        `events` counts the pairs of a source member's tail event and a target member's after it, in the strongest
        channel, and `expected` those that the targets' null models predict.
        """
        self._add_the_rest()
        found, lags = self._scores().double().cpu(), self.pipeline.timing.lags
        target, source = found[..., 0].isfinite().nonzero().unbind(1)
        score, channel, lag, events, expected = found[target, source].unbind(1)
        # A shift in the target's ordinary days is no link unless its tail days show it too.
        score = score.where(events > expected, score.clamp(max=0))
        p_value = p_values(score, TESTS * len(lags))
        table = pd.DataFrame(
            {
                "source": self.names[source.numpy()],
                "target": self.names[target.numpy()],
                "channel": np.array(list(CHANNELS))[channel.long().numpy()],
                "lag": np.array(lags)[lag.long().numpy()],
                "events": events.round().long().numpy(),
                "expected": expected.numpy(),
                "lift": (events / expected).numpy(),
                "p_value": p_value.numpy(),
                "q_value": q_values(p_value, len(p_value)).numpy(),
            }
        )
        table["selected"] = table["q_value"] <= self.pipeline.options.fdr
        return table.iloc[np.argsort(-score.numpy(), kind="stable")].reset_index(drop=True)

    def _add_the_rest(self) -> None:
        """Fit the assets that were no targets of the test of single pairs."""
        rest, pipeline = (~self._added).nonzero()[:, 0], self.pipeline
        shared, each = pipeline.test_bytes(*self.market.y.shape)
        size = chunk_size(each, pipeline.memory_bytes - shared, rest.device, "pooling one asset")
        list(
            in_chunks(lambda tile: self.add(fit_null(self.history, rest[tile], self.depth)), len(rest), size)
        )

    def _scores(self) -> Float[Tensor, "target source 5"]:
        """Each pair of groups' best score, with its channel and lag, and its observed and expected events."""
        history, timing, belongs = self.history, self.pipeline.timing, self.belongs
        residuals, members, events, expected = self._sums.float().split(_POOLED_ROWS, 1)
        tails = history.events[self.depth, 0].unflatten(0, (2, -1)).float()
        seen = history.seen[0].float()
        # Centred, so that a listing or a holiday does not pass for a change in the share.
        surprises = tails - seen * (tails.sum(-1, keepdim=True) / seen.sum(-1, keepdim=True))
        sizes = belongs.sum(1, keepdim=True).clamp(min=1)
        means = (belongs @ torch.cat([surprises, history.moves.x]) / sizes).transpose(0, 1)
        shares = torch.stack([timing.past(means[:, :2], lag) for lag in timing.lags])
        counts = torch.stack([timing.past(belongs @ tails, lag) for lag in timing.lags])

        allowed = _allowed(history, belongs, members[:, 0])
        tested = allowed & _asked(self.market, self.pipeline.options, belongs)[:, None]
        in_market = allowed * belongs.mean(1)
        in_market *= (in_market > 0).sum(-1, keepdim=True) >= _FEWEST_IN_MARKET
        source_tail, target_tail = torch.tensor(list(CHANNELS.values()), device=belongs.device).unbind(1)
        sources, everyone = torch.arange(len(belongs), device=belongs.device), residuals.sum(0)

        def into(group: int) -> Tensor:
            own_past = torch.cat([timing.past(means[group], lag) for lag in sorted({1, *timing.asked})])
            rest = torch.einsum("lg,lgsd->lsd", in_market[group], shares).flatten(0, 1)
            target = Target(residuals[group], everyone - residuals[group], members[group, 0], own_past)
            tail = history.depths[self.depth]
            found = group_scores(target, shares.flatten(0, 1), rest, tested[group].flatten(), tail)
            scores, channels = (part.view(len(timing.lags), -1) for part in found)
            score, lag = scores.max(0)
            channel = channels[lag, sources]
            before, after = counts[lag, source_tail[channel], sources], target_tail[channel]
            followed = [(before * part[group, after]).sum(-1) for part in (events, expected)]
            return torch.stack([score, channel, lag, *followed], -1)

        return torch.stack([into(group) for group in range(len(belongs))])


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
