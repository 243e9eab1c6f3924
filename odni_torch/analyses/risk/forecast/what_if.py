"""A what-if: the forecast once the last row is rewritten with a shock, beside the real one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.risk.forecast.preparation import Prepared
from odni_torch.analyses.risk.forecast.tables import Tables
from odni_torch.analyses.risk.history.comovement import comovement, profit_by_holding
from odni_torch.analyses.risk.history.past_moves import PastMoves
from odni_torch.analyses.risk.history.shocks import Shocks, read_shocks
from odni_torch.analyses.risk.history.words import shock_grounds
from odni_torch.analyses.risk.latest import Latest
from odni_torch.analyses.risk.model.scale import WARM_UP
from odni_torch.data import Dataset
from odni_torch.data.names import locate
from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.market import Meaning, Needs, describe, prepare
from odni_torch.market.book import Book

Names: TypeAlias = Hashable | Sequence[Hashable]

_FEWEST_PRECEDENTS = 10


def named_shocks(shock: Shocks | None, crash: Names, surge: Names, dataset: Dataset) -> pd.DataFrame:
    """By asset: `cause` (shock, crash or surge), and a shock's `size` in the units of the returns."""
    assets, sizes = dataset.returns.columns, read_shocks(shock, dataset.returns, Meaning.of(dataset))
    named, causes = list(sizes.index), ["shock"] * len(sizes)
    for cause, names in (("crash", crash), ("surge", surge)):
        many = isinstance(names, list | tuple | set | pd.Index | np.ndarray)
        given = [name for name in (names if many else [names]) if name is not None]  # type: ignore[union-attr]
        named += list(assets[locate(assets, given, cause)])
        causes += [cause] * len(given)
    index = pd.Index(named)
    twice = index[index.duplicated()]
    require(twice.empty, f"{listing(twice)} is named twice among shock, crash and surge. Name it once.")
    return pd.DataFrame({"cause": causes, "size": sizes.reindex(index)}, index)


def with_last_rows(latest: Latest, rows: pd.DataFrame) -> Latest:
    """`latest` with these `rows`, in the data's units, in place of its last whole ones. Other assets keep theirs."""
    returns = latest.dataset.returns.iloc[-WARM_UP:]
    values, rows = returns.to_numpy(copy=True), rows.iloc[-len(returns) :]
    values[-len(rows) :, returns.columns.get_indexer(rows.columns)] = rows.to_numpy()
    supposed = pd.DataFrame(values, returns.index, returns.columns)
    return replace(latest, dataset=replace(latest.dataset, returns=supposed))


def what_if(
    prepared: Prepared, dataset: Dataset, shocks: pd.DataFrame, book: Book | None
) -> tuple[Tables, dict[str, Any], list[str]]:
    """The tables under the `shocks`, the further fields of a `Prediction`, and what the assumed moves rest on."""
    predictor, latest, meaning = prepared.predictor, prepared.latest, prepared.meaning
    absent = {name: prepared.without[name] for name in shocks.index if name in prepared.without}
    require(not absent, f"the what-if names assets that cannot be forecast: {describe(absent)}.")
    fitted = predictor.fitted
    moves, waiting = _named_moves(prepared, shocks), fitted[fitted.isin(latest.waiting)]
    sizes = meaning.to_log(moves.loc[shocks.index, "assumed"])
    market = prepare(dataset, Needs(analysis="a what-if", assets=1))
    found = comovement(PastMoves.of(replace(market, meaning=meaning)), sizes)
    usual = found.moves["assumed"].reindex(fitted)
    others = meaning.from_log(_other_moves(usual, meaning.to_log(moves["actual"]), sizes, waiting))
    is_real = (others - moves["actual"]).abs() < 1e-12
    moves["assumed"] = moves["assumed"].fillna(others.mask(is_real, moves["actual"]))

    # To suppose a move in a market that is still open is to suppose that the day is over.
    if waiting.isin(shocks.index).any():
        latest = replace(latest, waiting=())
    if latest.morning is None:
        supposed = with_last_rows(latest, moves["assumed"].to_frame().T)
    else:
        supposed = replace(latest, morning=moves["assumed"])
    (real_chances, real_risk), tables = predictor.baseline(latest), predictor.after(supposed)
    moves["assumed"] = moves["assumed"].mask(fitted.isin(waiting) & moves["assumed"].isna(), tables.expected)
    tables.probabilities[["upper_actual", "lower_actual"]] = real_chances

    followed, likeness = _precedents(prepared, shocks)
    fields = {
        "risk_actual": real_risk,
        "moves": moves.drop(predictor.stopped).rename_axis("asset").reset_index(),
        "history": followed.drop(predictor.stopped).rename_axis("asset").reset_index(),
        "likeness": likeness,
        "waiting": tuple(fitted[fitted.isin(latest.waiting)]),
    }
    if book is not None:
        fields["on_the_day"] = profit_by_holding(
            book, meaning.to_log(moves["assumed"].fillna(0)), meaning, found.estimated
        )
    grounds = shock_grounds(found.evidence(meaning), found.facts(), book, meaning, market.clock.step)
    return tables, fields, grounds


def _named_moves(prepared: Prepared, shocks: pd.DataFrame) -> pd.DataFrame:
    """A row per fitted asset: its `actual` move and, if it is named, the `assumed` one and its tail's `threshold`."""
    predictor, latest = prepared.predictor, prepared.latest
    history, tails = latest.dataset.returns[predictor.fitted], predictor.model.tails
    actual = history.iloc[-1] if latest.morning is None else latest.morning[predictor.fitted]
    by_row = tails.units(predictor.log_returns(history.iloc[-WARM_UP:]).T)
    units = by_row[:, -2 if latest.morning is None else -1].cpu().numpy()
    (high, low), (rise, fall) = (
        predictor.meaning.from_log(each[..., 0].cpu().numpy() * units)
        for each in (tails.thresholds, tails.typical)
    )
    named = shocks.reindex(actual.index)
    cause, real = named["cause"].fillna("").to_numpy(), actual.to_numpy()
    in_tail = [cause == "crash", cause == "surge"]
    columns = {
        "cause": cause,
        "actual": real,
        # A crash is never milder than the day really was, and nor is a surge.
        "assumed": np.select(in_tail, [np.fmin(fall, real), np.fmax(rise, real)], named["size"].to_numpy()),
        "threshold": np.select(in_tail, [low, high], np.nan),
    }
    return pd.DataFrame(columns, actual.index)


def _other_moves(usual: pd.Series, actual: pd.Series, shocks: pd.Series, waiting: pd.Index) -> pd.Series:
    """The other assets' log moves: those that are `usual` on a day with these `shocks`, as in `stress`.

    Where the real day went more than half of the way, what else happened on it counts too, and in full where it
    went all the way. So supposing what really happened changes nothing.
    """
    real = actual[shocks.index]
    reach = real.fillna(0) @ shocks / (shocks @ shocks or 1)
    moves = usual + np.clip(2 * reach - 1, 0, 1) * (actual - reach * usual).fillna(0)
    is_open = actual.index.isin(waiting)
    if shocks.index.isin(waiting).all():
        # A market that is still open cannot move those that have closed.
        return moves.where(is_open, actual)
    if shocks.index.isin(waiting).any():
        return moves
    # An asset that did not trade stays so; but to suppose a move on a holiday is to suppose that there was none.
    return moves.mask(is_open if real.hasnans else actual.isna())


def _precedents(prepared: Prepared, shocks: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """How often each asset surged and crashed right after days like the supposed one, and how like it they were.

    Such a day has every named asset in its tail, or moving at least as far as its shock. Where fewer than ten did,
    the ten that came nearest count; the number returned is the least share of the supposed moves that they reached.
    """
    predictor = prepared.predictor
    values = np.array(predictor.meaning.to_log(prepared.latest.dataset.returns[predictor.fitted])).T
    bounds = predictor.risk_model._model.tails.bounds(torch.from_numpy(values))[..., :-1].numpy()
    named, cause = predictor.fitted.get_indexer(shocks.index), shocks["cause"].to_numpy()[:, None]
    sizes = predictor.meaning.to_log(shocks[["size"]].to_numpy())
    wanted = np.select([cause == "surge", cause == "crash"], list(bounds[:, named]), sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        reached = np.where(wanted == 0, np.inf, values[named] / wanted).min(0)[:-1]
    reached = np.where(np.isfinite(reached), reached, 0)
    likeness = min(np.sort(reached)[-_FEWEST_PRECEDENTS:][0], 1.0)
    after = np.flatnonzero((reached >= likeness) & (reached > 0)) + 1
    following, (high, low) = values[:, after], bounds[..., after]
    days = (~np.isnan(following)).sum(-1)
    with np.errstate(invalid="ignore"):
        columns = {
            "days": days,
            "upper": (following >= high).sum(-1) / days,
            "lower": (following <= low).sum(-1) / days,
        }
    return pd.DataFrame(columns, predictor.fitted), float(reached[after - 1].min(initial=1))
