"""What the baselines share: their interface, and how they work through a batch."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.execution.devices import memory_budget
from odni_torch.execution.threads import in_threads

Returns = Float[Tensor, "run time asset"]
Scores = Float[Tensor, "run target source"]
# Returns in, scores out; any further option is a keyword with a default.
Method = Callable[..., Scores]

PIECE_BYTES = 40 * 2**20
# A baseline holds about this many copies of the runs that it is working on.
_COPIES = 6


def whole_runs(method: Method) -> Method:
    """`method` over a batch of any size, with all NaN for a run in which any pair has no score."""

    @wraps(method)
    def scored(y: Returns, **options: Any) -> Scores:
        require(y.ndim == 3 and y.numel(), f"returns have shape {tuple(y.shape)}. Pass [runs, days, assets].")
        needed = _COPIES * 8 * y[0].numel()
        # Several runs for each thread, so that none waits long for the slowest.
        room = max(PIECE_BYTES, needed) * torch.get_num_threads()
        size = chunk_size(needed, memory_budget(y.device), y.device, "One run of a baseline", room)
        scores = torch.cat(list(in_chunks(lambda runs: method(y[runs].double(), **options), len(y), size)))
        failed = ~scores.isfinite().flatten(1).all(1)
        return scores.masked_fill(failed[:, None, None], torch.nan)

    return scored


def without_loops(scores: Scores) -> Scores:
    """Zero the diagonal in place."""
    scores.diagonal(dim1=-2, dim2=-1).zero_()
    return scores


def require_lag(lag: int, days: int, least: int = 1) -> None:
    require(
        isinstance(lag, int) and least <= lag < days,
        f"lag is {lag!r}. Choose a whole number from {least} to {days - 1}.",
    )


def each_run(network: Callable[[np.ndarray], np.ndarray], y: Returns) -> Scores:
    """Scores from a CPU function of one run's returns, the runs shared among threads."""
    scores = np.stack(in_threads(network, y.detach().cpu().numpy()))
    return without_loops(torch.from_numpy(scores).to(y.device))
