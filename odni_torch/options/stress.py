"""What a stress test is run with."""

from dataclasses import dataclass

from odni_torch.options.base import Seed
from odni_torch.options.book import BookOptions


@dataclass(frozen=True, kw_only=True)
class StressOptions(BookOptions):
    """Options of `stress`.

    Parameters
    ----------
    next_day
        Also forecast the day after each scenario. That takes a risk model, which is fitted unless one is given.
    seed
        Seed of the model's scenarios, and of the estimates for short histories.
    """

    next_day: bool = True
    seed: Seed = 0
