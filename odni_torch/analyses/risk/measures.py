"""Risk measures of equally likely scenarios: value at risk, expected shortfall, and their derivatives.

Each is a weighted sum of the worst scenarios' profits. Of n scenarios, the one of rank k (from 0) stands for the
probabilities from k / n to (k + 1) / n. So the value at risk interpolates between the middles of those shares, and
the shortfall is the mean over all of them up to the level. Losses are positive.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.tails import ascending

# So many holdings are searched for the best trade, whose size is found to a thousandth of the holding.
_CANDIDATES, _HALVINGS = 3, 10
# A table is sorted in pieces of this many cells, so that it is never copied whole.
_PIECE = 2**21


def losses(
    profit: Float[Tensor, "*batch scenario"], levels: Sequence[float]
) -> Float[Tensor, "level 2 *batch"]:
    """Value at risk, then expected shortfall, at each level."""
    on_ranks = _rank_weights(profit, levels, depth=max(levels))
    worst = ascending(profit)[0][..., : on_ranks.shape[-1]].double()
    return -(worst @ on_ranks.flatten(0, 1).T).movedim(-1, 0).unflatten(0, (len(levels), 2))


def losses_of_each(
    returns: Float[Tensor, "asset scenario"],
    amounts: Float[Tensor, " asset"],
    levels: Sequence[float],
    beside: Tensor | float = 0.0,
) -> Float[Tensor, "level 2 asset"]:
    """`losses` of each of the `amounts`, held alone or `beside` some other profit."""
    size = max(_PIECE // returns.shape[-1], 1)
    pieces = zip(returns.split(size), amounts.float()[:, None].split(size), strict=True)
    return torch.cat([losses((piece * held).add_(beside), levels) for piece, held in pieces], -1)


def marginal_losses(
    returns: Float[Tensor, "asset scenario"], amounts: Float[Tensor, " asset"], levels: Sequence[float]
) -> Float[Tensor, "level 2 asset"]:
    """The derivatives of a book's value at risk and expected shortfall by each of its `amounts`.

    Times the amounts, they add up to the book's figures (Euler's rule). The shortfall's derivative is the asset's
    mean loss in the book's worst scenarios. That of the value at risk is its expected loss given that the book
    loses just so much. One scenario would say little of that, so it is read off a straight line through the
    scenarios within half the level of that one.
    """
    on_ranks = _rank_weights(returns, levels, depth=1.5 * max(levels))
    ranked = (amounts.float() @ returns).topk(on_ranks.shape[-1], largest=False).indices
    worst = returns[:, ranked].double()
    profit, (on_quantile, on_shortfall) = amounts.double() @ worst, on_ranks.unbind(1)

    count = worst.new_tensor(levels)[:, None] * returns.shape[-1]
    rank = torch.arange(len(profit), device=profit.device) + 0.5
    near = ((rank - count).abs() <= count / 2).double()
    near /= near.sum(-1, keepdim=True)
    centre = (near @ profit)[:, None]
    offsets = profit - centre
    reach = ((on_quantile @ profit)[:, None] - centre) / (near * offsets.square()).sum(-1, keepdim=True)
    on_line = near * (1 + reach.nan_to_num_(0, 0, 0) * offsets)
    return -torch.stack([on_line, on_shortfall], 1) @ worst.T


class Trade(NamedTuple):
    """A `change` in the amount of the holding at the position `asset`, and the shortfall that it leaves."""

    asset: Int[Tensor, ""]
    change: Float[Tensor, ""]
    shortfall: Float[Tensor, ""]


def best_trade(
    returns: Float[Tensor, "asset scenario"], amounts: Float[Tensor, " asset"], level: float, parts: Tensor
) -> Trade:
    """The trade in one holding, from closing it to doubling it, that cuts the expected shortfall most.

    `parts` are the holdings' parts of the shortfall. A positive one says to close the holding, and a negative one
    to add to it. That slope and the shortfall after the whole trade fix a parabola, whose lowest point tells the
    few holdings that can cut most. The shortfall is convex in each amount, so bisection then finds their best sizes.
    """
    book, whole, slope = amounts.float() @ returns, -parts.sign() * amounts, parts.abs()
    after_whole = losses_of_each(returns, whole, [level], beside=book)[0, 1]
    curvature = (after_whole - parts.sum() + slope).clamp(min=0)
    lowest = (slope / (2 * curvature)).nan_to_num_(0).clamp_(max=1)
    cuts = lowest * (slope - curvature * lowest)
    tried = cuts.topk(min(_CANDIDATES, len(cuts))).indices

    trades = returns[tried] * whole[tried, None].float()
    last = math.ceil(level * len(book)) - 1
    share = torch.ones_like(trades[:, :1])
    for halving in range(1, _HALVINGS + 1):
        smaller = share - 0.5**halving
        profit = torch.addcmul(book, trades, smaller)
        more_helps = (trades * (profit <= ascending(profit)[0][:, last, None])).sum(-1, keepdim=True) > 0
        share = share.where(more_helps, smaller)
    # Where even the least trade does not help, none is best.
    share.masked_fill_(share <= 0.5**_HALVINGS, 0)
    shortfall, best = losses(torch.addcmul(book, trades, share), [level])[0, 1].min(0, keepdim=True)
    return Trade(tried[best][0], (share[best, 0] * whole[tried[best]])[0], shortfall[0])


def _rank_weights(table: Tensor, levels: Sequence[float], depth: float) -> Float[Tensor, "level 2 rank"]:
    """Weights on the worst share `depth` of the table's scenarios that give the quantile, and the mean below it."""
    scenarios = table.shape[-1]
    count = torch.tensor(levels, dtype=torch.float64, device=table.device)[:, None] * scenarios
    rank = torch.arange(min(math.ceil(depth * scenarios) + 1, scenarios), device=table.device)
    quantile = (1 - (rank - (count - 0.5).clamp(min=0)).abs()).clamp(min=0)
    return torch.stack([quantile, (count - rank).clamp(0, 1) / count], 1)
