"""What a rolling monitor measures, and when it alerts."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from odni_torch.errors import require
from odni_torch.options.dag import DagOptions, require_count
from odni_torch.options.forecast import ForecastOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions

_WINDOWS = {"odni": 500, "bayes": 60}
_OWN_OPTIONS = {
    "odni": ("tail", "lag", "significant", "fdr"),
    "bayes": ("ess", "max_parents", "arc_penalty", "effort", "graphs"),
}


@dataclass(frozen=True, kw_only=True)
class MonitorOptions:
    """Options of `monitor`.

    Parameters
    ----------
    method
        odni follows lagged links between tail events; bayes follows a Bayesian network of same-day directions.
    window
        Days behind each date's network. The default is 500 for odni and 60 for bayes. The paper's is 30.
    floors
        Measure each indicator's noise floor. Alerts need it, and it takes over half of the time.
    alert_score
        An alert needs an indicator this many standard deviations above both its past and its noise floor.
    seed
        Seed of the searches and the shuffles.
    tail
        odni: share of a window's days in an asset's two tails together.
    lag
        odni: rows from a source's event to the target's.
    significant
        odni: also count each window's significant links. This is much slower.
    fdr
        odni: false discovery rate of those links.
    ess
        bayes: equivalent sample size of the BDeu prior.
    max_parents
        bayes: the most parents that an asset may have.
    arc_penalty
        bayes: log prior odds against each arc. The default is the log of the number of assets. The paper's is 0.
    effort
        bayes: length of each search, as a multiple of learn_dag's.
    graphs
        bayes: how many sampled graphs the orders are averaged over. 0, the paper's, takes the best graph alone.
    """

    method: Literal["odni", "bayes"] = "odni"
    window: int | None = None
    floors: bool = True
    alert_score: float = 3.0
    seed: int = 0
    tail: float = 0.10
    lag: int = 1
    significant: bool = False
    fdr: float = 0.05
    ess: float = DagOptions.ess
    max_parents: int = DagOptions.max_parents
    arc_penalty: float | None = None
    effort: float = 0.25
    graphs: int = 100

    def __post_init__(self) -> None:
        require(self.method in _WINDOWS, f"method {self.method!r} is unknown. Use odni or bayes.")
        other = "bayes" if self.method == "odni" else "odni"
        for name in _OWN_OPTIONS[other]:
            unset = getattr(self, name) == getattr(MonitorOptions, name)
            require(unset, f"{name} applies only to method {other}. Choose that method, or leave {name} out.")
        require_count("lag", self.lag, 1, 1000)
        require_count("graphs", self.graphs, 0, 10_000)
        require_count("window", self.days, self.lag + 19 if self.method == "odni" else 2, 10**6)
        require(0 < self.alert_score < math.inf, f"alert_score is {self.alert_score}. Give a number above 0.")
        require(not self.infer().depths[1:], "a monitor takes one tail probability, such as 0.10.")
        self.dag(assets=2)

    @property
    def days(self) -> int:
        """The window in force."""
        return _WINDOWS[self.method] if self.window is None else self.window

    def dag(self, assets: int) -> DagOptions:
        """The search of a window that holds this many assets."""
        penalty = math.log(assets) if self.arc_penalty is None else self.arc_penalty
        return DagOptions(
            ess=self.ess,
            max_parents=self.max_parents,
            arc_penalty=penalty,
            effort=self.effort,
            seed=self.seed,
        )

    def infer(self) -> InferOptions:
        """The fit of a window."""
        return InferOptions(tail=self.tail, lag=self.lag, fdr=self.fdr)


@dataclass(frozen=True, kw_only=True)
class MonitorStudyOptions:
    """A config with ``study = "monitor"``: Bayesian monitors of an index's stocks, each tested against the index.

    Parameters
    ----------
    ess
        The equivalent sample sizes to run.
    carry_prices
        Carry a listed stock's last price over days without one, so that a trading halt counts as no change.
    stocks
        How to read the stocks' files. Only dates on which the index has a value are used.
    index
        How to read the index's file.
    monitor
        The monitor, apart from ess.
    forecast
        The Granger tests and forecasts.
    """

    ess: tuple[float, ...] = (1.0,)
    carry_prices: bool = False
    stocks: ReadOptions = field(default_factory=ReadOptions)
    index: ReadOptions = field(default_factory=ReadOptions)
    monitor: MonitorOptions = field(default_factory=lambda: MonitorOptions(method="bayes"))
    forecast: ForecastOptions = field(default_factory=ForecastOptions)

    def __post_init__(self) -> None:
        require(self.monitor.method == "bayes", 'the study needs method = "bayes" under [monitor].')
        require(self.monitor.ess == MonitorOptions.ess, "give ess as a list at the top, not under [monitor].")
        require(self.monitors(), "ess is empty. List at least one value, such as [1].")

    def monitors(self) -> list[MonitorOptions]:
        return [replace(self.monitor, ess=ess) for ess in dict.fromkeys(self.ess)]
