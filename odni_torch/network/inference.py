"""`infer`: from a table of returns to a labelled network."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.errors import require
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Needs, as_text, prepare
from odni_torch.market.groups import Groups, group_of, unmatched
from odni_torch.network import words
from odni_torch.network.estimation import estimate_market
from odni_torch.network.pair_tables import PairTables
from odni_torch.network.pairs import Pairs
from odni_torch.network.result import Network
from odni_torch.network.transmission import HeldReturns, PassThrough
from odni_torch.options.infer import InferOptions


@verb(InferOptions)
def infer(
    returns: Any,
    *,
    tail: float | str | Sequence[float] = InferOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = InferOptions.lag,
    fdr: float = InferOptions.fdr,
    threshold: float | None = None,
    top: int | None = None,
    share: float | None = None,
    sources: Sequence[Hashable] | None = None,
    targets: Sequence[Hashable] | None = None,
    min_events: int = InferOptions.min_events,
    solver: Literal["newton", "em"] = InferOptions.solver,
    em_steps: int = InferOptions.em_steps,
    em_tolerance: float = InferOptions.em_tolerance,
    groups: Groups | None = None,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Network:
    """Learn whose extreme moves trigger whose, which of those links are real, and which are contagion.

    Parameters
    ----------
    groups
        Each asset's sector or country, as a mapping or a file. Links are then totalled between the groups, and
        the groups are tested against one another with their events pooled.

    Returns
    -------
    Network
        Printing it gives the finding, and `edges()` the links.

    Examples
    --------
    >>> network = odni.infer(odni.load_indices())
    >>> links = network.edges()[["source", "target", "transmission", "pass_through", "q_value"]]
    """
    options = InferOptions.among(locals())
    options.require_solver_options_apply()
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    market = prepare(dataset, Needs.of_links(options), device, memory)
    labels = None if groups is None else group_of(groups, market.returns.columns, reading=dataset.reading)
    return infer_market(market, options, labels)


def infer_market(market: Market, options: InferOptions, groups: pd.Series | None = None) -> Network:
    """Test and fit one checked market, measure its links' pass-through, and label the result."""
    pairs = Pairs(market.positions(options.targets, "targets"), market.positions(options.sources, "sources"))
    require(pairs.count, "sources and targets name one asset, so there is no pair.")
    events, effects, scores, group_links = estimate_market(market, options, pairs, groups)
    unmeasured = PassThrough.none(HeldReturns.of(market, options.fit_position))
    tables = PairTables(market.returns.columns, options, events, effects, scores, unmeasured)
    untested = market.returns.columns[pairs.targets[scores.failed.numpy()]]
    unconverged = market.returns.columns[~effects.converged.view(2, -1).all(0).numpy()]
    values = market.returns.to_numpy()
    return Network(
        options=options,
        provenance=market.provenance,
        problems=(
            *market.problems,
            *(() if groups is None else unmatched(groups)),
            *words.failures(untested, unconverged),
        ),
        remarks=market.remarks,
        assets=market.returns.columns,
        dates=market.returns.index,
        groups=groups,
        meaning=market.meaning,
        _set_aside=as_text(market.set_aside),
        _zero_share=np.count_nonzero(values == 0, 0) / events.observations(),
        _events=events,
        _effects=effects,
        _scores=scores,
        _pass_through=tables.measured(market.device),
        _group_links=group_links,
    )
