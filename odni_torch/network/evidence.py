"""The link test of a batch of markets, a tile of targets at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.baselines import Baselines
from odni_torch.core.history import History, standardised
from odni_torch.core.indicators import Indicators
from odni_torch.core.significance import Stepwise
from odni_torch.core.tails import tail_events
from odni_torch.core.timing import Timing
from odni_torch.core.volatility import over_past_volatility
from odni_torch.execution.chunks import CPU_PIECE_BYTES, chunk_size, in_chunks
from odni_torch.options.infer import InferOptions


class Evidence(NamedTuple):
    """Each pair's best test: its normal score, and its lag, depth and channel as positions."""

    score: Float[Tensor, "run target source"]
    lag: Int[Tensor, "run target source"]
    depth: Int[Tensor, "run target source"]
    channel: Int[Tensor, "run target source"]
    expected: Float[Tensor, "run target source"]
    by_channel: Float[Tensor, "run target source 4"]
    by_lag: Float[Tensor, "run target source lag"]
    failed: Bool[Tensor, "run target"]


def read_history(
    y: Float[Tensor, "run time asset"],
    timing: Timing,
    options: InferOptions,
    controls: Tensor | None = None,
    known: int | None = None,
) -> History:
    """The events at every depth, with the features that their baselines use, scaled on the first `known` rows."""
    scaled = over_past_volatility(y) if options.adaptive else y
    events = torch.stack([tail_events(scaled, *options.sides(depth), known).mT for depth in options.depths])
    x = standardised(y.masked_fill(scaled.isnan(), torch.nan) if options.adaptive else y, known)
    return History(x, events, timing, None if controls is None else controls.expand(len(y), -1, -1), known)


def evidence_bytes(
    days: int, assets: int, timing: Timing, options: InferOptions, controls: Tensor | None
) -> tuple[int, int]:
    """Working memory that testing one run takes, and that each of its targets adds."""
    sources, depths = 2 * assets * len(timing.lags), len(options.depths)
    features = 38 + (4 + (0 if controls is None else controls.shape[-2])) * len(timing.lags)
    return days * (48 * assets + 9 * sources * depths), 8 * features * (
        4 * days + 2 * sources
    ) + 40 * sources * depths


def evidence_tiles(
    history: History,
    targets: Tensor,
    options: InferOptions,
    target_bytes: int,
    budget: int,
    whole: bool = False,
) -> Iterator[Evidence]:
    """Test the links into `targets`, as many at a time as the budget allows."""
    sources = [Indicators(history.timing.stacked(events.mT)) for events in history.events]

    def work(tile: slice) -> Evidence:
        baselines = Baselines(history, targets[tile], options.fit_position)
        stepwise = Stepwise(baselines, sources)
        scores = stepwise.run()
        lag = scores.best.max(1, keepdim=True).indices
        score, depth, channel, expected = (part.gather(1, lag)[:, 0] for part in scores[:-1])
        positions = (part.to(torch.uint8) for part in (lag[:, 0], depth, channel))
        details = (part.float() for part in (expected, scores.by_channel.amax(1), scores.best.mT))
        parts = (score.float(), *positions, *details, stepwise.failed)
        return Evidence(*(part.unflatten(0, (len(history.x), -1)) for part in parts))

    # Every tile reads the whole panel to find its peers, so a large panel wants large tiles.
    piece = max(CPU_PIECE_BYTES, 4 * history.x.nbytes)
    size = chunk_size(target_bytes, budget, targets.device, "testing one target", piece)
    return in_chunks(work, len(targets), len(targets) if whole else size, "Testing links")
