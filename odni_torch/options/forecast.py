"""How a monitor's indicators are tested against an index. The defaults are those of Chan, Chu and So."""

from dataclasses import dataclass
from numbers import Integral

from odni_torch.errors import require

_LEAST = {"window": 1, "lags": 1, "joint_lags": 1, "folds": 2, "tail_window": 2, "placebos": 1, "seed": 0}
# The tests' work grows with the fourth power of the lags.
_MOST_LAGS = 22


@dataclass(frozen=True, kw_only=True)
class ForecastOptions:
    """Rolling Granger tests and one-day forecasts of an index's loss and absolute return.

    Parameters
    ----------
    density
        The column of the indicators that H1a uses.
    distance
        The column of the indicators that H1b uses. H2 uses both, and their product.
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
    window: int = 40
    lags: int = 5
    joint_lags: int = 3
    level: float = 0.10
    folds: int = 5
    tail_window: int = 100
    percentiles: tuple[float, ...] = (99.9, 99.0, 98.0)
    placebos: int = 19
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            require(
                isinstance(value, Integral) and int(value) >= least,
                f"{name} is {value!r}. Choose a whole number from {least} up.",
            )
        require(
            max(self.lags, self.joint_lags) <= _MOST_LAGS,
            f"lags and joint_lags are {self.lags} and {self.joint_lags}. Choose at most {_MOST_LAGS}.",
        )
        require(0 < self.level < 1, f"level is {self.level!r}. Choose a probability such as 0.10.")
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
