"""`infer`: from a table of returns to a labelled network."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from odni_torch.core.discoveries import p_values
from odni_torch.core.history import History
from odni_torch.core.problems import Lagged
from odni_torch.core.significance import TESTS_PER_DEPTH
from odni_torch.errors import OdniWarning, require
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.output import versions
from odni_torch.execution.progress import show_progress
from odni_torch.network.closes import Closes
from odni_torch.network.evidence import evidence_bytes, evidence_tiles, read_history
from odni_torch.network.fitting import fit_bytes, solve_tiles
from odni_torch.network.panel import Market, prepare
from odni_torch.network.record import Record
from odni_torch.network.result import Network
from odni_torch.options.config import from_keywords
from odni_torch.options.infer import InferOptions

# Per-channel and per-lag scores are kept for about this many pairs, those of smallest p-value.
DETAILED_PAIRS = 500_000


def infer(
    returns: Any,
    *,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Network:
    """Learn whose tail events trigger whose, and which of those links are real.

    Parameters
    ----------
    returns
        DataFrame, array or tensor with a row per day and a column per asset. NaN is missing.
    controls
        Series that links must beat as well as volatility, as a table of returns or levels, or as names of
        columns of `returns`, which then leave the network.
    closes
        Closing times: ``"indices"``, a file, or a mapping such as ``{"NKX": "15:00 Asia/Tokyo"}``.
        An asset that closes before the target is then also a source on the same date.
    cross_sessions
        Let lags of intraday data reach across session breaks.
    device, memory
        See `ComputeOptions`.
    progress
        Show progress bars on long work.
    **options
        Fields of `InferOptions`, such as ``tail=0.10, lag=1, fdr=0.05``.
    """
    chosen = from_keywords(InferOptions, options)
    market = prepare(
        returns, chosen, device, memory, controls=controls, closes=closes, cross_sessions=cross_sessions
    )
    with show_progress(progress):
        network = Network(infer_record(market))
    for problem in network.problems:
        warnings.warn(problem, OdniWarning, stacklevel=2)
    return network


def infer_record(market: Market) -> Record:
    """Fit and test a checked market."""
    options, budget = market.options, market.budget
    (days, assets), timing, device = market.y.shape, market.timing, market.y.device
    targets, sources = (
        market.positions(options.targets, "targets"),
        market.positions(options.sources, "sources"),
    )
    require(len(np.union1d(targets, sources)) > 1, "sources and targets name one asset, so there is no pair.")
    controls = market.features()
    tests = evidence_bytes(days, assets, timing, options, controls)
    rate = max(options.sides(options.fit_depth))
    fits = fit_bytes(days, 2 * assets, int(days * rate) + 1, timing, options)
    kept = 8 * len(targets) * len(sources)
    require_memory(
        kept + max(sum(tests), sum(fits)), budget, f"a network of {assets:,} assets over {days:,} rows"
    )

    chosen = torch.tensor(targets, device=device)
    history = read_history(market.y[None], timing, options, controls)
    events, observed = history.events[:, 0], history.seen[0] > 0
    tested = _test(history, chosen, sources, options, tests[1], budget - kept - tests[0])
    del history
    lagged = Lagged(events[options.fit_position].T[None], observed.T[None], timing)
    return Record(
        assets=market.returns.columns,
        dates=market.returns.index,
        options=options,
        set_aside=market.set_aside,
        provenance={
            "controls": [] if market.controls is None else list(market.controls),
            "device": str(device),
            "versions": versions(),
        },
        targets=targets,
        sources=sources,
        session=np.zeros(0, int) if timing.session is None else _host(timing.session),
        hours=np.zeros((0, 2)) if market.hours is None else market.hours,
        tied=_host((market.y == 0).sum(0) / (market.y == market.y).sum(0)),
        observed=np.packbits(_host(observed), -1),
        events=np.packbits(_host(events), -1),
        **_fit(lagged, torch.cat([chosen, chosen + assets]), options, fits[1], budget - kept - fits[0]),
        **tested,
    )


def _fit(lagged: Lagged, targets: Tensor, options: InferOptions, each: int, budget: int) -> dict[str, Any]:
    channels = 2 * lagged.assets
    epsilon, converged = np.full(channels, np.nan), np.ones(channels, bool)
    index, values = [], []
    for tile, solution in solve_tiles(lagged, targets, options, each, budget):
        epsilon[_host(tile)], converged[_host(tile)] = (
            _host(solution.epsilon[0]),
            _host(solution.converged[0]),
        )
        row, column = solution.p_eff[0].nonzero().unbind(-1)
        index.append(_host(torch.stack([tile[row], column // channels, column % channels], -1).int()))
        values.append(
            _host(torch.stack([solution.p_eff[0, row, column], solution.p_cond[0, row, column]], -1))
        )
    effects = {"effect_index": np.concatenate(index), "effect_values": np.concatenate(values)}
    return {"epsilon": epsilon, "converged": converged, **effects}


def _test(
    history: History, targets: Tensor, sources: np.ndarray, options: InferOptions, each: int, budget: int
) -> dict[str, Any]:
    depths, shape = len(options.depths), (len(targets), len(sources))
    tests = depths * len(history.timing.lags)
    score, test = np.empty(shape, np.float32), np.empty(shape, np.min_scalar_type(4 * tests))
    columns, start, pieces = torch.tensor(sources, device=targets.device), 0, []
    for tile in evidence_tiles(history, targets, options, each, budget):
        best, lag, depth, channel, *details = (part[0][:, columns] for part in tile[:-1])
        rows = slice(start, start + len(best))
        score[rows], test[rows] = _host(best), _host((lag.int() * depths + depth) * 4 + channel)
        kept = (
            (p_values(best, TESTS_PER_DEPTH * tests) <= DETAILED_PAIRS / score.size).flatten().nonzero()[:, 0]
        )
        parts = (tile.failed[0], kept + start * len(sources), *(part.flatten(0, 1)[kept] for part in details))
        pieces.append([_host(part) for part in parts])
        start = rows.stop
    names = ("failed", "detailed", "expected", "by_channel", "by_lag")
    joined = dict(zip(names, map(np.concatenate, zip(*pieces, strict=True)), strict=True))
    return {"score": score, "test": test, **joined}


def _host(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
