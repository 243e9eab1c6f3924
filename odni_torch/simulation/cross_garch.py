"""The paper's cross-GARCH(1,1) simulator (Eqs. 1-4), with every run of a batch in one time loop."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.execution.seeds import Streams
from odni_torch.execution.threads import in_threads, torch_threads
from odni_torch.options.simulation import SimulationOptions
from odni_torch.simulation.settings import Settings, degrees_of_freedom

# Both stability rescalings bring a system down to this.
MAX_PERSISTENCE = 0.99
# The default A and B: row sums, and the part of each row that comes from the asset's sources.
_SHOCK_SUM, _VARIANCE_SUM, _SPILLOVER = 0.095, 0.855, 0.2
# A block of rows is so many steps in each of its segments. It is the unit that a CUDA graph replays.
_STEPS, _MOST_SEGMENTS = 64, 16
# Variances with no more than this persistence forget their start, to the last bit, within the warm-up.
_SHORT_MEMORY, _WARM_UP = 0.13, 20
# The returns in a block that a CPU works on at once.
_CPU_CELLS = 250_000
# Matrix entries in a batch from which a step is worth sharing among threads.
_THREADED_FROM = 100_000


class CrossGarch(NamedTuple):
    """The coefficients of Eqs. 1 and 2 after scaling; matrices are ``[run, target, source]``."""

    phi: Float[Tensor, "run n n"]
    a: Float[Tensor, "run n n"]
    b: Float[Tensor, "run n n"]
    constant: Float[Tensor, "run 1"]
    clip: Float[Tensor, "run 1"]
    start: Float[Tensor, "run n"]

    @property
    def level(self) -> Float[Tensor, "run n"]:
        """The long-run variance; exact when all rows of A + B have one sum."""
        return self.constant / (1 - (self.a + self.b).sum(-1))


def spectral_radius(matrix: Float[Tensor, "run n n"]) -> Float[Tensor, " run"]:
    """Gelfand's formula by repeated squaring: unlike `eigvals`, it is batched on a GPU and never waits."""
    log_radius = matrix.new_zeros(len(matrix))
    for squarings in range(32):
        norm = matrix.abs().amax((-2, -1)).clamp(min=1e-300)
        log_radius += norm.log() / 2**squarings
        # Tiny entries go, since products of them are subnormal and slow.
        matrix = torch.nn.functional.hardshrink(matrix / norm[:, None, None], 1e-100)
        matrix = matrix @ matrix
    return log_radius.exp()


def draw_model(runs: Sequence[SimulationOptions], streams: Streams) -> CrossGarch:
    """Each run's template and GARCH matrices, rescaled where they would be unstable."""
    n, settings = runs[0].assets, Settings(runs, streams.keys.device)
    eye = torch.eye(n, dtype=torch.float64, device=settings.device)
    linked = streams.child("links").uniform(n, n) < settings.column("density", 2)
    weights = (2 * streams.child("weights").uniform(n, n) - 1) * settings.column("weight", 2)
    template = settings.given_or(
        "template", weights * linked * (1 - eye) + settings.column("diagonal", 2) * eye
    )
    phi = settings.column("coupling", 2) * template
    phi *= (MAX_PERSISTENCE / spectral_radius(phi)).clamp(max=1)[:, None, None]

    # Volatility spills along the template's links only, so the true graph holds at any volatility scale.
    sources = (phi != 0) * (1 - eye)
    spill = _SPILLOVER * sources / sources.sum(-1, keepdim=True).clamp(min=1)
    mixing = spill + eye * (1 - spill.sum(-1, keepdim=True))
    scale = settings.column("volatility_scale", 2)
    a = scale * settings.given_or("shock_weights", _SHOCK_SUM * mixing)
    b = scale * settings.given_or("variance_weights", _VARIANCE_SUM * mixing)
    shrink = (MAX_PERSISTENCE / (a + b).sum(-1).amax(-1)).clamp(max=1)[:, None, None]

    constant = settings.column("base_variance", 1)
    start = settings.given_or("start", constant.sqrt() * streams.child("start").noise(n))
    return CrossGarch(phi, a * shrink, b * shrink, constant, settings.column("clip", 1), start)


def block_rows(run: SimulationOptions) -> int:
    """How many rows of this run are simulated at once."""
    given = run.shock_weights is not None or run.variance_weights is not None
    forgets = not given and run.volatility_scale * (_SHOCK_SUM + _VARIANCE_SUM) <= _SHORT_MEMORY
    segments = math.ceil((run.burn_in + run.length) / _STEPS)
    return _STEPS * (math.ceil(segments / math.ceil(segments / _MOST_SEGMENTS)) if forgets else 1)


def cross_garch(
    runs: Sequence[SimulationOptions], streams: Streams
) -> tuple[Float[Tensor, "run time n"], Float[Tensor, "run n n"]]:
    """Returns and Phi for runs that share their assets, length and burn-in."""
    n, length, burn_in = runs[0].assets, runs[0].length, runs[0].burn_in
    model, rows = draw_model(runs, streams), min(map(block_rows, runs))
    df, noise = degrees_of_freedom(runs, streams.keys.device), streams.child("noise")
    returns = model.phi.new_empty(len(runs), length, n)

    def fill(part: slice) -> None:
        block = _Block(CrossGarch(*(field[part] for field in model)), rows // _STEPS)
        advance = _captured(block.advance, returns.device) if returns.is_cuda else block.advance
        block.restart()
        for row in range(-burn_in, length, rows):
            block.load(noise[part].noise(rows, n, df=df[part], skip=(row + burn_in) * n))
            advance()
            if row + rows > 0:
                returns[part, max(row, 0) : row + rows] = block.returns[:, max(-row, 0) : length - row]

    # A step of microseconds costs less than a meeting of threads, so each thread takes whole runs.
    size = len(runs) if returns.is_cuda else max(1, _CPU_CELLS // (rows * n))
    if size < len(runs):
        in_threads(fill, [slice(start, start + size) for start in range(0, len(runs), size)])
    else:
        with torch_threads(1 if len(runs) * n * n < _THREADED_FROM else None):
            fill(slice(None))
    return returns, model.phi


class _Block:
    """The time loop over one block of rows, which goes on from where the last block ended.

    A step on a batch of small matrices is mostly overhead, so a block is cut into segments that all step together.
    Each segment must first learn the state in which the one before it ends. A variance of short memory learns
    it by running through that segment's last steps. The returns are linear, so a first pass from zero gives
    what each segment adds, and the states follow exactly.

    Arrays are ``[step, run, asset, segment]``, so that a step reads and writes one dense slab.
    """

    def __init__(self, model: CrossGarch, segments: int) -> None:
        runs, n = model.start.shape
        self.model, self.segments = model, segments
        self.garch, self.ceiling = torch.cat([model.a, model.b], -1), (model.level * model.clip**2)[..., None]
        self.over_a_segment = torch.linalg.matrix_power(model.phi, _STEPS)
        self.noise = model.phi.new_zeros(_STEPS, runs, n, segments)
        self.factors = model.phi.new_ones(_STEPS, runs, 2, n, segments)
        self.variance, self.y = (model.phi.new_zeros(_STEPS + 1, runs, n, segments) for _ in range(2))
        self.past = model.phi.new_zeros(runs, 2, n, segments)
        self.ends = model.phi.new_zeros(segments, runs, n, 1)
        self.lowest, self.clip = -model.clip[..., None], model.clip[..., None]

    def restart(self) -> None:
        """Put the state before the first row at the end of the block."""
        self.variance[:] = self.model.level[..., None]
        self.y[-1] = self.model.start[..., None]

    def load(self, draws: Float[Tensor, "run row n"]) -> None:
        self.noise.copy_(draws.unflatten(1, (-1, _STEPS)).permute(2, 0, 3, 1))

    @property
    def returns(self) -> Float[Tensor, "run row n"]:
        return self.y[1:].permute(1, 3, 0, 2).flatten(1, 2)

    def advance(self) -> None:
        """Turn the loaded noise into the next block of returns. It allocates nothing."""
        variance, y = self.variance, self.y
        self.noise.clamp_(self.lowest, self.clip)
        torch.square(self.noise, out=self.factors[:, :, 0])
        variance[0, ..., 0], y[0, ..., 0] = variance[-1, ..., -1], y[-1, ..., -1]

        if self.segments > 1:
            self._variances(range(_STEPS - _WARM_UP, _STEPS))
            variance[0, ..., 1:] = variance[-1, ..., :-1]
        self._variances(range(_STEPS))
        shocks = self.noise.mul_(torch.sqrt(variance[:-1], out=y[1:]))  # Eq. 4

        if self.segments > 1:
            y[0, ..., 1:] = 0
            self._returns(shocks)
            self.ends.copy_(y[-1].permute(2, 0, 1)[..., None])
            for before, end in pairwise(self.ends):
                end.baddbmm_(self.over_a_segment, before)
            y[0, ..., 1:] = self.ends[:-1, ..., 0].permute(1, 2, 0)
        self._returns(shocks)

    def _variances(self, steps: range) -> None:
        """Eq. 2."""
        constant, stacked = self.model.constant[..., None], self.past.flatten(1, 2)
        before, factors, after = (
            self.variance[:, :, None].unbind(),
            self.factors.unbind(),
            self.variance.unbind(),
        )
        for t in steps:
            torch.mul(before[t], factors[t], out=self.past)  # gamma squared and sigma squared
            torch.baddbmm(constant, self.garch, stacked, out=after[t + 1]).clamp_(max=self.ceiling)

    def _returns(self, shocks: Tensor) -> None:
        """Eq. 1."""
        self.y[1:] = shocks
        for before, now in pairwise(self.y):
            now.baddbmm_(self.model.phi, before)


def _captured(block: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`block` as one CUDA graph: its hundreds of small kernels then cost one launch. It must allocate nothing."""
    with torch.cuda.device(device):
        # cuBLAS sets itself up on first use, which must happen before capture and off the default stream.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(side):
            block()
            # Not `torch.cuda.graph`, which waits for the device and empties its memory cache every time.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                block()
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(side)

    def replay() -> None:
        # The graph holds addresses only; naming `block` here keeps its tensors alive.
        nonlocal block
        graph.replay()

    return replay
