"""What risk is modelled, forecast and scored with."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from odni_torch.options.base import Count, Options, Seed, Share
from odni_torch.options.infer import InferOptions

# The shares of days on which value at risk is exceeded.
LEVELS = (0.01, 0.05)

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
        checked = self.of_links()
        object.__setattr__(self, "tail", checked.tail)
        object.__setattr__(self, "lag", checked.lag)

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
    paths
        Simulated paths, for any forecast that looks more than one row ahead.
    seed
        Seed of the paths.
    """

    horizon: Horizon = 1
    paths: Paths = 10_000
    seed: Seed = 0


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
