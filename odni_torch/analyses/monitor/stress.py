"""The two market-wide indicators, breadth and triggered share, with windows as a batch axis."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, Integer
from torch import Tensor

from odni_torch.analyses.monitor.alerts import HALF_LIFE
from odni_torch.analyses.monitor.tail_days import tail_days
from odni_torch.analyses.monitor.triggered import TiedModel
from odni_torch.analyses.monitor.windows import Windows
from odni_torch.core.problems import count_true
from odni_torch.execution.chunks import CPU_PIECE_BYTES, chunk_size
from odni_torch.execution.stores import Arrays
from odni_torch.execution.threads import side_by_side
from odni_torch.options.monitor import MonitorOptions

# This many consecutive windows share one search for their extreme days.
_WINDOWS_A_SPAN = 32
# The share of days on which a price must change.
_LEAST_MOVING = 0.1
_WHAT = "monitoring one window"


def measure(windows: Windows, ends: np.ndarray, device: torch.device, memory_bytes: int) -> Arrays:
    """The indicators [end] of the windows that end on these rows."""
    options = windows.options
    days, each = options.days, _window_bytes(options, len(windows.assets))
    at_once = chunk_size(each, memory_bytes, device, _WHAT)
    per_span = min(_WINDOWS_A_SPAN, at_once)
    span, offset = np.divmod(ends - ends[0], per_span)
    spans, span = np.unique(span, return_inverse=True)
    # The last span may reach past the data. It then repeats the last row, in windows that are not wanted.
    rows = (ends[0] + per_span * spans[:, None] + np.arange(1 - days, per_span)).clip(
        max=len(windows.values) - 1
    )
    shuffled = torch.as_tensor(np.random.default_rng(options.seed).permutation(days), device=device)

    def work(part: slice) -> dict[str, Tensor]:
        members = windows.members[rows[part, days - 1 :].ravel()]
        used = members.any(0) if members.any() else slice(None)
        returns = torch.as_tensor(windows.values[rows[part]][..., used], device=device).mT.contiguous()
        present = _by_window(~returns.isnan(), days)
        taking_part = _moving(returns, days) & torch.as_tensor(members[:, used], device=device)
        observed = present & taking_part[..., None]
        counts = count_true(observed, -1).int()
        model = TiedModel(tail_days(returns, counts, days, options.tail / 2), observed)
        moved = count_true(_by_window(returns.abs() > 0, days) & observed, 1)
        found = _indicators(model, moved, shuffled if options.floors else None, options.lag)
        return found | {"moving_assets": taking_part.sum(-1)}

    pieces = list(
        side_by_side(
            work, len(spans), each * per_span, memory_bytes, device, "Stress", _WHAT, CPU_PIECE_BYTES
        )
    )
    wanted = span * per_span + offset
    return {name: torch.cat([piece[name] for piece in pieces]).cpu().numpy()[wanted] for name in pieces[0]}


def _by_window(flags: Bool[Tensor, "span asset time"], days: int) -> Bool[Tensor, "window asset day"]:
    return flags.unfold(2, days, 1).transpose(1, 2).flatten(0, 1)


def _moving(returns: Float[Tensor, "span asset time"], days: int) -> Bool[Tensor, "window asset"]:
    """Whether a price changes in both the first and the last quarter of each window.

    After a price that was filled in until its listing, or pegged, every fall would be an extreme one.
    """
    quarter = days // 4
    totals = torch.nn.functional.pad((returns.abs() > 0).cumsum(-1), (1, 0))
    moves = totals[..., quarter:] - totals[..., :-quarter]
    fewest = torch.minimum(moves[..., : quarter - days], moves[..., days - quarter :])
    return (fewest >= _LEAST_MOVING * quarter).mT.flatten(0, 1)


def _window_bytes(options: MonitorOptions, assets: int) -> int:
    events = int(2 * options.days * options.tail) + 2
    return assets * (8 * options.days + 50 * events + 24 * _WINDOWS_A_SPAN) + 500 * options.days


def _indicators(
    model: TiedModel, moved: Integer[Tensor, "window day"], shuffled: Int[Tensor, " day"] | None, lag: int
) -> dict[str, Tensor]:
    """Breadth and the triggered share. A floor takes whole days in the `shuffled` order, and so keeps dependence.

    An unchanged price is no evidence of calm, since a feed may have frozen. So breadth divides by the prices that
    `moved`, scaled up to the window's number of returns, which keeps its usual level at the tail's share.
    """
    in_order = torch.arange(model.days, device=model.trading.device)
    falling = model.in_tail[:, 0].double()
    trading = moved * (model.trading.sum(-1, True).double() / moved.sum(-1, True).clamp(min=1))
    weights = 0.5 ** (in_order.flip(0).double() / HALF_LIFE)
    weights /= weights.sum()
    found = {
        "triggered_share": model.triggered_share(in_order, lag),
        "breadth": _breadth(falling, trading, weights),
        "rising_breadth": _breadth(model.in_tail[:, 1].double(), trading, weights),
    }
    if shuffled is not None:
        usual = trading.mean(-1)
        noise = falling.std(-1) / usual * weights.norm()
        found |= {
            "triggered_share_floor": model.triggered_share(shuffled, lag),
            "breadth_floor": _breadth(falling[:, shuffled], trading[:, shuffled], weights),
            # Once most assets have stopped trading, the window no longer says how noisy breadth is.
            "breadth_noise": noise.where((trading @ weights > usual / 2) & (noise > 0), torch.nan),
        }
    return found


def _breadth(
    in_tail: Float[Tensor, "window day"], trading: Float[Tensor, "window day"], weights: Float[Tensor, " day"]
) -> Float[Tensor, " window"]:
    # A ratio of sums, so that a day on which few assets trade counts for little.
    return (in_tail @ weights) / (trading @ weights).clamp(min=1e-300)
