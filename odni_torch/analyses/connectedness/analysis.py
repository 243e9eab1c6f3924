"""`connectedness`: from a table of series to Diebold and Yilmaz's measures, with their floors and intervals."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.connectedness import cautions
from odni_torch.analyses.connectedness.measures import Measures, OverTime
from odni_torch.analyses.connectedness.models import DriftingModel, FixedModel, Model
from odni_torch.analyses.connectedness.resampling import LEVEL, floor_p_values, intervals
from odni_torch.analyses.connectedness.result import Connectedness
from odni_torch.analyses.connectedness.sample import complete_sample, require_dates
from odni_torch.autoregression.decomposition import (
    band_names,
    directions,
    slow_frequencies,
    total_of,
)
from odni_torch.autoregression.fitting import best_lags
from odni_torch.data.dataset import as_dataset
from odni_torch.errors import require
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Needs, prepare
from odni_torch.options.connectedness import ConnectednessOptions, Criterion

_NEEDS = Needs(analysis="connectedness", moves=False)
_MOST_CHOSEN_LAGS = 10


@verb(ConnectednessOptions)
def connectedness(
    table: Any,
    *,
    lags: int | Criterion | None = ConnectednessOptions.lags,
    horizon: int | None = ConnectednessOptions.horizon,
    window: int | None = ConnectednessOptions.window,
    step: int = ConnectednessOptions.step,
    quantile: float | str | Sequence[float] | None = ConnectednessOptions.quantile,
    bands: int | str | Sequence[int] | None = ConnectednessOptions.bands,
    model: Literal["var", "tvp"] = ConnectednessOptions.model,
    forgetting: float = ConnectednessOptions.forgetting,
    decay: float = ConnectednessOptions.decay,
    prior: int = ConnectednessOptions.prior,
    pairwise: bool = ConnectednessOptions.pairwise,
    surrogates: int = ConnectednessOptions.surrogates,
    bootstrap: int = ConnectednessOptions.bootstrap,
    seed: int = ConnectednessOptions.seed,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Connectedness:
    """Measure how much of each series' surprises it shares with the others (Diebold and Yilmaz, 2012).

    It can do so in the tails, by frequency and over time. Every total stands beside its floor: what the same
    series give once they are moved out of step, and so unrelated.

    Parameters
    ----------
    table
        A data frame, array or tensor with a row per date and a column per series, taken as it is: returns,
        volatilities or their logarithms. A `Dataset` gives its returns. Dates with a gap are left out.

    Returns
    -------
    Connectedness
        With `total`, `floor`, `table` and `nodes`, in percent.

    Examples
    --------
    >>> returns = odni.load_indices().tail(500)
    >>> result = odni.connectedness(returns)
    >>> total, floor, givers = result.total, result.floor, result.nodes()
    >>> by_date = odni.connectedness(returns, window=200).total
    >>> by_quantile = odni.connectedness(returns, quantile=[0.05, 0.5]).quantiles
    >>> by_frequency = odni.connectedness(returns, bands=[5]).bands
    """
    options = ConnectednessOptions.among(locals())
    slow_frequencies(options.steps_ahead, options.cuts)
    market = prepare(as_dataset(table, unsure="values"), _NEEDS, device, memory)
    sample = complete_sample(market, options)
    values, problems, remarks = sample.values, sample.problems, sample.remarks
    fitted = _model(values, options, market)
    ends = _ends(values.index, fitted)
    parts = _measures(fitted)

    if cause := cautions.suspect(values, market.meaning, explodes=False):
        remarks.append(f"One date weighs heavily on these figures: {cause}.")
    problems += cautions.failures(parts, ends)
    for place, part in enumerate(parts):
        parts[place], notes = cautions.examined(part, ends, values, fitted, market.meaning)
        remarks += notes
    return Connectedness(
        options=options,
        series=values.columns,
        dates=values.index,
        step=market.clock.step,
        meaning=market.meaning,
        lags=fitted.lags,
        _parts=tuple(parts),
        ends=ends,
        provenance=market.provenance,
        problems=tuple(problems),
        remarks=tuple(remarks),
    )


def _model(values: pd.DataFrame, options: ConnectednessOptions, market: Market) -> Model:
    """The model that the options ask for, with its lags chosen, once its dates are known to be enough."""
    (dates, series), drifts = values.shape, options.drifts
    name, fitted = ("prior", options.prior) if drifts else ("window", options.window or dates)
    if drifts or options.window:
        require(
            values.index.is_unique, "two rows have one label, and totals over time go by it. Reset the index."
        )
        require_dates(fitted, series, options, f"the {name} has", f"a longer {name}")
        require(
            fitted <= dates,
            f"{name} is {fitted}, and only {dates:,} dates have a value for every series. Give a shorter one.",
        )
    y, lags = torch.tensor(values.to_numpy(), device=market.device), options.order
    if isinstance(lags, str):
        # Criteria go astray when coefficients take up most of the dates, so they may have half of those to spare.
        most = min(_MOST_CHOSEN_LAGS, 1 + (fitted - options.dates_needed(series)) // (2 * (series + 1)))
        columns = 1 + series * (most + 1)
        require_memory(8 * 3 * (dates * series + columns**2), market.memory_bytes, "Choosing the lags")
        lags = best_lags(y[: options.prior] if drifts else y, most, lags)
    if drifts:
        return DriftingModel(y, lags, options, market.memory_bytes)
    return FixedModel(y - y.mean(0), lags, options, market.memory_bytes)


def _ends(dates: pd.Index, model: Model) -> pd.Index:
    """The date of each table over time."""
    window, step = model.options.window, model.options.step
    if window:
        return dates[(len(dates) - window) % step + window - 1 :: step].rename("date")
    return (dates[model.lags :] if model.options.drifts else dates[:0]).rename("date")


def _measures(model: Model) -> list[Measures]:
    """Each quantile's whole table and its bands, with their floors, their tests and their course over time.

    The model is fitted three ways: to the panel; to surrogates, whose mean table is the floor and whose spread
    tests the total; and to bootstrap replicates, whose spread gives the intervals.
    """
    options = model.options
    levels, bands = options.levels or [None], [None, *band_names(options.cuts)]
    whole = model.whole()
    flows, pairs, mean_tables = _over_time(model, len(levels) * len(bands))
    tables = mean_tables if whole is None else whole.tables[0].cpu().numpy()
    causes = "follows exactly from the earlier values, as a trend or a lagged copy does"
    if options.drifts:
        causes += ", or is constant over the dates of the prior"
    require(np.isfinite(tables).all(), f"one series {causes}. Leave it out.")

    surrogates, in_time = model.surrogates()
    unrelated, floors_in_time = surrogates.tables.cpu().numpy(), in_time.tolist()
    by_level = (len(levels), len(bands))
    p_values = floor_p_values(total_of(tables).reshape(by_level), total_of(unrelated).reshape(-1, *by_level))
    replicates = model.replicates().cpu().numpy() if options.bootstrap else None
    centred = [None] * len(tables)
    if whole is not None and options.levels:
        centred = torch.stack([whole.centred[0], surrogates.centred.nanmean(0)], 1).tolist()

    parts = []
    for place, (level, band) in enumerate(product(levels, bands)):
        table, floor = tables[place], np.nanmean(unrelated[:, place], 0)
        p_value = float(p_values.flat[place])
        above_floor, found = p_value <= LEVEL, None
        if replicates is not None:
            found = intervals(table, replicates[:, place], floor if above_floor else None, model.blocks)
        over_time = OverTime(
            flows=flows[:, place],
            floor=floors_in_time[place],
            table=mean_tables[place],
            pairs=pairs[:, place],
        )
        part = Measures(
            quantile=level,
            band=band,
            table=table,
            floor=float(total_of(floor)),
            p_value=p_value,
            above_floor=above_floor,
            centred=centred[place],
            intervals=found,
            over_time=over_time,
        )
        parts.append(part)
    return parts


def _over_time(model: Model, parts: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `flows`, `pairs` and mean `table` of `OverTime`, for all parts.

    A batch's tables are dropped once they are summed up, so that more windows take no more working memory.
    """
    options, series = model.options, model.y.shape[1]
    earlier, later = torch.triu_indices(series, series, 1, device=model.y.device)
    if not options.pairwise:
        earlier, later = earlier[:0], later[:0]
    flows, pairs = [model.y.new_empty(0, parts, series, 2)], [model.y.new_empty(0, parts, len(later))]
    sums, counts = model.y.new_zeros(parts, series, series), model.y.new_zeros(parts, 1, 1)
    if options.window or options.drifts:
        for tables in model.over_time():
            flows.append(torch.stack(directions(tables), -1))
            pairs.append(tables[..., earlier, later] - tables[..., later, earlier])
            sums += tables.nansum(0)
            counts += tables[..., :1, :1].isfinite().sum(0)
    return torch.cat(flows).cpu().numpy(), torch.cat(pairs).cpu().numpy(), (sums / counts).cpu().numpy()
