"""From fitted autoregressions to connectedness tables, whole and by frequency."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.autoregression.fitting import Autoregression
from odni_torch.errors import require


def variance_shares(
    model: Autoregression, horizon: int, cuts: Sequence[int] = ()
) -> Float[Tensor, "fit band asset asset"]:
    """Each source's share of each target's generalised forecast-error variance (Pesaran and Shin, 1998).

    A source's part is the sum of the target's squared responses, up to the horizon, to a shock of one standard
    deviation in that source, with the others moving as they usually do beside it. Those shocks overlap, so a
    target's parts are scaled to sum to 1 (Diebold and Yilmaz, 2012).

    Indexed ``[fit, band, target, source]``. Band 0 is the whole. With `cuts`, the bands of `band_names` follow,
    and sum to it.
    """
    if cuts:
        squares = _by_band(torch.stack(list(_responses(model, horizon))), cuts)
    else:
        squares = torch.zeros_like(model.noise)
        for response in _responses(model, horizon):
            squares.addcmul_(response, response)
        squares = squares[:, None]
    # Each target's own forecast variance cancels when its row is scaled.
    shares = squares / model.noise.diagonal(dim1=1, dim2=2)[:, None, None]
    return shares / shares[:, :1].sum(-1, keepdim=True)


def _responses(model: Autoregression, horizon: int) -> Iterator[Float[Tensor, "fit asset asset"]]:
    """Each target's response to a shock in each source, on the date of the shock and on each date after."""
    _, assets, lags, _ = model.slopes.shape
    slopes, recent = model.slopes.flatten(2).contiguous(), model.noise
    yield recent
    for _step in range(1, horizon):
        latest = slopes[..., : recent.shape[1]] @ recent
        recent = torch.cat([latest, recent[:, : (lags - 1) * assets]], 1) if lags > 1 else latest
        yield latest


def _by_band(
    responses: Float[Tensor, "step fit asset asset"], cuts: Sequence[int]
) -> Float[Tensor, "fit band asset asset"]:
    """Split each sum of squared responses among the frequencies of their Fourier transform (Parseval's theorem).

    This is Baruník and Křehlík's (2018) decomposition, on the grid of ``horizon + 1`` frequencies that their
    software uses. Only the few slow frequencies are transformed: the fastest band is what they leave.
    """
    horizon, flat = len(responses), responses.flatten(1)
    counts = slow_frequencies(horizon, cuts)
    steps = torch.arange(horizon, dtype=flat.dtype, device=flat.device)
    angles = steps[: counts[0], None] * steps * (2 * math.pi / (horizon + 1))
    power = (angles.cos() @ flat).square_() + (angles.sin() @ flat).square_()
    # Every frequency but 0 has a negative twin.
    power[1:] *= 2
    slower = [power[:count].sum(0) / (horizon + 1) for count in counts]
    whole = flat.square().sum(0)
    bands = [(wide - narrow).clamp_(min=0) for wide, narrow in pairwise([whole, *slower])]
    return torch.stack([whole, *bands, slower[-1]]).unflatten(1, responses.shape[1:]).transpose(0, 1)


def slow_frequencies(horizon: int, cuts: Sequence[int]) -> list[int]:
    """For each cut d, how many of the grid's frequencies lie below pi / d. The last frequency counts as pi."""
    last = (horizon + 1) // 2
    counts = [math.ceil(last / cut) for cut in cuts]
    require(
        len(set(counts)) == len(counts) and all(cut <= last for cut in cuts),
        f"a horizon of {horizon} is too short to tell apart bands cut at {', '.join(map(str, cuts))}. "
        "Give a longer horizon, at least twice the longest cut, or cuts that are further apart.",
    )
    return counts


def band_names(cuts: Sequence[int]) -> list[str]:
    """Shortest first. As in the literature, the frequencies from pi / d up are "1 to d" dates."""
    closed = [f"{low} to {high}" for low, high in pairwise([1, *cuts])]
    return [*closed, f"over {cuts[-1]}"] if cuts else []


def directions(tables: Any) -> tuple[Any, Any]:
    """What each series gives to the others and takes from them, in arrays or tensors ``[..., target, source]``."""
    own = tables.diagonal(0, -2, -1)
    return tables.sum(-2) - own, tables.sum(-1) - own


def total_of(tables: Any) -> Any:
    """Total connectedness: the mean of what a series takes from the others."""
    return directions(tables)[1].mean(-1)


def net_of(tables: Any) -> Any:
    given, taken = directions(tables)
    return given - taken
