"""`encode` and `fit`: the paper's estimator on tensors with any batch axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core import weights as equations
from odni_torch.core.problems import Lagged, count_true
from odni_torch.core.solve import Solution, solve
from odni_torch.core.tails import tail_events
from odni_torch.core.timing import Timing
from odni_torch.core.volatility import over_past_volatility
from odni_torch.errors import require
from odni_torch.execution.chunks import CPU_PIECE_BYTES, require_memory
from odni_torch.execution.devices import memory_budget
from odni_torch.execution.threads import side_by_side
from odni_torch.execution.verbs import verb
from odni_torch.network.tensors import as_flags, as_returns, require_rows
from odni_torch.network.tiles import FIT_PIECE_BYTES, fit_bytes, solve_tiles
from odni_torch.options.infer import PAPER_TAIL, InferOptions

_FROM_SOLUTION = ("p_cond", "p_eff", "epsilon", "converged", "residual", "steps")


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted model, in float64 on the input's device. Matrices are ``[..., target, source]``.

    With several lags, the channel matrices and `lag_weights` have a lag axis before the last two.

    Attributes
    ----------
    p_cond
        How often a quiet target has a tail day right after the source does (Eq. 8).
    p_eff, epsilon
        The part of that probability that the fit credits to the source (Eq. 15), and each channel's spontaneous rate.
    converged, residual
        The residual is the distance from the optimality conditions. Under the default solver `converged`
        certifies that it is below 1e-6; under ``solver="em"`` it says that the stopping rule was met.
    steps
        Steps of EM, or of gradient ascent and Newton's method together.
    rate
        Each channel's realised share of days.
    """

    p_cond: Float[Tensor, "... channel channel"]
    p_eff: Float[Tensor, "... channel channel"]
    epsilon: Float[Tensor, "*batch channel"]
    converged: Bool[Tensor, "*batch channel"]
    residual: Float[Tensor, "*batch channel"]
    steps: Int[Tensor, "*batch channel"]
    rate: Float[Tensor, "*batch channel"]
    lags: tuple[int, ...]

    @cached_property
    def p_edge(self) -> Tensor:
        """Attribution probabilities (Eq. 13)."""
        return equations.edge_probability(self.p_eff, self.p_cond)

    @cached_property
    def channel_weights(self) -> Tensor:
        """Eq. 17."""
        epsilon = self.epsilon[..., None, :, None] if self.lags[1:] else self.epsilon[..., None]
        return equations.channel_weights(self.p_eff, self.p_cond, epsilon)

    @cached_property
    def channels(self) -> Tensor:
        """`channel_weights` between different assets as [..., 4, n, n]: POS->POS, NEG->NEG, POS->NEG, NEG->POS."""
        return equations.without_diagonal(equations.by_channel(self.channel_weights))

    @cached_property
    def lag_weights(self) -> Tensor:
        """Eq. 20 at each lag."""
        return equations.pair_weights(self.channels)

    @cached_property
    def weights(self) -> Float[Tensor, "*batch asset asset"]:
        """Eq. 20; with several lags, each pair's largest."""
        return self.lag_weights.amax(-3) if self.lags[1:] else self.lag_weights


@verb(InferOptions)
def encode(
    y: Any,
    tail: float = PAPER_TAIL,
    *,
    upper: float | None = InferOptions.upper,
    lower: float | None = InferOptions.lower,
    adaptive: bool = InferOptions.adaptive,
    memory: str | int | None = None,
) -> Bool[Tensor, "*batch time channel"]:
    """Mark the days on which each asset's return lies in one of its tails (Eqs. 5-7).

    Parameters
    ----------
    y
        Returns ``[..., T, n]``, as a tensor or an array. NaN is missing: never an event, and left out of the
        quantiles. Pass ``observed=~y.isnan()`` on to `fit`.
    tail
        Share of days in an asset's two tails together.

    Returns
    -------
    torch.Tensor
        Bool ``[..., T, 2n]`` on the input's device: all upper tails, then all lower tails.

    Examples
    --------
    >>> import odni_torch as odni
    >>> events = odni.encode(odni.simulate(runs=2, length=1000).returns)
    >>> tuple(events.shape), int(events[0, :, 0].sum())
    ((2, 1000, 20), 50)
    """
    options = InferOptions.among(locals())
    require(not options.depths[1:], "encode takes one tail probability. Call it once for each.")
    if options.upper and options.lower:
        options.refuse(("tail",), "when both upper and lower are given")
    y = as_returns(y)
    return _encode(y, options, memory_budget(y.device, memory), with_observed=False)[0].contiguous()


class Encoded(NamedTuple):
    """Events at the fitted depth, and which returns are observed (None if all are)."""

    events: Bool[Tensor, "*batch time channel"]
    observed: Bool[Tensor, "*batch time asset"] | None


def encode_runs(y: Float[Tensor, "*batch time asset"], options: InferOptions, memory_bytes: int) -> Encoded:
    """`encode` on a checked tensor."""
    return Encoded(*_encode(y, options, memory_bytes, options.adaptive or bool(y.sum().isnan())))


def _encode(
    y: Tensor, options: InferOptions, memory_bytes: int, with_observed: bool
) -> tuple[Tensor, Tensor | None]:
    *batch, days, assets = y.shape
    runs = y.reshape(-1, days, assets)

    def work(part: slice) -> list[Tensor]:
        scaled = over_past_volatility(runs[part]) if options.adaptive else runs[part]
        events = tail_events(scaled, *options.fit_sides)
        return [events, scaled == scaled] if with_observed else [events]

    # A GPU's sort holds the values and their positions, twice over.
    run_bytes = days * assets * (80 if options.adaptive else 48)
    pieces = side_by_side(
        work, len(runs), run_bytes, memory_bytes, y.device, None, "encoding one run", CPU_PIECE_BYTES // 2
    )
    events, *observed = (
        torch.cat([piece.mT for piece in flags]).view(*batch, -1, days).mT
        for flags in zip(*pieces, strict=True)
    )
    return events, observed[0] if observed else None


@verb(InferOptions)
def fit(
    events: Any,
    lag: int | str | Sequence[int] = 1,
    *,
    observed: Any = None,
    start: Fit | None = None,
    solver: Literal["newton", "em"] = InferOptions.solver,
    em_steps: int = InferOptions.em_steps,
    em_tolerance: float = InferOptions.em_tolerance,
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit the paper's model (Eqs. 8-20) to tail events, for every run and target at once.

    Parameters
    ----------
    events
        True or false ``[..., T, 2n]``, as `encode` gives.
    observed
        ``[..., T, n]``, false where a return is missing. Such a source is inactive, and a day on which the target
        is missing at t or t + lag is not at risk.
    start
        A fit of similar data, such as the previous rolling window. It saves steps and does not change the optimum.

    Returns
    -------
    Fit
        The probabilities and weights, on the input's device.

    Examples
    --------
    >>> import odni_torch as odni
    >>> model = odni.fit(odni.encode(odni.simulate(runs=2, length=1000).returns))
    >>> tuple(model.weights.shape), bool(model.converged.all())
    ((2, 10, 10), True)
    """
    options = InferOptions.among(locals())
    options.require_solver_options_apply()
    events = as_flags(events, "events")
    shape = (*events.shape[:-1], events.shape[-1] // 2)
    require(events.shape[-1] % 2 == 0, "events must have two columns per asset, as encode gives.")
    if observed is not None:
        observed = as_flags(observed, "observed").to(events.device)
        fits = observed.shape in (shape, shape[-2:])
        require(fits, f"observed has shape {tuple(observed.shape)}, and must have {shape}.")
        observed = observed.expand(shape)
    memory_bytes = memory_budget(events.device, memory)
    return fit_events(events, observed, Timing(options.lags), options, memory_bytes, start)


def estimate(
    y: Any,
    options: InferOptions,
    memory: str | int | None = None,
    *,
    timing: Timing | None = None,
    start: Fit | None = None,
) -> Fit:
    """`encode` and `fit` returns [..., T, n] under `options`. `timing` adds sessions and closing times."""
    y = as_returns(y)
    memory_bytes = memory_budget(y.device, memory)
    return fit_events(
        *encode_runs(y, options, memory_bytes), timing or Timing(options.lags), options, memory_bytes, start
    )


def fit_events(
    events: Bool[Tensor, "*batch time channel"],
    observed: Bool[Tensor, "*batch time asset"] | None,
    timing: Timing,
    options: InferOptions,
    memory_bytes: int,
    start: Fit | None = None,
) -> Fit:
    """`fit` on checked tensors, in as many pieces as `memory_bytes` asks for."""
    *batch, days, channels = events.shape
    require_rows(days, timing.lags[-1])
    rates = None if start is None else _starting_rates(start, events, timing, options)
    # Each channel's days are read together. Events from `encode_runs` are already held that way.
    events = events.mT.reshape(-1, channels, days).contiguous().mT
    observed = None if observed is None else observed.reshape(len(events), days, -1)
    everyone = torch.arange(channels, device=events.device)
    # A CPU widens every flag to four bytes to sum it, so the batch is summed in pieces.
    pieces = events.split(max(1, min(memory_bytes, CPU_PIECE_BYTES) // (16 * days * channels)))
    most = int(torch.cat([count_true(piece, 1) for piece in pieces]).max())
    shared, each = fit_bytes(days, channels, most, timing, options)
    require_memory(shared + each, memory_bytes, "fitting one run")
    run_bytes = min(shared + each * channels, memory_bytes)

    def work(runs: slice) -> list[Tensor]:
        lagged = Lagged(events[runs], None if observed is None else observed[runs], timing)
        guess = None if rates is None else rates[runs]
        # Several runs come together only where all their targets fit, so the tiles of one run alone need a limit.
        if len(lagged.fired) > 1:
            return [*_dense(solve(lagged, everyone, options, guess)), lagged.rate]
        tiles = [
            _dense(tile)
            for _, tile in solve_tiles(lagged, everyone, options, each, memory_bytes - shared, guess)
        ]
        return [*(torch.cat(parts, 1) for parts in zip(*tiles, strict=True)), lagged.rate]

    label = "Fitting runs" if len(events) > 1 else None
    fitted = side_by_side(
        work, len(events), run_bytes, memory_bytes, events.device, label, "fitting one run", FIT_PIECE_BYTES
    )
    whole = [torch.cat(parts).reshape(*batch, *parts[0].shape[1:]) for parts in zip(*fitted, strict=True)]
    if timing.lags[1:]:
        whole[:2] = [matrix.unflatten(-1, (-1, channels)).transpose(-2, -3) for matrix in whole[:2]]
    return Fit(**dict(zip((*_FROM_SOLUTION, "rate"), whole, strict=True)), lags=timing.lags)


def _dense(solution: Solution) -> list[Tensor]:
    return [getattr(solution, name) for name in _FROM_SOLUTION]


def _starting_rates(start: Fit, events: Tensor, timing: Timing, options: InferOptions) -> Tensor:
    """Epsilon and then P_eff, as ``[run, target, column]``."""
    *batch, _, channels = events.shape
    similar = (
        isinstance(start, Fit) and start.epsilon.shape == (*batch, channels) and start.lags == timing.lags
    )
    require(
        similar and options.solver == "newton",
        "start must be a fit of the same shape and lags, for the newton solver.",
    )
    p_eff = start.p_eff.transpose(-2, -3).flatten(-2) if timing.lags[1:] else start.p_eff
    rates = torch.cat([start.epsilon[..., None], p_eff], -1)
    return rates.reshape(-1, *rates.shape[-2:]).to(events.device)
