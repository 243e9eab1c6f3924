"""The three readings of a target's day, from its return over its scale.

*Size* is whether it lies in either tail, *sign* is up minus down, and *graded* is the move itself, clipped.
"""

import torch
from jaxtyping import Float
from torch import Tensor

SIZE, SIGN, GRADED = range(3)
# Graded is in units of each side's 5% quantile, and stops here.
GRADED_TAIL, GRADED_CLIP = 0.05, 1.5
# A tail begins over this width, not at a step, so that rounding cannot tip a whole event in or out.
TAIL_EDGE = 0.1
_BINS = 512


def quantiles(
    z: Float[Tensor, "series day"], usable: Float[Tensor, "series day"], shares: list[float]
) -> Float[Tensor, "series share"]:
    """Quantiles of the usable days, to about 0.01, from a histogram: several times faster than selection."""
    place = (z / 2).sigmoid_().mul_(_BINS - 2)
    low = place.long()
    # Each value is shared between the two nearest bins, which makes the result continuous in the data.
    whole, spilt = (
        z.new_zeros(len(z), _BINS).scatter_add_(1, low, weight)
        for weight in (usable, place.frac_().mul_(usable))
    )
    through = whole.cumsum(-1).sub_(spilt)
    rank = through[:, -1:] * z.new_tensor(shares) + 0.01
    above = torch.searchsorted(through, rank).clamp_(1, _BINS - 1)
    before, after = through.gather(1, above - 1), through.gather(1, above)
    place = above - 0.5 + (rank - before) / (after - before).clamp(min=1e-6)
    return 2 * (place / (_BINS - 2)).logit(1e-4)


def write_responses(
    z: Float[Tensor, "series day"],
    usable: Float[Tensor, "series day"],
    depths: tuple[float, ...],
    out: Float[Tensor, "series depth 3 day"],
) -> None:
    """Size, sign and graded at each depth, whose two tails are even. They are 0 on days that do not count."""
    shares = [0.5, GRADED_TAIL, 1 - GRADED_TAIL]
    shares += [share for depth in depths for share in (depth / 2, 1 - depth / 2)]
    median, low, high, *cuts = quantiles(z, usable, shares).T[..., None]
    z = z - median
    rise, fall = (1 / spread.clamp(min=0.05) for spread in (high - median, median - low))
    graded = (z * ((rise + fall) / 2)).addcmul_(z.abs(), (rise - fall) / 2).clamp_(-GRADED_CLIP, GRADED_CLIP)

    out[:, :, GRADED] = graded.mul_(usable)[:, None]
    for position, (lower, upper) in enumerate(zip(cuts[::2], cuts[1::2], strict=True)):
        up = torch.add(0.5 - (upper - median) / TAIL_EDGE, z, alpha=1 / TAIL_EDGE).clamp_(0, 1).mul_(usable)
        down = torch.sub(0.5 + (lower - median) / TAIL_EDGE, z, alpha=1 / TAIL_EDGE).clamp_(0, 1).mul_(usable)
        torch.add(up, down, out=out[:, position, SIZE])
        torch.sub(up, down, out=out[:, position, SIGN])
