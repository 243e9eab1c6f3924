"""`encode` and `fit`: the paper's estimator on tensors with any batch axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core import weights as equations
from odni_torch.core.problems import Lagged
from odni_torch.core.solve import Solution, solve, uses_working_sets
from odni_torch.core.tails import tail_events
from odni_torch.core.timing import Timing
from odni_torch.core.volatility import over_past_volatility
from odni_torch.errors import require
from odni_torch.execution.chunks import CPU_PIECE_BYTES, chunk_size, in_chunks, require_memory
from odni_torch.execution.devices import memory_budget
from odni_torch.network.tensors import as_flags, as_returns, require_rows
from odni_torch.options.infer import InferOptions


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted model, in float64 on the input's device. Matrices are ``[..., target, source]``.

    With several lags, the channel matrices and `lag_weights` have a lag axis before the last two.
    `residual` is the distance from the optimality conditions. Under the default solver `converged` certifies
    that it is below 1e-6; under ``solver="em"`` it says that the stopping rule was met. `rate` is each
    channel's realised share of days.
    """

    p_cond: Float[Tensor, "*batch channel channel"]
    p_eff: Float[Tensor, "*batch channel channel"]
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


def encode(
    y: Any,
    tail: float = 0.10,
    *,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    memory: str | int | None = None,
) -> Bool[Tensor, "*batch time channel"]:
    """Tail events of returns [..., T, n] (Eqs. 5-7): all upper tails, then all lower tails.

    NaN is missing: never an event, and left out of the quantiles. Pass ``observed=~y.isnan()`` on to `fit`.
    """
    options = InferOptions(tail=tail, upper=upper, lower=lower, adaptive=adaptive)
    require(not options.depths[1:], "encode takes one tail probability. Call it once for each.")
    y = as_returns(y)
    return encode_runs(y, options, memory_budget(y.device, memory))[0]


def encode_runs(y: Tensor, options: InferOptions, budget: int) -> tuple[Tensor, Tensor | None]:
    """Events at the fitted depth, and which returns are observed (None if all are)."""
    runs = y.reshape(-1, *y.shape[-2:])

    def work(part: slice) -> tuple[Tensor, Tensor]:
        scaled = over_past_volatility(runs[part]) if options.adaptive else runs[part]
        return tail_events(scaled, *options.sides(options.fit_depth)), scaled == scaled

    run_bytes = runs[0].numel() * (80 if options.adaptive else 32)
    size = chunk_size(run_bytes, budget, y.device, "encoding one run", CPU_PIECE_BYTES // 4)
    events, observed = (torch.cat(parts) for parts in zip(*in_chunks(work, len(runs), size), strict=True))
    return events.view(*y.shape[:-1], -1), None if observed.all() else observed.view(y.shape)


def fit(
    events: Any,
    lag: int | Sequence[int] = 1,
    *,
    observed: Any = None,
    start: Fit | None = None,
    solver: Literal["newton", "em"] = "newton",
    em_steps: int = InferOptions.em_steps,
    em_tolerance: float = InferOptions.em_tolerance,
    memory: str | int | None = None,
) -> Fit:
    """Fit Eqs. 8-20 to tail events [..., T, 2n], for every run and target at once.

    `observed` [..., T, n] is false where a return is missing. Such a source is inactive, and a day on which
    the target is missing at t or t + lag is not at risk. `start` is a fit of similar data, such as the
    previous rolling window; it saves steps and does not change the optimum.
    """
    options = InferOptions(lag=lag, solver=solver, em_steps=em_steps, em_tolerance=em_tolerance)  # type: ignore[arg-type]
    events = as_flags(events, "events")
    shape = (*events.shape[:-1], events.shape[-1] // 2)
    require(events.shape[-1] % 2 == 0, "events must have two columns per asset, as encode gives.")
    if observed is not None:
        observed = as_flags(observed, "observed").to(events.device)
        fits = observed.shape in (shape, shape[-2:])
        require(fits, f"observed has shape {tuple(observed.shape)}, and must have {shape}.")
        observed = observed.expand(shape)
    return _fit(events, observed, Timing(options.lags), options, memory_budget(events.device, memory), start)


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
    budget = memory_budget(y.device, memory)
    return _fit(*encode_runs(y, options, budget), timing or Timing(options.lags), options, budget, start)


def _fit(
    events: Tensor,
    observed: Tensor | None,
    timing: Timing,
    options: InferOptions,
    budget: int,
    start: Fit | None = None,
) -> Fit:
    *batch, days, channels = events.shape
    require_rows(days, timing.lags[-1])
    events = events.reshape(-1, days, channels)
    observed = None if observed is None else observed.reshape(len(events), days, -1)
    rates = None
    if start is not None:
        similar = start.epsilon.shape == (*batch, channels) and start.lags == timing.lags
        require(
            similar and options.solver == "newton",
            "start must be a fit of the same shape and lags, for the newton solver.",
        )
        p_eff = start.p_eff.transpose(-2, -3).flatten(-2) if timing.lags[1:] else start.p_eff
        rates = (
            torch.cat([start.epsilon[..., None], p_eff], -1)
            .reshape(len(events), channels, -1)
            .to(events.device)
        )
    everyone = torch.arange(channels, device=events.device)
    # Summing widens every flag to four bytes, so the batch is summed in pieces.
    flags = events.view(torch.uint8).split(max(1, 2**22 // (days * channels)))
    most = int(torch.cat([piece.sum(1, dtype=torch.int32) for piece in flags]).max())
    shared, each = fit_bytes(days, channels, most, timing, options)

    def work(runs: slice) -> list[Tensor]:
        lagged = Lagged(events[runs], None if observed is None else observed[runs], timing)
        tiles = solve_tiles(
            lagged, everyone, options, each, budget - shared, size > 1, None if rates is None else rates[runs]
        )
        return [torch.cat(parts, 1) for parts in zip(*(tile for _, tile in tiles), strict=True)] + [
            lagged.rate
        ]

    require_memory(shared + each, budget, "fitting one run")
    size = chunk_size(min(shared + each * channels, budget), budget, events.device, "fitting one run")
    pieces = in_chunks(work, len(events), size, "Fitting runs" if len(events) > 1 else None)
    whole = [torch.cat(parts).reshape(*batch, *parts[0].shape[1:]) for parts in zip(*pieces, strict=True)]
    if timing.lags[1:]:
        whole[:2] = [matrix.unflatten(-1, (-1, channels)).transpose(-2, -3) for matrix in whole[:2]]
    return Fit(**dict(zip((*Solution._fields, "rate"), whole, strict=True)), lags=timing.lags)


def fit_bytes(days: int, channels: int, rows: int, timing: Timing, options: InferOptions) -> tuple[int, int]:
    """Working memory that one run takes, and that each target channel with up to `rows` events adds."""
    columns = channels * len(timing.lags) + 1
    if uses_working_sets(options, days - timing.first, columns):
        width = min(columns, rows + 32)
        return days * (16 * columns + 6 * channels), 30 * days + 100 * columns + 32 * width * (rows + width)
    return days * (10 * columns + 6 * channels), 10 * days + 20 * columns * (rows + 3 * columns)


def solve_tiles(
    lagged: Lagged,
    targets: Tensor,
    options: InferOptions,
    target_bytes: int,
    budget: int,
    whole: bool = False,
    start: Tensor | None = None,
) -> Iterator[tuple[Tensor, Solution]]:
    """Solve for the target channels `targets`, as many at a time as the budget allows."""
    size = chunk_size(target_bytes, budget, targets.device, "fitting one target", 3 * CPU_PIECE_BYTES)
    return in_chunks(
        lambda tile: (targets[tile], solve(lagged, targets[tile], options, start)),
        len(targets),
        len(targets) if whole else size,
        "Fitting targets",
    )
