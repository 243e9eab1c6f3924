"""A small fictional market whose links are known, for a first look."""

from typing import TYPE_CHECKING

import torch

from odni_torch.execution.seeds import Streams
from odni_torch.options.simulation import TriggerOptions
from odni_torch.simulation.markets import DAILY_VOLATILITY, Parts
from odni_torch.simulation.settings import Settings
from odni_torch.simulation.triggers import add_jumps

if TYPE_CHECKING:
    import pandas as pd

_REGIONS = ("North", "East", "South")
_SECTORS = ("Banks", "Energy", "Tech", "Retail")
_DAYS = 5_000
# Source, then target.
_LINKS = (
    ("North Banks", "North Retail"),
    ("North Banks", "East Banks"),
    ("North Banks", "South Banks"),
    ("North Tech", "East Tech"),
    ("East Banks", "East Retail"),
    ("East Tech", "South Tech"),
    ("South Energy", "North Energy"),
    ("South Energy", "East Energy"),
)


def demo_market(seed: int = 0) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """Daily returns of 12 simulated sectors in three regions, and the 8 links planted in them.

    All share a market factor and volatility, so most pairs look linked to a plain test.

    Parameters
    ----------
    seed
        It fixes the returns. The links are the same for every seed.

    Returns
    -------
    returns : DataFrame
        A row per weekday and a column per sector.
    links : DataFrame
        The columns source, target, lag, probability and jump.

    Examples
    --------
    >>> returns, links = odni.demo_market()
    """
    import pandas as pd

    cpu = torch.device("cpu")
    names = [f"Sim {region} {sector}" for region in _REGIONS for sector in _SECTORS]
    streams = Streams.of(seed, [0], cpu).child("demo")
    parts = Parts(streams, _DAYS, len(names), 8.0)
    regions = parts.noise("regions", len(_REGIONS)).repeat_interleave(len(_SECTORS), -1)
    moves = parts.own(parts.noise("own", len(names))) + 0.6 * (
        parts.factor(parts.noise("market", 1)) + regions
    )
    returns = moves * parts.common_volatility() * (0.7 * DAILY_VOLATILITY)

    triggers = TriggerOptions(links=len(_LINKS), trigger_probability=0.3)
    links = pd.DataFrame([[f"Sim {name}" for name in link] for link in _LINKS], columns=["source", "target"])
    pairs = torch.tensor(
        [[[names.index(name) for name in links[end]]] for end in ("target", "source")], device=cpu
    )
    add_jumps(returns, pairs, Settings([triggers], cpu), streams)

    days = pd.date_range("2005-01-03", periods=_DAYS // 5 * 7, name="date")
    return (
        pd.DataFrame(returns[0].numpy(), index=days[days.day_of_week < 5], columns=names),
        links.assign(lag=triggers.trigger_lag, probability=triggers.trigger_probability, jump=triggers.jump),
    )
