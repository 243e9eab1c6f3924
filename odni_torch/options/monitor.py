"""What a rolling monitor measures, and when it alerts."""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from odni_torch.errors import require
from odni_torch.options.base import NonNegative, Options, Positive, Probability, Seed
from odni_torch.options.dag import DagOptions, Effort, Parents, SampleSize
from odni_torch.options.forecast import ForecastOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions

_WINDOWS = {"odni": 500, "bayes": 60}
_OWN_OPTIONS = {
    "odni": ("tail", "lag", "pairwise", "significant", "fdr"),
    "bayes": ("ess", "max_parents", "arc_penalty", "effort", "graphs"),
}
_SHORTEST_TAIL_WINDOW = 19
_ALWAYS_PAIRWISE_UP_TO = 12


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(Options):
    """Options of `monitor`.

    Parameters
    ----------
    method
        odni follows extreme moves, and how they carry over to other assets a day later. bayes follows a Bayesian
        network of same-day directions.
    window
        Days behind each date's figures. The default is 500 for odni and 60 for bayes. The paper's is 30.
    since
        Report from this date on, as YYYY-MM-DD. Earlier data still count, and stay in the history.
    floors
        Measure each indicator's noise floor. Alerts need it.
    alert_score
        An alert needs an indicator to pass its normal range by this many standard deviations of its noise.
    seed
        Seed of the searches and the shuffles.
    tail
        odni: share of a window's days in an asset's two tails together.
    lag
        odni: days from a source's event to the target's.
    pairwise
        odni: also fit a weight for each pair of assets, which gives density, strength, distance and the leaders.
        By default that is skipped where the weights could only overfit: above 25 assets in 500 days.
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
        bayes: length of each search, as a multiple of learn_dag's. Up to 12 assets are solved exactly.
    graphs
        bayes: how many sampled graphs the orders are averaged over. 0, the paper's, takes the best graph alone.
    """

    method: Literal["odni", "bayes"] = "odni"
    window: Annotated[int, Ge(2), Le(10**6)] | None = None
    since: str | None = None
    floors: bool = True
    alert_score: Positive = 3.0
    seed: Seed = 0
    tail: Probability = 0.10
    lag: Annotated[int, Ge(1), Le(1000)] = 1
    pairwise: bool | None = None
    significant: bool = False
    fdr: Probability = 0.05
    ess: SampleSize = DagOptions.ess
    max_parents: Parents = DagOptions.max_parents
    arc_penalty: NonNegative | None = None
    effort: Effort = 0.25
    graphs: Annotated[int, Ge(0), Le(10_000)] = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.since is not None:
            object.__setattr__(self, "since", str(self.since))
        other = "bayes" if self.method == "odni" else "odni"
        for name in _OWN_OPTIONS[other]:
            unset = getattr(self, name) == getattr(MonitorOptions, name)
            require(unset, f"{name} applies only to method {other}. Choose that method, or leave {name} out.")
        require(
            self.significant or self.fdr == MonitorOptions.fdr,
            "fdr applies only to the count of significant links. Add significant, or leave fdr out.",
        )
        require(
            self.floors or self.alert_score == MonitorOptions.alert_score,
            "without floors there are no alerts. Keep the floors, or leave alert_score out.",
        )
        shortest = self.lag + _SHORTEST_TAIL_WINDOW
        require(
            self.method == "bayes" or self.days >= shortest,
            f"window is {self.days}, which holds too few extreme days. Give {shortest} or more.",
        )

    @property
    def days(self) -> int:
        """The window in force."""
        return _WINDOWS[self.method] if self.window is None else self.window

    @property
    def most_paired(self) -> float:
        """The most assets that get a pairwise fit. By default that is an asset's number of events in one tail."""
        if self.pairwise is None:
            return max(_ALWAYS_PAIRWISE_UP_TO, round(self.days * self.tail / 2))
        return math.inf if self.pairwise else 0

    def measuring(self) -> dict[str, Any]:
        """The options that a window's figures depend on. Alerts are always worked out afresh."""
        used = self.keywords() | {"window": self.days}
        return {name: value for name, value in used.items() if name not in ("since", "alert_score")}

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
class MonitorStudyOptions(Options):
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
        super().__post_init__()
        require(self.monitor.method == "bayes", 'the study needs method = "bayes" under [monitor].')
        require(self.monitor.ess == MonitorOptions.ess, "give ess as a list at the top, not under [monitor].")
        require(self.monitors(), "ess is empty. List at least one value, such as [1].")

    def monitors(self) -> list[MonitorOptions]:
        return [replace(self.monitor, ess=ess) for ess in dict.fromkeys(self.ess)]
