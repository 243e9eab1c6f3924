"""`find_links`: calibrated tests of every ordered pair, on tensors with any batch axes."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from odni_torch.core.discoveries import p_values, q_values
from odni_torch.core.significance import TESTS_PER_DEPTH
from odni_torch.core.timing import Timing
from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.execution.devices import memory_budget
from odni_torch.network.evidence import Evidence, evidence_bytes, evidence_tiles, read_history
from odni_torch.network.tensors import as_returns, require_rows
from odni_torch.options.infer import InferOptions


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
