"""`find_links`: calibrated tests of every ordered pair, on tensors with any batch axes."""

from collections.abc import Sequence
from typing import Any

from odni_torch.errors import require
from odni_torch.execution.devices import memory_budget
from odni_torch.execution.verbs import verb
from odni_torch.network.pipeline import Links, Pipeline
from odni_torch.network.tensors import as_returns
from odni_torch.options.infer import InferOptions

_UNUSED = (
    "threshold",
    "top",
    "share",
    "sources",
    "targets",
    "min_events",
    "solver",
    "em_steps",
    "em_tolerance",
)


@verb(InferOptions)
def find_links(
    y: Any,
    options: InferOptions | None = None,
    *,
    tail: float | str | Sequence[float] = InferOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = InferOptions.lag,
    fdr: float = InferOptions.fdr,
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Links:
    """Test every ordered pair of a batch of markets, and select each market's links as `infer` does.

    Parameters
    ----------
    y
        Returns ``[..., time, asset]``. NaN is missing. The work runs on their device.
    options
        The options below as one object, in place of the keywords.

    Returns
    -------
    Links
        Tensors ``[..., target, source]``.

    Examples
    --------
    >>> y = odni.simulate(runs=4, length=2000).returns
    >>> links_per_run = odni.find_links(y, fdr=0.05).selected.sum((1, 2))
    """
    keywords = InferOptions.among(locals())
    require(options is None or keywords == InferOptions(), "give options or keywords such as fdr, not both.")
    options = options or keywords
    options.refuse(_UNUSED, "in find_links, which tests every pair and fits no weights")
    y = as_returns(y)
    require(y.shape[-1] > 1, "links need at least two assets.")
    return Pipeline.plain(options, memory_budget(y.device, memory)).links(y)
