"""The paper's cross-GARCH(1,1) simulator (Eqs. 1-4), with every run of a batch in one time loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.execution.seeds import Streams
from odni_torch.execution.threads import torch_threads
from odni_torch.options.simulation import SimulationOptions
from odni_torch.simulation.settings import Settings, degrees_of_freedom

# Both stability rescalings bring a system down to this.
MAX_PERSISTENCE = 0.99
# The default A and B: row sums, and the part of each row that comes from the asset's sources.
_SHOCK_SUM, _VARIANCE_SUM, _SPILLOVER = 0.095, 0.855, 0.2
# Rows simulated at once. One block is the unit that a CUDA graph replays.
BLOCK = 125
# Matrix entries in a batch from which a step is worth sharing among threads.
_THREADED_FROM = 100_000


@dataclass(frozen=True)
class CrossGarch:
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


def cross_garch(
    runs: Sequence[SimulationOptions], streams: Streams
) -> tuple[Float[Tensor, "run time n"], Float[Tensor, "run n n"]]:
    """Returns and Phi for runs that share their assets, length and burn-in."""
    n, length, burn_in = runs[0].assets, runs[0].length, runs[0].burn_in
    model = draw_model(runs, streams)
    df, noise = degrees_of_freedom(runs, streams.keys.device), streams.child("noise")
    advance = _stepper(model)
    returns = model.phi.new_empty(len(runs), length, n)
    # A step of microseconds costs less than a meeting of threads, and far less when a core is busy elsewhere.
    with torch_threads(1 if len(runs) * n * n < _THREADED_FROM else None):
        for row in range(-burn_in, length, BLOCK):
            block = advance(noise.noise(BLOCK, n, df=df, skip=(row + burn_in) * n))
            if row + BLOCK > 0:
                returns[:, max(row, 0) : row + BLOCK] = block[:, max(-row, 0) : length - row]
    return returns, model.phi


def _stepper(model: CrossGarch) -> Callable[[Tensor], Tensor]:
    """A function from the next block of noise to the next block of returns, both ``[run, BLOCK, n]``."""
    runs, n = model.start.shape
    # Time first, so that each step reads and writes one dense slab.
    noise, y = model.phi.new_zeros(2, BLOCK, runs, 1, n)
    factors = model.phi.new_ones(BLOCK, runs, 2, n)
    variance = model.phi.new_zeros(BLOCK + 1, runs, 1, n)
    past = model.phi.new_zeros(runs, 2, n)
    previous = model.phi.new_zeros(runs, 1, n)
    garch, phi = torch.cat([model.a, model.b], -1).mT, model.phi.mT
    constant, clip, stacked = model.constant[:, None], model.clip[:, None], past.view(runs, 1, 2 * n)
    lowest, ceiling = -clip, model.level[:, None] * clip**2
    variance_at, factors_at, y_at = variance.unbind(), factors.unbind(), y.unbind()

    def block() -> None:
        noise.clamp_(lowest, clip)
        torch.square(noise, out=factors[:, :, :1])
        for t in range(BLOCK):
            torch.mul(variance_at[t], factors_at[t], out=past)  # gamma squared and sigma squared
            torch.baddbmm(constant, stacked, garch, out=variance_at[t + 1]).clamp_(max=ceiling)  # Eq. 2
        torch.sqrt(variance[:-1], out=y).mul_(noise)  # Eq. 4
        for now, before in zip(y_at, (previous, *y_at), strict=False):
            now.baddbmm_(before, phi)  # Eq. 1
        variance_at[0].copy_(variance_at[-1])
        previous.copy_(y_at[-1])

    run_block = _captured(block, y.device) if y.is_cuda else block
    variance_at[0].copy_(model.level[:, None])
    previous.copy_(model.start[:, None])

    def advance(draws: Tensor) -> Tensor:
        noise[:, :, 0] = draws.transpose(0, 1)
        run_block()
        return y[:, :, 0].transpose(0, 1)

    return advance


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
