"""What risk is modelled, forecast and scored with."""

import math
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from odni_torch.errors import require
from odni_torch.options.base import Count, Options, Probability, Seed, Share, ascending
from odni_torch.options.infer import InferOptions

# So many scenarios must lie beyond the value at risk.
_FEWEST_BEYOND = 5

Horizon = Annotated[int, Ge(1), Le(250)]
Paths = Annotated[int, Ge(500), Le(1_000_000)]


@dataclass(frozen=True, kw_only=True)
class RiskOptions(Options):
    """Options of the risk model.

    Parameters
    ----------
    tail
        Share of days that are an asset's crashes and surges together. With several shares, or scan, links are
        tested at each, and probabilities concern the one nearest 0.1.
    upper
        Share of days that are surges, if not half of tail.
    lower
        Share of days that are crashes, if not half of tail.
    adaptive
        Let the thresholds of a crash and a surge follow each asset's past volatility.
    lag
        Rows from a source's event to the target's, or several (1,2,3 or 1-5).
    fdr
        False discovery rate at which links enter the model.
    min_events
        An asset with fewer crashes and fewer surges than this is set aside.
    window
        The model learns from this many of the latest rows. Thresholds come from all rows.
    """

    tail: float | str | tuple[float, ...] = InferOptions.tail
    upper: Share | None = None
    lower: Share | None = None
    adaptive: bool = False
    lag: int | str | tuple[int, ...] = InferOptions.lag
    fdr: Share = InferOptions.fdr
    min_events: Count = InferOptions.min_events
    window: Annotated[int, Ge(250)] = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        links = self.of_links()
        object.__setattr__(self, "tail", links.tail)
        object.__setattr__(self, "lag", links.lag)

    def of_links(self) -> InferOptions:
        """The options that links are tested with."""
        return InferOptions.among(self.keywords())

    def usual_rates(self) -> tuple[float, float]:
        """Shares of days that are surges, and that are crashes."""
        options = self.of_links()
        return options.fit_sides


@dataclass(frozen=True, kw_only=True)
class PredictOptions(RiskOptions):
    """Options of `predict`.

    Parameters
    ----------
    horizon
        Rows over which losses add up. Probabilities of a crash or a surge always concern one row.
    levels
        Shares of outcomes beyond the value at risk. A 97.5% expected shortfall is the level 0.025.
    paths
        The number of scenarios, from which a portfolio's figures and those over a horizon are read.
    seed
        Seed of the scenarios.
    """

    horizon: Horizon = 1
    levels: tuple[float, ...] = (0.01, 0.05)
    paths: Paths = 10_000
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels is not PredictOptions.levels:
            object.__setattr__(self, "levels", ascending("levels", self.levels, Probability))
        require(self.levels, "levels is empty. Give at least one, such as 0.01.")
        lowest, highest = self.levels[0], self.levels[-1]
        require(
            highest < 0.5,
            f"levels holds {highest:g}. A level is the share of outcomes beyond the value at risk, and is "
            f"under 0.5: for {100 * highest:g}% confidence, give {1 - highest:.6g}.",
        )
        require(
            lowest * self.paths >= _FEWEST_BEYOND,
            f"the level {lowest:g} needs at least {math.ceil(_FEWEST_BEYOND / lowest):,} scenarios. Raise paths.",
        )


@dataclass(frozen=True, kw_only=True)
class WalkForwardOptions(PredictOptions):
    """Options of `walk_forward`.

    Parameters
    ----------
    first
        Rows before the first forecast. The default is half of them.
    refit
        Rows between fits.
    """

    paths: Paths = 1000
    first: Count | None = None
    refit: Count = 250
