"""The test and the fit of one market, keeping of each tile of targets only what a network needs."""

from typing import NamedTuple

import pandas as pd
import torch

from odni_torch.core.problems import Lagged
from odni_torch.execution.chunks import require_memory
from odni_torch.market import Market
from odni_torch.network.effects import Effects
from odni_torch.network.events import Events
from odni_torch.network.pairs import Pairs
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.scores import Scores
from odni_torch.network.sectors import GroupTest
from odni_torch.network.tiles import fit_bytes, solve_tiles
from odni_torch.options.infer import InferOptions

# A pair's score and test, and the room to rank them.
_PAIR_BYTES = 8


class Estimates(NamedTuple):
    events: Events
    effects: Effects
    scores: Scores
    group_links: pd.DataFrame | None


def estimate_market(
    market: Market, options: InferOptions, pairs: Pairs, groups: pd.Series | None
) -> Estimates:
    """Test the `pairs`, and the `groups` against one another if given, and fit the paper's model to the targets."""
    days, assets = market.y.shape
    kept_bytes = _PAIR_BYTES * pairs.shape[0] * pairs.shape[1]
    pipeline = Pipeline.of(market, options).to(market.device, market.memory_bytes - kept_bytes)
    timing, most_events = pipeline.timing, int(days * max(options.fit_sides)) + 1
    fit_shared, fit_each = fit_bytes(days, 2 * assets, most_events, timing, options)
    needed = kept_bytes + max(sum(pipeline.test_bytes(days, assets)), fit_shared + fit_each)
    require_memory(needed, market.memory_bytes, f"a network of {assets:,} assets over {days:,} rows")

    targets = torch.tensor(pairs.targets, device=market.device)
    history = pipeline.history(market.y[None])
    pooled = None if groups is None else GroupTest(market, pipeline, history, groups)
    tiles = pipeline.evidence(history, targets, visit=None if pooled is None else pooled.add)
    scores = Scores.of(tiles, pairs, pipeline)
    group_links = None if pooled is None else pooled.links()
    events, observed = history.events[:, 0], history.seen[0]
    del history, pooled, tiles

    lagged = Lagged(events[options.fit_position].T[None], observed.T[None], timing)
    channels = torch.cat([targets, targets + assets])
    solutions = solve_tiles(lagged, channels, options, fit_each, pipeline.memory_bytes - fit_shared)
    effects = Effects.of(solutions, pairs, assets, len(timing.lags))
    return Estimates(Events.of(events, observed, timing, market.hours), effects, scores, group_links)
