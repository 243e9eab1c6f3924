"""Surrogates, which say what unrelated series would give, and the bootstrap, which says how sure a figure is."""

import math

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.special import stdtr, stdtrit
from torch import Tensor

from odni_torch.analyses.connectedness.measures import (
    GIVES,
    GIVES_MOST,
    TAKES,
    TAKES_MOST,
    UNCLEAR,
    Intervals,
)
from odni_torch.autoregression.decomposition import net_of, total_of
from odni_torch.core.discoveries import q_values
from odni_torch.execution.seeds import Streams

LEVEL = 0.05
_NEXT_TO_NOTHING = 0.01
# Long blocks keep volatile spells together, and this many leave the intervals enough degrees of freedom.
# `_balanced_halves` needs a prime that is one short of a multiple of four.
BLOCKS = 19


def out_of_step(
    y: Float[Tensor, "time asset"], lags: int, streams: Streams
) -> Float[Tensor, "run time asset"]:
    """Each series rolled by a random span: it keeps its memory and its tails, and loses its ties to the others.

    Two series that were rolled by nearly the same span would keep their tie, so the spans are kept apart.
    """
    dates, assets = y.shape
    gap = min(dates // assets, max(dates // (2 * assets), lags + 1))
    slack = (streams.child("slack").uniform(assets) * (dates - assets * gap)).long().sort().values
    spans = (slack + gap * torch.arange(assets, device=y.device)).gather(1, streams.permutation(assets))
    # Row `span` of this view is a series rolled by that span.
    rolled = y.T.repeat(1, 2).unfold(1, dates, 1)
    return rolled[torch.arange(assets, device=y.device), spans].mT


def block_weights(rows: int, length: int, streams: Streams) -> Float[Tensor, "run block"]:
    """Weights for blocks of `length` rows, with a mean of 1 over the rows: by a coin, double or next to nothing.

    They vary as much as the counts of an ordinary block bootstrap. But half of the refits do without any one huge
    day, and so show what rests on it; and no weight is quite 0, so that no refit runs short of rows.

    The coins are tossed once for a round of ``BLOCKS + 1`` refits, and turned over by `_balanced_halves`. Where a
    figure is a sum over the blocks, one round gives the variance that endless free tosses would.
    """
    blocks, refits = math.ceil(rows / length), len(streams.keys)
    coins = streams[:: BLOCKS + 1].uniform(1, blocks) < 0.5
    turns = _balanced_halves(coins.device)[:, torch.arange(blocks, device=coins.device) % BLOCKS]
    weights = (coins ^ turns).flatten(0, 1)[:refits].double() + _NEXT_TO_NOTHING
    missing = blocks * length - rows
    return weights * (rows / (length * weights.sum(1, keepdim=True) - missing * weights[:, -1:]))


def _balanced_halves(device: torch.device) -> Bool[Tensor, "refit block"]:
    """Each block is in half of the refits, and any two are together in a quarter.

    This is balanced repeated replication, with Paley's design: the squares modulo a prime, rotated, and an empty row.
    """
    numbers = torch.arange(BLOCKS, device=device)
    rotated = (numbers - numbers[:, None]) % BLOCKS
    is_square = (rotated[..., None] == numbers**2 % BLOCKS).any(-1)
    return torch.nn.functional.pad(is_square, (0, 0, 0, 1))


def floor_p_values(totals: np.ndarray, unrelated: np.ndarray) -> np.ndarray:
    """For `totals` ``[quantile, band]``, the share of runs that pass their floor as far, at any quantile.

    The runs are the panel and its surrogates, ``[run, quantile, band]``, which are alike if the series are unrelated.
    Taking each run's best quantile keeps the test at its level however many are tried (Westfall and Young).
    """
    runs = np.concatenate([totals[None], unrelated[np.isfinite(unrelated).all((1, 2))]])
    scores = (runs - runs.mean(0)) / runs.std(0).clip(min=1e-12)
    return (scores.max(1, keepdims=True) >= scores[0]).mean(0)


def intervals(
    table: np.ndarray, replicates: np.ndarray, floor: np.ndarray | None, blocks: int
) -> Intervals | None:
    """What the `replicates` of a table show; None if most of them failed.

    `floor` is the mean table of unrelated series. Pass None if the total is no higher: then nothing is named.
    """
    sound = np.isfinite(replicates).all((1, 2))
    if sound.mean() < 0.5:
        return None
    replicates = replicates[sound]
    # A standard error is uncertain for want of blocks or of replicates, whichever are fewer.
    freedom = min(blocks, len(replicates)) - 1
    net, nets = net_of(table), net_of(replicates)
    pair, pairs = table - table.T, replicates - replicates.swapaxes(1, 2)
    roles, clear_pairs = [UNCLEAR] * len(table), np.zeros(table.shape, bool)
    if floor is not None:
        roles = _roles(net, nets, net_of(floor), freedom)
        clear_pairs = _clear_pairs(_scores(pair, pairs, floor - floor.T), freedom)
    return Intervals(
        total=_interval(total_of(table), total_of(replicates), freedom).clip(0, 100),
        net=_interval(net, nets, freedom),
        pairs=_interval(pair, pairs, freedom),
        roles=roles,
        clear_pairs=clear_pairs,
    )


def _interval(estimate: np.ndarray, draws: np.ndarray, freedom: float) -> np.ndarray:
    """Student's interval about the estimate less its bias, and stretched to hold the estimate itself.

    Shares are made of squares, so noise raises a total. It raises the replicates' by as much again.
    """
    centre, half = 2 * estimate - draws.mean(0), stdtrit(freedom, 1 - LEVEL / 2) * draws.std(0, ddof=1)
    return np.stack([np.minimum(centre - half, estimate), np.maximum(centre + half, estimate)], -1)


def _scores(estimate: np.ndarray, draws: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """By how many standard errors a figure lies beyond both 0 and its floor, with its sign.

    Unrelated series have net figures too: in a tail, the one with the fattest tails seems to take. And a figure
    that a few huge days make is smaller in the replicates, so it counts only as far as their mean bears it out.
    """
    mean = draws.mean(0)
    borne_out = estimate.clip(np.minimum(mean, 0), np.maximum(mean, 0))
    beyond = borne_out - borne_out.clip(np.minimum(floor, 0), np.maximum(floor, 0))
    return beyond / draws.std(0, ddof=1).clip(min=1e-12)


def _roles(net: np.ndarray, draws: np.ndarray, floor: np.ndarray, freedom: float) -> list[str]:
    """Givers and takers, with Bonferroni's allowance for looking at every series."""
    scores = _scores(net, draws, floor)
    # Two series have one net figure between them.
    critical = stdtrit(freedom, 1 - LEVEL / (2 * (len(net) if len(net) > 2 else 1)))
    roles = [GIVES if score > critical else TAKES if score < -critical else UNCLEAR for score in scores]
    for sign, role, most in ((1, GIVES, GIVES_MOST), (-1, TAKES, TAKES_MOST)):
        first = int((sign * net).argmax())
        leads = sign * _scores(net[first] - net, draws[:, [first]] - draws, floor[first] - floor)
        # The first must beat every other. A two-sided test allows for its having been picked as the first.
        if roles[first] == role and np.delete(leads, first).min() > stdtrit(freedom, 1 - LEVEL / 2):
            roles[first] = most
    return roles


def _clear_pairs(scores: np.ndarray, freedom: float) -> np.ndarray:
    """The pairs with a direction, at a false discovery rate of `LEVEL` (Benjamini and Hochberg)."""
    upper = np.triu_indices(len(scores), 1)
    p = torch.from_numpy(2 * stdtr(freedom, -np.abs(scores[upper])))
    found = np.zeros(scores.shape, bool)
    found[upper] = q_values(p, len(p)).numpy() <= LEVEL
    return (found | found.T) & (scores > 0)
