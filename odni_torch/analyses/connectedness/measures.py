"""What is known about one connectedness table: the figures of one quantile, or of the mean, in one band."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from odni_torch.autoregression.decomposition import total_of
from odni_torch.options.connectedness import ConnectednessOptions

GIVES_MOST, GIVES, UNCLEAR, TAKES, TAKES_MOST = "gives most", "gives", "unclear", "takes", "takes most"


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """What the bootstrap shows. Each interval is a last axis of two, at 95%.

    Attributes
    ----------
    total, net, pairs
        Of the total, each series' net figure, and each pair's, ``[target, source]``.
    roles
        Whether each series is shown to give or to take on balance, and to do so most.
    clear_pairs
        Where the source is shown to give the target more than it takes from it.
    """

    total: np.ndarray
    net: np.ndarray
    pairs: np.ndarray
    roles: list[str]
    clear_pairs: np.ndarray


@dataclass(frozen=True, kw_only=True)
class OverTime:
    """The figures of each window, or of each date of the time-varying model. Other results have no dates here.

    Attributes
    ----------
    flows
        ``[date, asset, 2]``: what each series gives and takes.
    floor
        The mean total of unrelated series.
    table
        The mean of the dates' tables; NaN if there are none.
    pairs
        ``[date, pair]``, with no pairs unless asked for: what the later series of a pair gives the earlier one
        on balance, in the order of `numpy.triu_indices`.
    peak_cause
        A clause on what makes the highest lasting total suspect, if anything does.
    """

    flows: np.ndarray
    floor: float
    table: np.ndarray
    pairs: np.ndarray
    peak_cause: str = ""

    @property
    def totals(self) -> np.ndarray:
        return self.flows[..., 0].mean(1)

    def lasting_peak(self, options: ConnectednessOptions) -> int:
        """The place of the highest total that lasted: the largest moving median over a tenth of a window.

        One huge day can make a window or two explode, but moves no median.
        """
        totals, reach = self.totals, options.dates_behind // (20 * options.step)
        medians = pd.Series(totals).rolling(2 * reach + 1, center=True, min_periods=1).median()
        start, stop = max(medians.idxmax() - reach, 0), medians.idxmax() + reach + 1
        return start + int(np.nanargmin(np.abs(totals[start:stop] - medians.max())))


@dataclass(frozen=True, kw_only=True)
class Measures:
    """A table over all dates, in percent, with the evidence on it.

    Attributes
    ----------
    quantile, band
        None for the mean, and for all frequencies together.
    table
        ``[target, source]``.
    floor
        The mean total of unrelated series.
    p_value, above_floor
        The share of unrelated series that pass their floor as far, and whether that is at most 5%.
    centred
        For a quantile, the total and its floor once the residuals' common offset is removed.
    """

    quantile: float | None
    band: str | None
    table: np.ndarray
    floor: float
    p_value: float
    above_floor: bool
    centred: list[float] | None
    intervals: Intervals | None
    over_time: OverTime

    @property
    def total(self) -> float:
        return float(total_of(self.table))
