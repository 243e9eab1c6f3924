"""What a systemic-risk screen is run with."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

from odni_torch.errors import require
from odni_torch.options.base import Count, Options, Probability, Seed, Share

Side = Literal["lower", "upper"]


@dataclass(frozen=True, kw_only=True)
class SystemicOptions(Options):
    """Options of `systemic`.

    Parameters
    ----------
    tail
        Share of days in an asset's two tails together, as in infer. Pairs are tested in one of the two.
    side
        lower finds pairs that crash together, and upper pairs that surge together.
    fdr
        False discovery rate at which pairs are selected.
    level
        Share of worst days that MES and CoVaR speak of.
    market_fall
        The fall of the market that LRMES and SRISK suppose.
    half_life
        Rows over which a return loses half its weight in the betas behind LRMES and SRISK.
    capital_ratio
        Share of its assets that a firm must hold as equity, for SRISK.
    reporting_lag
        Calendar days after its date from which a balance sheet counts. Give 0 if the dates are those of publication.
    window
        Also measure and rank within a rolling window of this many days, such as 250.
    step
        Days from one window to the next. The default is a tenth of the window.
    resamples
        Block-bootstrap resamples behind the ranks' intervals.
    seed
        Seed of the resamples and the clustering.
    min_events
        An asset with fewer tail days than this is set aside.
    """

    tail: Probability = 0.10
    side: Side = "lower"
    fdr: Share = 0.05
    level: Annotated[float, Gt(0), Lt(0.5)] = 0.05
    market_fall: Probability = 0.40
    half_life: Annotated[int, Ge(10), Le(10_000)] = 60
    capital_ratio: Probability = 0.08
    reporting_lag: Annotated[int, Ge(0), Le(365)] = 45
    window: Count | None = None
    step: Count | None = None
    resamples: Annotated[int, Ge(40), Le(10_000)] = 400
    seed: Seed = 0
    min_events: Annotated[int, Ge(2)] = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window or not self.step, "step moves a rolling window. Give window too, or drop step.")
        require(
            self.window is None or self.window >= self.days_needed,
            f"window is {self.window}, and {self.min_events} tail days at level {self.level} need "
            f"{self.days_needed}. Give a longer window, or a larger level.",
        )

    @property
    def days_needed(self) -> int:
        """The fewest days that put `min_events` of them below the quantile at `level`."""
        return math.floor((self.min_events - 1) / self.level + 1e-9) + 1
