"""Four readings of a target's day, from z: its return over the scale that its null model expects.

Each is sensitive to a different kind of link.

======== ================================================ ===========================================
Size     1 if z lies in either of its own tails           A source that makes tail days likelier
Excess   How far z goes beyond its 5% quantiles           Rare triggers of large jumps, of either sign
Sign     1 in the upper tail and -1 in the lower          A source that pushes the target into one tail
Graded   z itself, clipped                                A source that shifts the whole move
======== ================================================ ===========================================
"""

import torch
from jaxtyping import Float
from torch import Tensor

SIZE, EXCESS, SIGN, GRADED = range(4)
RESPONSES = 4
# Graded and excess are in units of each side's 5% quantile. Graded stops at 1.5 of them.
GRADED_TAIL, GRADED_CLIP = 0.05, 1.5
# Excess starts at that quantile, and stops rising where one day would weigh too much.
EXCESS_FROM, EXCESS_CLIP = 1.0, 1.6
# A tail begins over this width, not at a step, so that rounding cannot tip a whole event in or out.
TAIL_EDGE = 0.1
_BINS, _PARTS_OF_A_DAY = 512, 1024


def binned_quantiles(
    z: Float[Tensor, "series day"], usable: Float[Tensor, "series day"], shares: list[float]
) -> Float[Tensor, "series share"]:
    """Quantiles of the usable days, to about 0.01, from a histogram.

    That is several times as fast as the exact quantiles of `core.tails`, which sort. The bins are even in the
    logistic function of z, so that all values fit. Each day is shared between its two nearest bins, which makes
    the result continuous in the data.
    """
    place = (z / 2).sigmoid_().mul_(_BINS - 2)
    low = place.long()
    # In whole parts of a day: fractions would add up differently in each order that a GPU takes them.
    parts = usable * _PARTS_OF_A_DAY
    counter = torch.int32 if z.shape[-1] * _PARTS_OF_A_DAY < 2**31 else torch.int64
    whole, spilt = (
        low.new_zeros(len(z), _BINS, dtype=counter).scatter_add_(1, low, weight.to(counter))
        for weight in (parts, place.frac_().mul_(parts))
    )
    through = whole.cumsum(-1).sub_(spilt).to(z.dtype).div_(_PARTS_OF_A_DAY)
    rank = through[:, -1:] * z.new_tensor(shares) + 0.01
    above = torch.searchsorted(through, rank).clamp_(1, _BINS - 1)
    before, after = through.gather(1, above - 1), through.gather(1, above)
    place = above - 0.5 + (rank - before) / (after - before).clamp(min=1e-6)
    return 2 * (place / (_BINS - 2)).logit(1e-4)


def read_responses(
    z: Float[Tensor, "series day"], usable: Float[Tensor, "series day"], depths: tuple[float, ...]
) -> Float[Tensor, "series depth 4 day"]:
    """The four responses at each depth, whose two tails are even. They are 0 on days that do not count.

    Excess and graded are the same at every depth. `z` is overwritten.
    """
    shares = [0.5, GRADED_TAIL, 1 - GRADED_TAIL]
    shares += [share for depth in depths for share in (depth / 2, 1 - depth / 2)]
    median, low, high, *cuts = binned_quantiles(z, usable, shares).T[..., None]
    responses = z.new_empty(len(z), len(depths), RESPONSES, z.shape[-1])
    z.sub_(median)

    for at_depth, lower, upper in zip(responses.unbind(1), cuts[::2], cuts[1::2], strict=True):
        up = torch.add(0.5 - (upper - median) / TAIL_EDGE, z, alpha=1 / TAIL_EDGE).clamp_(0, 1)
        down = torch.sub(0.5 + (lower - median) / TAIL_EDGE, z, alpha=1 / TAIL_EDGE).clamp_(0, 1)
        torch.add(up, down, out=at_depth[:, SIZE]).mul_(usable)
        torch.sub(up, down, out=at_depth[:, SIGN]).mul_(usable)

    per_rise, per_fall = (1 / reach.clamp(min=0.05) for reach in (high - median, median - low))
    size = z.mul_(usable).abs()
    graded = z.mul_((per_rise + per_fall) / 2).addcmul_(size, (per_rise - per_fall) / 2)
    excess = torch.abs(graded, out=size).sub_(EXCESS_FROM).clamp_(0, EXCESS_CLIP)
    responses[:, :, EXCESS] = excess.div_(_typical_step(excess))[:, None]
    responses[:, :, GRADED] = graded.clamp_(-GRADED_CLIP, GRADED_CLIP)[:, None]
    return responses


def _typical_step(excess: Float[Tensor, "series day"]) -> Float[Tensor, "series 1"]:
    """The unit in which a sum of excesses is as skewed as a count of rare events: E[g^3] / E[g^2].

    In this unit the far tail of the binomial law serves for excess as it does for size.
    """
    squares = excess.square()
    total = squares.sum(-1, keepdim=True)
    return (squares.mul_(excess).sum(-1, keepdim=True) + 1e-6) / (total + 1e-6)
