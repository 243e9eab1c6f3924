"""The link test of a batch of markets, a tile of targets at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.expected import expected_events
from odni_torch.core.history import History
from odni_torch.core.null_model import NullModel, fit_null
from odni_torch.core.parents import PER_PARENT, retest_floats
from odni_torch.core.responses import RESPONSES
from odni_torch.core.significance import Tests, summarise
from odni_torch.core.stepwise import MAX_PARENTS, SCREEN_FROM, search
from odni_torch.core.tails import tail_events
from odni_torch.core.timing import Timing
from odni_torch.core.volatility import past_volatility
from odni_torch.execution.threads import side_by_side, torch_threads
from odni_torch.options.infer import InferOptions

# What a CPU works on at once, by `evidence_bytes`. That allows for every parent; a third of it is usual.
TEST_PIECE_BYTES = 170 * 2**20
# What a piece may really hold, if freeing it is not to hand its memory back to the system.
_KEPT_BYTES = 52 * 2**20
_THREADED_FROM = 500_000


class Evidence(NamedTuple):
    """Each pair's best test: its normal score, and its lag, depth and channel as positions.

    `expected` counts the events in that channel that the target's volatility alone predicts. A target has
    `failed`, and all its scores are minus infinity, when too few of its `days` are usable. `parents` are a
    target's clearest sources, and `twins` those that would have done nearly as well in a parent's place, best
    first. Both are assets, with -1 in the empty places.
    """

    score: Float[Tensor, "run target source"]
    lag: Int[Tensor, "run target source"]
    depth: Int[Tensor, "run target source"]
    channel: Int[Tensor, "run target source"]
    expected: Float[Tensor, "run target source"]
    by_channel: Float[Tensor, "run target source 4"]
    by_lag: Float[Tensor, "run target source lag"]
    by_size: Float[Tensor, "run target source"]
    failed: Bool[Tensor, "run target"]
    days: Int[Tensor, "run target"]
    parents: Int[Tensor, "run target slot"]
    twins: Int[Tensor, "run target slot twin"]


def read_history(
    y: Float[Tensor, "run time asset"],
    timing: Timing,
    options: InferOptions,
    controls: Tensor | None = None,
    encoded: Bool[Tensor, "run time channel"] | None = None,
) -> History:
    """The events at every depth, with all that the null models of a run's targets share.

    `encoded` are the events at the fit's depth, if those are known already.
    """
    with _threads_for(y.numel()):
        past_size = past_volatility(y) if options.adaptive else None
        scaled = y if past_size is None else y / past_size
        sides = [options.sides(depth) for depth in options.depths]
        events = [
            encoded if encoded is not None and shares == options.fit_sides else tail_events(scaled, *shares)
            for shares in sides
        ]
        return History(
            y if past_size is None else y.masked_fill(scaled.isnan(), torch.nan),
            torch.stack([flags.mT for flags in events]),
            tuple(map(sum, sides)),
            timing,
            None if controls is None else controls.expand(len(y), -1, -1),
            past_size,
        )


def evidence_bytes(
    days: int, assets: int, timing: Timing, options: InferOptions, controls: Tensor | None
) -> tuple[int, int]:
    """Working memory that testing one run takes, and the most that each of its targets adds."""
    lags, depths = len(timing.lags), len(options.depths)
    tested = assets * lags * depths
    covariates = 18 + (4 + (0 if controls is None else 2 * controls.shape[-2])) * lags
    slots = min(MAX_PARENTS, (assets - 1) * lags)
    daily_rows = 2 * (covariates + RESPONSES * depths + PER_PARENT) + PER_PARENT * slots
    moments = 10 * covariates * (tested + covariates) + retest_floats(tested, slots)
    return days * (56 * assets + 16 * tested + 100) + assets**2, 4 * (daily_rows * days + moments)


def evidence_tiles(
    history: History,
    targets: Tensor,
    options: InferOptions,
    target_bytes: int,
    memory_bytes: int,
    expected: bool = True,
    visit: Callable[[NullModel], None] | None = None,
) -> Iterator[Evidence]:
    """Test the links into `targets`, as many at a time as the budget allows, or all if there are several runs."""
    if targets.device.type == "cpu":
        _keep_freed_memory()

    def work(tile: slice) -> Evidence:
        with _threads_for(len(targets[tile]) * history.seen[:, 0].numel()):
            null = fit_null(history, targets[tile], options.fit_position)
            found = search(history, null, null.testable)
            counts = expected_events(history, targets[tile], null.scale) if expected else None
            pairs = _by_pair(found.tests, counts, history.assets)
            if visit:
                visit(null)
        fields = (
            *pairs,
            ~null.testable,
            null.days.int(),
            found.parents.fmod(history.assets).int(),
            found.twins.int(),
        )
        return Evidence(*(field.unflatten(0, (history.runs, -1)) for field in fields))

    if history.runs > 1:
        return iter([work(slice(None))])
    piece, tested = TEST_PIECE_BYTES, len(history.sources.numbers)
    if tested >= SCREEN_FROM:
        # Few targets pass the screen, so a usual one takes far less than the bound.
        screen_bytes = 160 * history.seen.shape[-1] + 280 * tested * len(history.depths)
        piece = target_bytes * max(8, _KEPT_BYTES // screen_bytes // 8 * 8)
    return side_by_side(
        work,
        len(targets),
        target_bytes,
        memory_bytes,
        targets.device,
        "Testing links",
        "testing one target",
        piece,
    )


def _threads_for(returns: int) -> AbstractContextManager[None]:
    """One thread for work on few returns: more gain nothing, and on a busy machine wait for each other."""
    return torch_threads(1) if returns < _THREADED_FROM and torch.get_num_threads() > 1 else nullcontext()


def _keep_freed_memory() -> None:
    """Have glibc keep up to 60 MB of freed memory, which it does once it has seen a block of half that freed.

    Otherwise it returns each piece's memory to the system, and mapping it anew takes a fifth of the time.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


def _by_pair(tests: Tests, counts: Tensor | None, assets: int) -> tuple[Tensor, ...]:
    """The fields of `Evidence` from `score` to `by_size`, over problems."""
    scores, sizes, channels, channel = summarise(tests)
    if counts is None:
        expected = scores.new_full((), torch.nan).expand_as(scores)
    else:
        # The rows of `counts` are the target's tails and its columns the source's. These are the channels' places.
        place = channel.new_tensor([0, 3, 2, 1], dtype=torch.long)[channel.long()]
        expected = counts.unflatten(-1, (2, -1)).flatten(2, 3).gather(2, place[:, :, None])

    problems, depths, sources = scores.shape
    lags = sources // assets
    scores, sizes, channel, expected = (
        part.view(problems, -1, assets) for part in (scores, sizes, channel, expected)
    )
    if depths * lags == 1:
        first = torch.zeros_like(channel[:, 0])
        return (
            scores[:, 0],
            first,
            first,
            channel[:, 0],
            expected[:, 0],
            channels[:, 0].mT,
            scores.mT,
            sizes[:, 0],
        )
    best = scores.max(1, keepdim=True).indices
    score, channel, expected = (part.gather(1, best)[:, 0] for part in (scores, channel, expected))
    lag, depth = (part[:, 0].to(torch.uint8) for part in (best % lags, best // lags))
    by_channel = channels.unflatten(-1, (lags, assets)).amax((1, 3)).mT
    by_lag = scores.unflatten(1, (depths, lags)).amax(1).mT
    return score, lag, depth, channel, expected, by_channel, by_lag, sizes.amax(1)
