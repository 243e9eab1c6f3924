"""Whether a value at risk held: six checks of its breaches, and the rule that weighs them.

A right forecast is breached at its level's rate whatever came before and whatever the clock says, and its breaches
average the expected shortfall. Each check sets what happened over what should have, and tests that ratio. Long
samples show faults too small to matter, so a check fails only where its ratio is also beyond a tolerance.

Assets breach together, so their pooled counts are divided by the design effect (Kish 1965): how many times the
variance of a date's count exceeds that of independent assets. For one series it is 1.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, betainc, betaincinv, gammainc, gammaincc

from odni_torch.data.calendars import row_unit, session_starts
from odni_torch.data.notes import label

Verdict = Literal["held", "did not hold", "cannot tell"]

RATE, CLUSTERING, WORST, TIME_OF_DAY, WEEKDAY, SHORTFALL = (
    "rate",
    "clustering",
    "worst window",
    "time of day",
    "weekday",
    "shortfall",
)
PASSED, DOUBTFUL, FAILED, TOO_FEW = "passed", "doubtful", "failed", "too few"
COLUMNS = ["scope", "level", "check", "where", "forecasts", "breaches", "ratio", "p_value", "result"]

# The forecasts after a breach in which another counts as clustered, and the Basel Committee's window.
AFTERMATH, WINDOW = 5, 250
_MOST_RATIO = {RATE: 1.3, CLUSTERING: 2.0, TIME_OF_DAY: 1.5, WEEKDAY: 1.5, SHORTFALL: 1.15}
_LEAST_RATE = 0.7
# Basel's yellow and red zones begin where a right forecast has at most so many breaches with these probabilities.
_YELLOW, _RED = 0.95, 0.9999
# All checks together fail a right forecast at most this often. Any one casts doubt below the second p-value.
_SIZE, _DOUBT = 0.05, 0.02
# To have held, a rate must be shown to be under this many times its level.
_RULED_OUT = 2.0
# The variance of a breach's excess over the value at risk, over its squared mean: 1 for an exponential tail.
_EXCESS_VARIANCE = 2.0


class Check(NamedTuple):
    """One check at one level. `where` names the forecasts that it concerns."""

    name: str
    where: str
    forecasts: int
    breaches: int
    ratio: float
    p_value: float
    matters: bool


class Breaches:
    """The breaches of one level's value at risk, in the `rows` of one series or of several assets together."""

    def __init__(self, rows: pd.DataFrame, level: float) -> None:
        (date, self.dates), (asset, assets) = pd.factorize(rows["date"]), pd.factorize(rows["asset"])
        is_breach = (rows["realised"] < -rows["var"]).to_numpy()
        self.level, self.beyond = level, rows[is_breach]
        self.scored, self.breached = np.zeros((2, len(self.dates), len(assets)), bool)
        self.scored[date, asset], self.breached[date, asset] = True, is_breach
        self.forecasts, self.breaches = self.scored.sum(1), self.breached.sum(1)
        rate = is_breach.mean()
        variance = np.square(self.breaches - rate * self.forecasts).mean()
        independent = rate * (1 - rate) * self.forecasts.mean()
        self.design_effect = max(variance / independent, 1) if independent else len(assets)

    def checks(self) -> Iterator[Check]:
        yield from (self._rate(), self._clustering(), self._worst_window())
        dates = self.dates
        if isinstance(dates, pd.DatetimeIndex) and (unit := row_unit(dates)) in ("bar", "trading day"):
            if unit == "bar":
                times = dates.tz_localize(None).floor("15min").strftime("in the quarter hour from %H:%M")
                yield self._worst_group(
                    TIME_OF_DAY, times.where(~session_starts(dates), "on a session's first bar")
                )
            yield self._worst_group(WEEKDAY, "on " + dates.day_name() + "s")
        yield self._shortfall()

    def highest_ratio(self) -> float:
        """The one-sided 95% bound of Clopper and Pearson on the breach rate, over the level."""
        breaches, forecasts = (each.sum() / self.design_effect for each in (self.breaches, self.forecasts))
        return betaincinv(breaches + 1, max(forecasts - breaches, 1e-9), 1 - _SIZE) / self.level

    def _at_least(self, breaches: np.ndarray | float, forecasts: np.ndarray | float) -> np.ndarray:
        """The binomial probability of so many breaches or more, continued to fractions."""
        breaches, forecasts = breaches / self.design_effect, forecasts / self.design_effect
        return np.where(breaches > 0, betainc(breaches, forecasts - breaches + 1, self.level), 1.0)

    def _check(self, name: str, where: str, forecasts: int, breaches: int, p_value: np.ndarray) -> Check:
        ratio = breaches / (self.level * forecasts) if forecasts else np.nan
        matters = ratio > _MOST_RATIO[name] or (name == RATE and ratio < _LEAST_RATE)
        return Check(name, where, int(forecasts), int(breaches), ratio, min(float(p_value), 1.0), matters)

    def _rate(self) -> Check:
        forecasts, breaches = self.forecasts.sum(), self.breaches.sum()
        too_many, too_few = (
            self._at_least(breaches, forecasts),
            1 - self._at_least(breaches + self.design_effect, forecasts),
        )
        return self._check(RATE, "", forecasts, breaches, 2 * np.fmin(too_many, too_few))

    def _clustering(self) -> Check:
        """Breaches soon after one. Christoffersen's test reads the next row alone, and so has less power."""
        follows = np.zeros_like(self.breached)
        for lag in range(1, AFTERMATH + 1):
            follows[lag:] |= self.breached[:-lag]
        forecasts, breaches = (follows & self.scored).sum(), (follows & self.breached).sum()
        return self._check(
            CLUSTERING, "soon after a breach", forecasts, breaches, self._at_least(breaches, forecasts)
        )

    def _worst_group(self, name: str, groups: pd.Index) -> Check:
        """The group of dates whose breaches are least likely to be chance, with Bonferroni's price for the search."""
        group, names = pd.factorize(groups)
        forecasts, breaches = np.bincount(group, self.forecasts), np.bincount(group, self.breaches)
        p_values = self._at_least(breaches, forecasts)
        worst = p_values.argmin()
        return self._check(
            name, names[worst], forecasts[worst], breaches[worst], p_values[worst] * len(names)
        )

    def _worst_window(self) -> Check:
        """The window with the highest breach rate. It matters in the red zone of Basel's traffic light.

        The worst of many windows is bad by chance. Its p-value is Alm's approximation for a Poisson scan statistic.
        """
        width = min(WINDOW, len(self.dates))
        forecasts, breaches = (
            np.convolve(each, np.ones(width, int), "valid") for each in (self.forecasts, self.breaches)
        )
        start = (breaches / forecasts).argmax()
        rate = breaches[start] / forecasts[start]
        seen, due = breaches[start] / self.design_effect, self.level * forecasts[start] / self.design_effect
        p_value = 1.0
        if seen > max(due, 1):
            one_fewer = gammainc(seen - 1, due) - gammainc(seen, due)
            crossings = (1 - due / seen) * due * (len(self.dates) / width - 1) * one_fewer
            p_value = 1 - gammaincc(seen, due) * np.exp(-crossings)
        where = f"from {label(self.dates[start])} to {label(self.dates[start + width - 1])}"
        is_red = zone(rate * width, width, self.level) == "red"
        return Check(
            WORST, where, int(forecasts[start]), int(breaches[start]), rate / self.level, p_value, is_red
        )

    def _shortfall(self) -> Check:
        """Losses on breaches, over their expected shortfall.

        The test takes each excess over the value at risk as a share of the expected one. Their mean is about gamma.
        """
        loss, at_risk, shortfall = -self.beyond["realised"], self.beyond["var"], self.beyond["es"]
        if loss.empty:
            return Check(SHORTFALL, "", 0, 0, np.nan, 1.0, False)
        excess, ratio = ((loss - at_risk) / (shortfall - at_risk)).mean(), (loss / shortfall.abs()).mean()
        shape = len(loss) / (self.design_effect * _EXCESS_VARIANCE)
        p_value = gammaincc(shape, shape * excess)
        return Check(SHORTFALL, "", len(loss), len(loss), ratio, p_value, ratio > _MOST_RATIO[SHORTFALL])


def zone(breaches: float, days: int, level: float) -> str:
    """Basel's traffic light. For 250 days at 1%, it is yellow from 5 breaches and red from 10."""
    probability = bdtr(int(breaches + 1e-9), days, level)
    return "green" if probability < _YELLOW else "yellow" if probability < _RED else "red"


def checks_of(rows: pd.DataFrame, scope: str) -> list[tuple]:
    """Every check at every level of the `rows` of a walk-forward's `risk`, as rows of `COLUMNS`."""
    by_level = [Breaches(each, level) for level, each in rows.groupby("level")]
    checks = [(breaches, check) for breaches in by_level for check in breaches.checks()]
    table = []
    for breaches, check in checks:
        if check.matters and check.p_value < _SIZE / len(checks):
            result = FAILED
        elif check.matters and (check.p_value < _DOUBT or check.name == WORST):
            result = DOUBTFUL
        else:
            result = TOO_FEW if check.name == RATE and breaches.highest_ratio() > _RULED_OUT else PASSED
        table.append((scope, breaches.level, *check[:-1], result))
    return table


def verdict_of(checks: pd.DataFrame) -> Verdict:
    """It held if every check passed, and did not if any failed."""
    if (checks["result"] == FAILED).any():
        return "did not hold"
    return "held" if len(checks) and (checks["result"] == PASSED).all() else "cannot tell"


def worst_window(checks: pd.DataFrame) -> tuple[int, int, str]:
    """From one series' `checks`: the length of its worst window at the lowest level, its breaches, and its zone."""
    worst = checks[checks["check"] == WORST].iloc[0]
    days, breaches = int(worst["forecasts"]), int(worst["breaches"])
    return days, breaches, zone(breaches, days, worst["level"])
