"""`compare`: from returns and two periods to the pairs whose pass-through changed."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import special

from odni_torch.analyses.compare.changes import Changes, Fits, measure_changes
from odni_torch.analyses.compare.periods import split
from odni_torch.analyses.compare.result import Comparison
from odni_torch.core.discoveries import q_values
from odni_torch.core.pass_through import LinkRegressions, preparation_bytes
from odni_torch.core.power import POWER
from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Needs, as_text, prepare
from odni_torch.network.inference import infer_market
from odni_torch.network.transmission import control_moves
from odni_torch.options.compare import PERIODS, CompareOptions


@verb(CompareOptions)
def compare(
    returns: Any,
    *,
    before: tuple[Any, Any],
    during: tuple[Any, Any],
    lag: int | str | Sequence[int] = CompareOptions.lag,
    fdr: float = CompareOptions.fdr,
    sources: Sequence[Hashable] | None = None,
    targets: Sequence[Hashable] | None = None,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Find the pairs whose pass-through changed between two periods, such as before and during a crisis.

    Pass-through is the share of a source's move that reappears in the target's next one. Unlike a correlation,
    it does not rise when markets only become more volatile.

    Parameters
    ----------
    controls
        Series to hold fixed in every pair's regression: a table of returns or levels, or names of columns of
        `returns`, which then leave the analysis.

    Returns
    -------
    Comparison
        Printing it gives the finding, `edges()` the pairs that changed, and `plot("networks")` both networks.

    Examples
    --------
    >>> comparison = odni.compare(odni.load_indices(), before=("2009", "2009"), during=("2010", "2011"))
    >>> changed = comparison.edges()[["source", "target", "before", "during", "q_value"]]
    """
    options = CompareOptions.among(locals())
    of_networks = options.of_networks()
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    market = prepare(dataset, Needs.of_links(of_networks, "a comparison"), device, memory)
    periods, set_aside = split(market, options)
    networks = [infer_market(period, of_networks) for period in periods]
    changes, tests = _measure(periods, options)

    problems = list(replace(market, set_aside=set_aside).problems)
    for name, network in zip(PERIODS, networks, strict=True):
        problems += [f"Links of the period {name}: {problem}" for problem in network.problems]
    sizes = [period.returns.abs().mean() for period in periods]
    return Comparison(
        options=options,
        provenance=market.provenance,
        problems=tuple(problems),
        remarks=market.remarks,
        before=networks[0],
        during=networks[1],
        tests=tests,
        volatility_ratio=float((sizes[1] / sizes[0]).median()),
        _set_aside=as_text(set_aside),
        _pairs=pair_table(changes, periods[0].returns.columns, tests, options.fdr),
    )


def _measure(periods: list[Market], options: CompareOptions) -> tuple[Changes, int]:
    """The slopes, and how many pairs they stand for, counting a pair once at each of its lags."""
    market, lags = periods[0], options.of_networks().lags
    device, assets = market.device, market.returns.shape[1]
    timings = [period.timing(lags) for period in periods]
    held = sum(preparation_bytes(*period.returns.shape) for period in periods)
    held += 3 * assets**2 * len(timings[0].lags)
    require_memory(held, market.memory_bytes, f"a comparison of {assets:,} assets")

    everyone = torch.arange(assets, device=device)
    is_source, is_target = (
        torch.tensor(np.isin(np.arange(assets), market.positions(getattr(options, end), end)), device=device)
        for end in ("sources", "targets")
    )
    # Exchanges change their hours, and a same-date pair must be one in both periods.
    allowed = timings[0].allowed(everyone, assets) & timings[1].allowed(everyone, assets)
    allowed &= is_target[:, None, None] & (everyone != everyone[:, None, None])

    regressions = []
    for period, timing in zip(periods, timings, strict=True):
        moves = control_moves(period)
        controls = None if moves is None else torch.tensor(moves, device=device)
        regressions.append(LinkRegressions(period.y[None], timing, controls=controls))
    changes = measure_changes(regressions, timings[0].lags, allowed, is_source, market.memory_bytes - held)
    return changes, int((allowed & is_source).count_nonzero())


def pair_table(changes: Changes, assets: pd.Index, tests: int, fdr: float) -> pd.DataFrame:
    """A row per measured pair of one market, the clearest change first.

    A pair's p-value is the larger of its two, alone and given the target's other sources, and 1 if they disagree
    on the direction. `detectable_change` would be found four times in five, were it the only change.
    """
    alone, given = (Fits(*torch.stack(fits).cpu()) for fits in (changes.alone, changes.given_others))
    p_alone, p_given = _p_values(alone), _p_values(given)
    p_value = np.where(alone.change * given.change > 0, np.maximum(p_alone, p_given), 1)
    q_value, q_alone = q_values(torch.from_numpy(np.stack([p_value, p_alone])), tests).numpy()
    before, during, before_variance, during_variance, change, variance, freedom = map(np.asarray, alone)

    target, source, lag = torch.stack([changes.target, changes.source, changes.lag]).cpu().numpy()
    columns = {
        "source": assets[source],
        "target": assets[target],
        "before": before,
        "during": during,
        "p_value": p_value,
        "q_value": q_value,
        "lag": lag,
        "change": change,
    }
    for name, slope_variance in (("before", before_variance), ("during", during_variance)):
        half = special.stdtrit(freedom, 0.975) * np.sqrt(slope_variance)
        columns |= {f"{name}_low": columns[name] - half, f"{name}_high": columns[name] + half}
    reach = special.stdtrit(freedom, POWER) - special.stdtrit(freedom, fdr / tests / 2)
    columns |= {"q_value_alone": q_alone, "detectable_change": reach * np.sqrt(variance)}
    return pd.DataFrame(columns).iloc[np.lexsort([p_alone, p_value])].reset_index(drop=True)


def _p_values(fits: Fits) -> np.ndarray:
    """Welch's two-sided test of no change. A pair that could not be measured gets 1."""
    scores = fits.change.abs() / fits.change_variance.sqrt()
    return np.nan_to_num(2 * special.stdtr(fits.freedom.numpy(), -scores.numpy()), nan=1)
