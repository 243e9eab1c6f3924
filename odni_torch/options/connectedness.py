"""What connectedness is measured with."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from odni_torch.errors import require
from odni_torch.options.base import Count, Options


@dataclass(frozen=True, kw_only=True)
class ConnectednessOptions(Options):
    """Options of `connectedness`.

    Parameters
    ----------
    lags
        Lags of the vector autoregression.
    horizon
        Dates ahead at which the forecast errors are divided among the series.
    window
        Also measure within a rolling window of this many dates, such as 200.
    step
        Dates from one window to the next. The last window always ends on the last date.
    """

    lags: Annotated[int, Ge(1), Le(100)] = 4
    horizon: Annotated[int, Ge(1), Le(1000)] = 10
    window: Count | None = None
    step: Count = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window or self.step == 1, "step moves a rolling window. Give window too, or drop step.")

    def dates_needed(self, series: int) -> int:
        """The fewest dates that leave the autoregression of this many series a residual."""
        return self.lags * (series + 1) + 2
