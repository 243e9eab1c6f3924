"""What a network is estimated and tested with."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from odni_torch.errors import InputError, require
from odni_torch.options.base import Count, NonNegative, Options, Share

SCAN = (0.02, 0.1, 0.3, 0.6)
PAPER_TAIL = 0.10
MAX_LAGS = 30
MAX_DEPTHS = 10


@dataclass(frozen=True, kw_only=True)
class InferOptions(Options):
    """Options of `infer`.

    Parameters
    ----------
    tail
        Share of days in an asset's two tails together. Several shares (0.02,0.1), or scan for
        0.02,0.1,0.3,0.6, test every depth and pay for the multiplicity.
    upper
        Share of days in the upper tail, if not half of tail.
    lower
        Share of days in the lower tail, if not half of tail.
    adaptive
        Let thresholds follow each asset's past volatility.
    lag
        Rows from a source's event to the target's. Several lags (1,2,3 or 1-5) compete in one fit.
    fdr
        False discovery rate at which links are selected.
    threshold
        Select every pair with at least this weight instead (Eq. 21). No error rate is controlled.
    top
        Select this many pairs of largest weight instead. No error rate is controlled.
    share
        Select this share of pairs, by weight, instead. No error rate is controlled.
    sources
        Report only links out of these assets (A,B,C). The others still compete to explain each target.
    targets
        Fit and report only links into these assets (A,B,C).
    min_events
        An asset with fewer events than this in both of its tails is set aside.
    solver
        newton reaches the limit of the paper's EM and certifies it; em runs Eqs. 12-14 as printed.
    em_steps
        Most steps of the em solver.
    em_tolerance
        The em solver stops a target when one step changes its parameters by less than this in total.
    """

    tail: float | str | tuple[float, ...] = PAPER_TAIL
    upper: Share | None = None
    lower: Share | None = None
    adaptive: bool = False
    lag: int | str | tuple[int, ...] = 1
    fdr: Share = 0.05
    threshold: NonNegative | None = None
    top: Count | None = None
    share: Share | None = None
    sources: tuple[str, ...] | None = None
    targets: tuple[str, ...] | None = None
    min_events: Count = 5
    solver: Literal["newton", "em"] = "newton"
    em_steps: Count = 2000
    em_tolerance: NonNegative = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        # Plain, hashable values, whether they came as lists, NumPy scalars or text.
        depths, lags = self.depths, self.lags
        object.__setattr__(self, "tail", "scan" if depths == SCAN else depths if depths[1:] else depths[0])
        object.__setattr__(self, "lag", lags if lags[1:] else lags[0])
        for name in ("sources", "targets"):
            if (names := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(_listed(names)))
                require(getattr(self, name), f"{name} is empty. Name at least one asset, or leave it out.")
        if self.upper or self.lower:
            require(not depths[1:], "upper and lower set one depth. Leave them out, or give a single tail.")
            require(sum(self.sides(depths[0])) < 1, "upper and lower together must be below 1.")
        rules = [name for name in ("threshold", "top", "share") if getattr(self, name) is not None]
        require(not rules[1:], f"{' and '.join(rules)} are rival selection rules. Give one of them.")

    def require_solver_options_apply(self) -> None:
        if self.solver != "em":
            self.refuse(("em_steps", "em_tolerance"), 'unless solver is "em"')

    @property
    def rule(self) -> str:
        """The name of the option that selects links."""
        return next(
            (name for name in ("threshold", "top", "share") if getattr(self, name) is not None), "fdr"
        )

    @property
    def depths(self) -> tuple[float, ...]:
        """The tail probabilities that are tested, deepest first."""
        advice = "must lie between 0 and 1, such as 0.10, or be 'scan' or a list of such shares"
        text = self.tail if isinstance(self.tail, str) else None
        try:
            listed = SCAN if text == "scan" else text.split(",") if text else _listed(self.tail)
            depths = tuple(sorted({float(depth) for depth in listed}))
        except (TypeError, ValueError):
            raise InputError(f"tail is {self.tail!r}, and {advice}.") from None
        require(depths and all(0 < depth < 1 for depth in depths), f"tail is {self.tail!r}, and {advice}.")
        require(len(depths) <= MAX_DEPTHS, f"tail lists {len(depths)} depths. Give at most {MAX_DEPTHS}.")
        return depths

    @property
    def fit_depth(self) -> float:
        """The depth at which the paper's weights are fitted: of several, the one nearest the paper's."""
        return min(self.depths, key=lambda depth: max(depth / PAPER_TAIL, PAPER_TAIL / depth))

    @property
    def fit_position(self) -> int:
        """Where `fit_depth` stands among `depths`."""
        return self.depths.index(self.fit_depth)

    @property
    def fit_sides(self) -> tuple[float, float]:
        """`sides` at `fit_depth`."""
        return self.sides(self.fit_depth)

    def sides(self, depth: float) -> tuple[float, float]:
        """Shares of days in the upper and the lower tail."""
        return self.upper or depth / 2, self.lower or depth / 2

    @property
    def lags(self) -> tuple[int, ...]:
        """The lags that compete, ascending."""
        listed: list[Any] = []
        for item in self.lag.split(",") if isinstance(self.lag, str) else _listed(self.lag):
            span = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", item) if isinstance(item, str) else None
            listed += range(int(span[1]), int(span[2] or span[1]) + 1)[: MAX_LAGS + 1] if span else [item]
        whole = listed and all(isinstance(lag, Integral) and int(lag) >= 1 for lag in listed)
        require(whole, f"lag is {self.lag!r}, and must be a whole number of 1 or more, or a list of them.")
        require(len(listed) <= MAX_LAGS, f"lag lists too many lags. Give at most {MAX_LAGS}.")
        return tuple(sorted({int(lag) for lag in listed}))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
