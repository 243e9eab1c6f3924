"""The two ways to select channel links, and the mean lifts that they are judged by.

A link here is a pair, a channel and the pair's best lag.
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.lifts import lift, target_rates
from odni_torch.core.weights import CHANNELS, by_channel, without_diagonal
from odni_torch.network import Fit, Links, Network
from odni_torch.network.selection import Rule
from odni_torch.options.infer import InferOptions
from odni_torch.options.validation import PAPER_SHARE

SELECTIONS = ("top", "fdr")
Mask = Bool[Tensor, "run lag 4 asset asset"]
Values = Float[Tensor, "run lag 4 asset asset"]


def weight_rule(options: InferOptions) -> Rule:
    """The selection called top: the options' rule by weight, or else the paper's."""
    rule = Rule.of(options)
    return rule if rule.by_weight else Rule("share", PAPER_SHARE)


def top_links(weights: Values, rule: Rule) -> Mask:
    """The paper's selection, by weight within each channel."""
    weight, lag = weights.max(1, keepdim=True)
    return rule.select_matrices(weight) & (
        lag == torch.arange(weights.shape[1], device=lag.device).view(-1, 1, 1, 1)
    )


def weights_and_lifts(fit: Fit) -> tuple[Values, Values]:
    """Every pair's weight and lift in a fit of a batch of markets."""
    runs, channels = fit.rate.shape
    shape = (runs, len(fit.lags), 4, channels // 2, channels // 2)
    return fit.channels.view(shape), lift(by_channel(fit.p_cond).view(shape), target_rates(fit.rate))


def significant_links(links: Links, lags: tuple[int, ...], fdr: float) -> Mask:
    """The channel links that pass the false discovery rate."""
    selected = Rule("fdr", fdr).select_matrices(links.channel_q_value)
    return selected[:, None] & (links.lag[:, None, None] == links.lag.new_tensor(lags).view(-1, 1, 1, 1))


def links_of(network: Network, rule: Rule) -> dict[str, Mask]:
    """Both selections, as they are in a network that is fitted and tested already."""
    channels = 2 * len(network.assets)
    weights = torch.from_numpy(network.channel_weights.to_numpy(copy=True)).view(channels, -1, channels)
    top = top_links(without_diagonal(by_channel(weights.transpose(0, 1)))[None], rule)
    table, significant = network.channel_edges(), torch.zeros_like(top)
    lag, channel = map(network.lags.index, table["lag"]), map(list(CHANNELS).index, table["channel"])
    target, source = (network.assets.get_indexer(table[end]) for end in ("target", "source"))
    significant.numpy()[0, list(lag), list(channel), target, source] = True
    return {"top": top, "fdr": significant}


def mean_over(values: Values, chosen: Bool[Tensor, "#run lag 4 asset asset"]) -> Float[Tensor, "run 4"]:
    """Each channel's mean over the chosen links that have a value; NaN if there are none."""
    chosen = chosen & values.isfinite()
    return torch.where(chosen, values, 0).sum((1, 3, 4)) / chosen.sum((1, 3, 4))
