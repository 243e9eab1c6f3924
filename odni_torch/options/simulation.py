"""What to simulate."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from annotated_types import Ge, Gt, Le, Lt

from odni_torch.errors import InputError, require
from odni_torch.options.base import Count, NonNegative, Options, Positive, Share, Whole

Generator = Literal[
    "cross_garch",
    "independent",
    "factor",
    "common_volatility",
    "factor_volatility",
    "regimes",
    "skewed",
    "stale",
    "weekly_filled",
    "weekend_filled",
    "penny",
    "weekday",
    "hourly_opens",
    "announcements",
    "last_trade",
]
Matrix = tuple[tuple[float, ...], ...]
_Several = Annotated[int, Ge(2)]
_Fraction = Annotated[float, Ge(0), Le(1)]

# The generators in which no asset's past foretells another's return. In last_trade it does, through stale prices.
MARKETS: tuple[Generator, ...] = get_args(Generator)[1:-1]
_MATRICES = ("template", "shock_weights", "variance_weights")
_RANDOM_TEMPLATE = ("density", "weight", "diagonal")
_CROSS_GARCH = (
    *_MATRICES,
    *_RANDOM_TEMPLATE,
    "coupling",
    "volatility_scale",
    "base_variance",
    "clip",
    "start",
)


@dataclass(frozen=True, kw_only=True)
class TriggerOptions(Options):
    """Links that act in the tails only. A source's tail day is a day in either of its 5% tails.

    Parameters
    ----------
    links
        Number of tail triggers to plant, between random pairs of assets.
    trigger_probability
        Chance that a source's tail day makes its target jump.
    jump
        Size of a jump, in the target's standard deviations before planting.
    jump_sign
        same: the jump has the sign of the source's move. either: a fair coin decides.
    trigger_lag
        Rows from the source's tail day to the jump.
    """

    links: Whole = 0
    trigger_probability: Share = 0.2
    jump: Positive = 3.0
    jump_sign: Literal["same", "either"] = "same"
    trigger_lag: Count = 1

    def require_room(self, rows: int, assets: int) -> None:
        """Refuse more links than there are pairs, or a lag longer than the data."""
        pairs = assets * (assets - 1)
        require(
            self.links <= pairs, f"{assets} assets have {pairs} ordered pairs. Plant no more links than that."
        )
        require(self.trigger_lag < rows, f"trigger_lag must be below the number of rows, {rows}.")


@dataclass(frozen=True, kw_only=True)
class SimulationOptions(TriggerOptions):
    """One simulated market. The defaults are those of the benchmark.

    Parameters
    ----------
    generator
        cross_garch is the paper's (Eqs. 1-4). The others have no links but the planted ones.
    assets
        Number of series.
    length
        Number of rows.
    burn_in
        Rows simulated first and discarded.
    noise
        t (Student's, scaled to unit variance) or normal.
    df
        Degrees of freedom of the t noise: above 2, so that it has a variance.
    late
        Share of assets that list late, on a random day in the first three quarters of the rows.
    density
        cross_garch: chance that an ordered pair is a link of the random template.
    weight
        cross_garch: a link's weight is uniform between minus and plus this.
    diagonal
        cross_garch: each asset's weight on its own past.
    coupling
        cross_garch: multiplies the template (phi_scale in Eq. 1).
    volatility_scale
        cross_garch: multiplies the GARCH terms (v_scale in Eq. 2). 0 gives constant volatility.
    base_variance
        cross_garch: the constant in the variance (lambda in Eq. 2).
    clip
        cross_garch: bounds volatility at this multiple of its long-run level, and a shock at this multiple
        of its volatility.
    start
        cross_garch: each asset's value before the burn-in. Random by default.
    template
        cross_garch: the matrix mu of Eq. 1, rows target and columns source, in place of a random one.
        Like A and B, it may be a CSV file of bare numbers.
    shock_weights
        cross_garch: the matrix A of Eq. 2.
    variance_weights
        cross_garch: the matrix B of Eq. 2.
    """

    generator: Generator = "cross_garch"
    assets: _Several = 10
    length: _Several = 10_000
    burn_in: Whole = 500
    noise: Literal["t", "normal"] = "t"
    df: Annotated[float, Gt(2), Lt(math.inf)] = 8.0
    late: _Fraction = 0.0
    density: _Fraction = 0.25
    weight: NonNegative = 0.18
    diagonal: Annotated[float, Gt(-math.inf), Lt(math.inf)] = 0.1
    coupling: NonNegative = 1.0
    volatility_scale: NonNegative = 0.1
    base_variance: Positive = 1e-4
    clip: Annotated[float, Ge(1), Lt(1e100)] = 20.0
    start: tuple[float, ...] | None = None
    template: Path | Matrix | None = None
    shock_weights: Path | Matrix | None = None
    variance_weights: Path | Matrix | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze_arrays()
        self.require_room(self.length, self.assets)
        self._refuse_idle_options()

    def _freeze_arrays(self) -> None:
        for name in (*_MATRICES, "start"):
            if getattr(self, name) is None:
                continue
            array = _as_array(getattr(self, name), name)
            if name == "template" and self.assets == SimulationOptions.assets:
                object.__setattr__(self, "assets", len(array))
            shape = (self.assets,) if name == "start" else (self.assets, self.assets)
            advice = f"{self.assets} assets need {shape}. Mend it, or set assets."
            require(array.shape == shape, f"{name} has shape {array.shape}, and {advice}")
            require(name in ("template", "start") or array.min() >= 0, f"{name} must not be negative.")
            frozen = tuple(array.tolist() if name == "start" else map(tuple, array.tolist()))
            object.__setattr__(self, name, frozen)

    def _refuse_idle_options(self) -> None:
        idle: dict[str, str] = {}
        if self.template is not None:
            idle |= dict.fromkeys(_RANDOM_TEMPLATE, "with a given template")
        if self.generator != "cross_garch":
            idle |= dict.fromkeys(_CROSS_GARCH, f"on the {self.generator} generator")
        if self.generator == "skewed":
            idle |= dict.fromkeys(("noise", "df"), "on the skewed generator")
        for name in self.changed():
            require(name not in idle, f"{name} has no effect {idle.get(name)}. Leave it out.")

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults. With the seed, they fix the draws."""
        defaults: dict[str, Any] = {field.name: field.default for field in fields(self)}
        changed = {name: value for name, value in vars(self).items() if value != defaults[name]}
        # 1 and 1.0 are one setting, and must give the same draws.
        return {k: v if defaults[k] is None else type(defaults[k])(v) for k, v in changed.items()}


def _as_array(given: Any, name: str) -> Any:
    import numpy as np

    file = isinstance(given, str | Path)
    where = f"{given}: {name}" if file else name
    try:
        if file:
            given = np.loadtxt(
                Path(given).read_text(encoding="utf-8-sig").splitlines(), delimiter=",", ndmin=2
            )
        array = np.array(given, dtype=float, ndmin=1)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{where} must be rows of bare numbers, with no header ({error}).") from None
    require(np.isfinite(array).all(), f"{where} must hold finite numbers only.")
    return array
