"""What connectedness is measured with."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from odni_torch.errors import require
from odni_torch.options.base import Count, Options, Probability, Seed, Whole, ascending

Criterion = Literal["aic", "bic", "hq"]
Forgetting = Annotated[float, Ge(0.9), Le(1)]
_Cut = Annotated[int, Ge(2)]

# A quantile is fitted only if this many rows are expected beyond it, besides those that its coefficients use up.
_ROWS_BEYOND = 3
_FEWEST_REPLICATES = 10


@dataclass(frozen=True, kw_only=True)
class ConnectednessOptions(Options):
    """Options of `connectedness`.

    Parameters
    ----------
    lags
        Lags of the vector autoregression, or the information criterion that chooses them: aic, bic or hq. The
        default is 4, or 1 with a quantile or the model tvp, as in the papers that introduced each.
    horizon
        Dates ahead at which the forecast errors are divided among the series. The default is 10, or 100 with bands.
    window
        Also measure within a rolling window of this many dates, such as 200.
    step
        Dates from one window to the next. The last window always ends on the last date.
    quantile
        Fit this quantile of each series, such as 0.05, in place of its mean; or several, such as 0.05,0.5,0.95.
    bands
        Also split each figure by frequency, at these numbers of dates: 5 gives "1 to 5" and "over 5".
    model
        var has fixed coefficients. tvp lets them drift, and gives a total for every date without a window.
    forgetting
        For tvp, the share of what is known about the coefficients that is kept from one date to the next.
    decay
        For tvp, the same for the covariance of the surprises.
    prior
        For tvp, the number of first dates whose least-squares fit starts the filter.
    pairwise
        Also keep each pair's net figure for every window or date.
    surrogates
        Copies of the series, moved out of step, that give the floor and test the total against it.
    bootstrap
        Refits that give the intervals, without which no giver is named. They are balanced in rounds of 20, so that
        one round does the work of hundreds of free draws.
    seed
        Seed of the surrogates and the bootstrap.
    """

    lags: Annotated[int, Ge(1), Le(100)] | Criterion | None = None
    horizon: Annotated[int, Ge(1), Le(1000)] | None = None
    window: Count | None = None
    step: Count = 1
    quantile: float | str | tuple[float, ...] | None = None
    bands: int | str | tuple[int, ...] | None = None
    model: Literal["var", "tvp"] = "var"
    forgetting: Forgetting = 0.99
    decay: Forgetting = 0.99
    prior: Count = 200
    pairwise: bool = False
    # With fewer, no total could pass a test at 5%.
    surrogates: Annotated[int, Ge(19)] = 19
    bootstrap: Whole = 20
    seed: Seed = 0

    def __post_init__(self) -> None:
        # Plain, hashable values, whether they came as lists, NumPy scalars or text.
        object.__setattr__(self, "quantile", self.levels or None)
        object.__setattr__(self, "bands", self.cuts or None)
        super().__post_init__()
        # A result records the defaults that applied.
        object.__setattr__(self, "lags", self.order)
        object.__setattr__(self, "horizon", self.steps_ahead)

        if self.drifts:
            self.refuse(
                ["window", "step", "quantile"], "with the model tvp, which fits the mean on every date"
            )
        else:
            self.refuse(["forgetting", "decay", "prior"], "without the model tvp")
        require(self.window or self.step == 1, "step moves a rolling window. Give window too, or drop step.")
        require(
            self.window or self.drifts or not self.pairwise,
            "pairwise keeps the pairs of every window. Give window too, or drop pairwise.",
        )
        require(
            not self.bootstrap or self.bootstrap >= _FEWEST_REPLICATES,
            f"bootstrap is {self.bootstrap}. Give {_FEWEST_REPLICATES} or more, or 0 for no intervals.",
        )

    @property
    def drifts(self) -> bool:
        return self.model == "tvp"

    @property
    def order(self) -> int | Criterion:
        """`lags`, or its default."""
        return self.lags or (1 if self.drifts or self.quantile else 4)

    @property
    def fewest_lags(self) -> int:
        return self.order if isinstance(self.order, int) else 1

    @property
    def steps_ahead(self) -> int:
        """`horizon`, or its default."""
        return self.horizon or (100 if self.bands else 10)

    @property
    def dates_behind(self) -> int:
        """How many dates a total over time mostly rests on."""
        return self.window or self.prior

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles, lowest first; none for the mean."""
        return () if self.quantile is None else ascending("quantile", self.quantile, Probability)

    @property
    def cuts(self) -> tuple[int, ...]:
        """Where the bands are cut, shortest first."""
        return () if self.bands is None else ascending("bands", self.bands, _Cut)

    def dates_needed(self, series: int) -> int:
        """The fewest dates that leave the autoregression of this many series a residual, and a quantile its tail."""
        tails = [min(level, 1 - level) for level in self.levels]
        spare = math.ceil(round(_ROWS_BEYOND / min(tails), 6)) if tails else 1
        return self.fewest_lags * (series + 1) + 1 + spare
