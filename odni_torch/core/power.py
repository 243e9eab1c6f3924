"""How strong a link a sample could have shown."""

import math
from statistics import NormalDist

import torch

from odni_torch.core.significance import SIZE_MARGIN, normal_score

# What would be found this often counts as detectable.
POWER = 0.8
# The null model's fit takes up part of any link: about this many of the source's tail days, by simulation.
_LOST_TO_THE_FIT = 11


def detectable_lift(days: int, tests: int, tail: float, fdr: float) -> float:
    """The lift at which a lone link is found four times in five; infinite if no link would be.

    The link is a trigger: after the source's tail days, the target's probability of a tail day of the same
    sign is this many times the usual. `days` are the target's usable ones, `tests` counts those of all pairs,
    and `tail` is the share of days in both tails. A link that shifts the whole move shows at a smaller lift.
    """
    exposures, usual = days * tail, tail / 2
    if exposures < 1:
        return math.inf
    triggered = torch.linspace(0, 1, 2001, dtype=torch.float64, device="cpu")
    # The target's tails are fixed shares of all days, so triggered events leave fewer for chance.
    spontaneous = usual * (1 - triggered) / (1 - tail * triggered)
    same, opposite = triggered + (1 - triggered) * spontaneous, (1 - triggered) * spontaneous
    either, net = same + opposite, same - opposite

    variance = torch.full_like(triggered, exposures * tail * (1 - tail) ** 2)
    excess = exposures * (either - tail) - SIZE_MARGIN * variance
    size = normal_score(excess, variance, triggered.new_tensor(tail))
    sign = exposures * net / (exposures * either + tail).sqrt()
    normal = NormalDist()
    enough = (size + sign) * 0.5**0.5 >= normal.inv_cdf(POWER) - normal.inv_cdf(min(fdr / tests, 0.5))
    lift = (
        1 + (float(same[enough][0]) / usual - 1) * (1 + _LOST_TO_THE_FIT / exposures)
        if enough.any()
        else math.inf
    )
    return lift if lift * usual <= 1 else math.inf
