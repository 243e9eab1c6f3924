"""How a monitor's indicators are tested against an index. The defaults are those of Chan, Chu and So."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from odni_torch.errors import require
from odni_torch.options.base import Count, Options, Probability, Seed

# The tests' work grows with the fourth power of the lags.
Lags = Annotated[int, Ge(1), Le(22)]


@dataclass(frozen=True, kw_only=True)
class ForecastOptions(Options):
    """Rolling Granger tests and one-day forecasts of an index's loss and absolute return.

    Parameters
    ----------
    density
        The column of the indicators that H1a uses. Where a monitor left density empty, triggered_share stands in.
    distance
        The column of the indicators that H1b uses, or breadth in its place. H2 uses both, and their product.
    window
        Days behind each test and each forecast, those that serve only as lags included.
    lags
        The Granger tests try 1 to this many lags, and the forecasts use this many. At most 22.
    joint_lags
        Lags in the H2 forecast, which has four terms per lag.
    level
        Significance level of each Granger test.
    folds
        Time-series cross-validation folds that choose the LASSO penalty.
    tail_window
        Days over which the percentiles that mark tail days are taken.
    percentiles
        A forecast counts as a tail day's when the value on the day before it passed one of these.
    placebos
        How many times the Granger tests are repeated on white noise, and on the indicators shifted in time.
    seed
        Seed of the placebos.
    """

    density: str = "density"
    distance: str = "distance"
    window: Count = 40
    lags: Lags = 5
    joint_lags: Lags = 3
    level: Probability = 0.10
    folds: Annotated[int, Ge(2)] = 5
    tail_window: Annotated[int, Ge(2)] = 100
    percentiles: tuple[float, ...] = (99.9, 99.0, 98.0)
    placebos: Count = 19
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [self.percentiles] if isinstance(self.percentiles, int | float) else self.percentiles
        object.__setattr__(self, "percentiles", tuple(dict.fromkeys(map(float, given))))
        require(
            self.percentiles and all(50 <= percentile < 100 for percentile in self.percentiles),
            f"percentiles are {self.percentiles}. Choose values from 50 to under 100, such as 99.",
        )
        # H2's test keeps one degree of freedom, and each fold at least two rows.
        needed = max(5 * self.lags + 2, max(self.lags, self.joint_lags) + 2 * (self.folds + 1))
        require(
            self.window >= needed,
            f"window is {self.window}, and these lags and folds need {needed} days. Raise it, or lower them.",
        )
