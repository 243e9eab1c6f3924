"""How many of the paper's events a target's volatility alone predicts after each source's.

A source's tail days fall in turbulent times, when the target's are likelier too. The events that did follow, over
this expected count, are a pair's adjusted lift.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.history import History
from odni_torch.core.indicators import as_floats


def expected_events(
    history: History, targets: Int[Tensor, " target"], scale: Float[Tensor, "problem day"]
) -> Float[Tensor, "problem depth 2 column"]:
    """The expected count of each of the target's tails, over each source column's days at risk.

    A logistic law turns each day's scale into a probability, ``sigmoid(threshold / scale)``. The threshold is
    adjusted until the probabilities nearly add up to the observed events, and a last factor makes them do so.
    """
    timing = history.timing
    moved, seen = (flags.index_select(1, targets) for flags in (history.moved, history.seen))
    at_risk = as_floats(timing.past(moved, 0) & timing.past(seen, timing.first))
    calm = 1 / scale.view_as(at_risk)
    if history.past_size is not None:
        calm *= timing.past(history.past_size.index_select(1, targets), 0).nan_to_num(1)
    days = at_risk.sum(-1, keepdim=True).clamp(min=1)
    typical = (calm * at_risk).sum(-1, keepdim=True).clamp(min=1e-6) / days

    sums = []
    for depth in range(len(history.depths)):
        tails = history.tails(targets, depth).transpose(1, 2)
        counts = timing.past(tails, 0).sum(-1)
        log_odds = (counts.mean(-1, keepdim=True) / days).logit(1e-6)
        threshold = log_odds / typical
        for _ in range(2):
            probability = (calm * threshold).sigmoid_().mul_(at_risk)
            total = probability.sum(-1, keepdim=True).clamp(min=1e-6)
            threshold *= log_odds / (total / days).logit(1e-6)
        # A target that is in a tail already is not at risk of it (Eq. 10).
        probability = probability[:, :, None]
        quiet = torch.addcmul(probability, probability, timing.past(tails, timing.first), value=-1)
        on_events = history.sources.sums_at(quiet.flatten(1, 2), depth).unflatten(1, (-1, 2))
        sums.append((on_events * (counts / total)[..., None]).flatten(0, 1))
    return torch.stack(sums, 1)
