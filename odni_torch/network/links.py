"""`find_links`: calibrated tests of every ordered pair, on tensors with any batch axes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.baselines import Baselines
from odni_torch.core.discoveries import p_values, q_values
from odni_torch.core.history import History, standardised
from odni_torch.core.indicators import Indicators
from odni_torch.core.significance import TESTS_PER_DEPTH, Stepwise
from odni_torch.core.tails import tail_events
from odni_torch.core.timing import Timing
from odni_torch.core.volatility import over_past_volatility
from odni_torch.errors import require
from odni_torch.execution.chunks import CPU_PIECE_BYTES, chunk_size, in_chunks, require_memory
from odni_torch.execution.devices import memory_budget
from odni_torch.network.tensors import as_returns, require_rows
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


@dataclass(frozen=True, eq=False)
class Links:
    """Tests of every ordered pair, as ``[..., target, source]``. A target that `failed` has no links.

    The channel tests are ``[..., 4, target, source]``: POS->POS, NEG->NEG, POS->NEG, NEG->POS.
    """

    p_value: Tensor
    q_value: Tensor
    selected: Tensor
    lag: Tensor
    tail: Tensor
    channel: Tensor
    channel_p_value: Tensor
    channel_q_value: Tensor
    failed: Tensor


def find_links(
    y: Any,
    options: InferOptions | None = None,
    memory: str | int | None = None,
    *,
    timing: Timing | None = None,
    controls: Tensor | None = None,
) -> Links:
    """Test returns [..., T, n] for links, and select them in each run at the options' false discovery rate.

    `timing` adds sessions and closing times, and `controls` [..., feature, T] adds baseline features.
    """
    options, y = options or InferOptions(), as_returns(y)
    *batch, days, assets = y.shape
    timing, budget = timing or Timing(options.lags), memory_budget(y.device, memory)
    require_rows(days, timing.lags[-1])
    require(assets > 1, "links need at least two assets.")
    runs, everyone = y.reshape(-1, days, assets), torch.arange(assets, device=y.device)
    shared, each = evidence_bytes(days, assets, timing, options, controls)

    features = None if controls is None else controls.expand(*batch, -1, -1).reshape(len(runs), -1, days)

    def work(part: slice) -> list[Tensor]:
        history = read_history(runs[part], timing, options, None if features is None else features[part])
        tiles = evidence_tiles(history, everyone, options, each, budget - shared, whole=size > 1)
        return [torch.cat(parts, 1) for parts in zip(*tiles, strict=True)]

    require_memory(shared + each, budget, "testing one run")
    size = chunk_size(min(shared + each * assets, budget), budget, y.device, "testing one run")
    pieces = in_chunks(work, len(runs), size, "Testing runs" if len(runs) > 1 else None)
    found = Evidence(*(torch.cat(p).reshape(*batch, *p[0].shape[1:]) for p in zip(*pieces, strict=True)))
    tests, pairs = len(options.depths) * len(timing.lags), assets * (assets - 1)
    p, channel_p = p_values(found.score, TESTS_PER_DEPTH * tests), p_values(found.by_channel, tests)
    q = q_values(p.flatten(-2), pairs).view_as(p)
    return Links(
        p_value=p,
        q_value=q,
        selected=(q <= options.fdr) & (everyone != everyone[:, None]),
        lag=everyone.new_tensor(timing.lags)[found.lag.long()],
        tail=p.new_tensor(options.depths)[found.depth.long()],
        channel=found.channel.long(),
        channel_p_value=channel_p.movedim(-1, -3),
        channel_q_value=q_values(channel_p.flatten(-3), 4 * pairs).view_as(channel_p).movedim(-1, -3),
        failed=found.failed,
    )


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
