"""What kind of link each is: its pass-through, whether tails pass on more, and whether falls differ from rises."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pandas.api.extensions import take

from odni_torch.core.discoveries import q_values
from odni_torch.core.pass_through import (
    CONTRASTS,
    LaggedSources,
    LinkRegressions,
    link_bytes,
    preparation_bytes,
    tail_contrasts,
)
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.market import Market
from odni_torch.network.controls import moves_and_levels
from odni_torch.network.events import Events
from odni_torch.network.scores import Scores
from odni_torch.network.selection import Rule
from odni_torch.results.schemas import NOT_STORED

TAILS, ALL_MOVES, SIZE, UNCLEAR = "tails", "all moves", "size", "unclear"
_KINDS, _SIDES = pd.Index([TAILS, ALL_MOVES, SIZE, UNCLEAR]), pd.Index(["falls", "rises", "neither"])
# The false discovery rate, among a network's links, of calling one a tail link or an asymmetric one.
LEVEL = 0.05
# A regression for each of a million pairs would take minutes. So a network measures this many of its own links,
# and a table this many of its first rows.
MOST_LINKS, MOST_ROWS = 20_000, 1_000
_Z95 = NormalDist().inv_cdf(0.975)
_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class HeldReturns:
    """A network's own copy of its returns, with the controls' moves. It stays in memory and is never stored."""

    returns: np.ndarray  # [asset, time]
    controls: np.ndarray | None  # [control, time]
    depth: int  # the position of the tails that split the source's days
    memory_bytes: int

    @classmethod
    def of(cls, market: Market, depth: int) -> Self:
        returns = market.returns.to_numpy().T.astype(np.float32, order="C")
        return cls(returns, control_moves(market), depth, market.memory_bytes)

    def contrasts(
        self, numbers: np.ndarray, events: Events, scores: Scores, device: torch.device
    ) -> np.ndarray:
        """``[pair, (estimate, error), contrast]``, each pair at the lag of its best test."""
        assets, rows = self.returns.shape
        ends, timing = np.stack(scores.pairs.ends(numbers)), events.timing.to(device)
        lags = np.array(timing.lags)[scores.best_test(numbers)[0]]
        controls = None if self.controls is None else torch.tensor(self.controls, device=device)

        def work(part: slice) -> np.ndarray:
            involved, places = np.unique(ends[:, part], return_inverse=True)
            flags = np.unpackbits(events.bits[self.depth, np.stack([involved, involved + assets])], -1, rows)
            links = np.vstack([places.reshape(2, -1), lags[part]])
            y, tails, (source, target, lag) = (
                torch.from_numpy(array).to(device)
                for array in (self.returns[involved].T, flags.view(bool), links)
            )
            fit = LinkRegressions(y[None], timing, tails[None], controls).slopes(
                target, LaggedSources(source, lag)
            )
            return torch.stack(tail_contrasts(fit), 1).cpu().numpy()

        each = link_bytes(rows, 0 if controls is None else len(controls)) + preparation_bytes(rows, 2)
        size = chunk_size(each, self.memory_bytes, device, "one link's pass-through")
        return np.concatenate([np.empty((0, 2, len(CONTRASTS))), *in_chunks(work, len(numbers), size)])


def control_moves(market: Market) -> np.ndarray | None:
    """The market's controls as ``[control, time]``: their moves, and 0 where they are missing."""
    if market.controls is None:
        return None
    return moves_and_levels(market.controls)[0].fillna(0).to_numpy(np.float32).T


@dataclass(frozen=True, eq=False)
class PassThrough:
    """The `contrasts` of the pairs with these `numbers`. While there is a `sample`, others can be measured too."""

    numbers: np.ndarray
    contrasts: np.ndarray  # [pair, (estimate, error), contrast]
    sample: HeldReturns | None = field(default=None, metadata=NOT_STORED)

    @classmethod
    def none(cls, sample: HeldReturns | None = None) -> Self:
        return cls(np.empty(0, int), np.empty((0, 2, len(CONTRASTS))), sample)

    def including(
        self, numbers: np.ndarray, events: Events, scores: Scores, device: torch.device = _CPU
    ) -> Self:
        """These figures and, if there is a sample to measure them on, those of the pairs `numbers`."""
        if self.sample is None or not len(new := np.setdiff1d(numbers, self.numbers)):
            return self
        numbers = np.concatenate([self.numbers, new])
        contrasts = np.concatenate([self.contrasts, self.sample.contrasts(new, events, scores, device)])
        order = numbers.argsort()
        return replace(self, numbers=numbers[order], contrasts=contrasts[order])

    def of(self, numbers: np.ndarray) -> np.ndarray:
        """The contrasts of some pairs, with NaN for one that was not measured."""
        found = np.full((len(numbers), 2, len(CONTRASTS)), np.nan)
        known = np.isin(numbers, self.numbers)
        found[known] = self.contrasts[self.numbers.searchsorted(numbers[known])]
        return found


@dataclass(frozen=True, eq=False)
class Transmission:
    """The columns that say what kind of link a pair is. `links` are the network's own, by number."""

    pass_through: PassThrough
    events: Events
    scores: Scores
    links: np.ndarray
    fdr: float

    def columns(self, numbers: np.ndarray) -> dict[str, Any]:
        """For the rows of a table, the best supported first. A pair that was not measured has missing values."""
        wanted = np.isin(numbers, self.links)
        wanted[:MOST_ROWS] = True
        measured = self.pass_through.including(numbers[:MOST_ROWS], self.events, self.scores)
        # Of millions of pairs few are measured, so only their rows are worked out.
        place = np.where(wanted, wanted.cumsum() - 1, -1)
        columns = self._figures(numbers[wanted], measured)
        return {name: take(values, place, allow_fill=True) for name, values in columns.items()}

    def _figures(self, numbers: np.ndarray, measured: PassThrough) -> dict[str, Any]:
        estimate, error = _by_name(measured.of(numbers))
        size_score = self.scores.size_score(numbers)
        tail_p, asymmetry_p = self._p_values(numbers, estimate, error, size_score)
        tail_cut, asymmetry_cut = self._cuts

        # A pair that is no link is in a table because its tail days stood out, so they are no evidence of its kind.
        is_link = self.scores.best.numpy()[numbers] >= self._least_score
        is_asymmetric = is_link & (asymmetry_p <= asymmetry_cut)
        is_size = is_link & (size_score > _Z95) & ~is_asymmetric
        is_size &= abs(estimate["tail"]) < _Z95 * error["tail"]
        is_ordinary = abs(estimate["ordinary"]) > _Z95 * error["ordinary"]
        kind = np.select([is_link & (tail_p <= tail_cut), is_ordinary, is_size], [0, 1, 2], 3)
        side = np.where(is_asymmetric, abs(estimate["rise"]) > abs(estimate["fall"]), 2)

        is_missing = np.isnan(estimate["tail"])
        columns: dict[str, Any] = {"transmission": _named(kind, _KINDS, is_missing)}
        for column, name in (("pass_through", "tail"), ("pass_through_ordinary", "ordinary")):
            columns[column] = estimate[name]
            columns[f"{column}_low"] = estimate[name] - _Z95 * error[name]
            columns[f"{column}_high"] = estimate[name] + _Z95 * error[name]
        return columns | {
            "pass_through_plain": estimate["plain"],
            "tail_p_value": tail_p,
            "pass_through_fall": estimate["fall"],
            "pass_through_rise": estimate["rise"],
            "asymmetry_p_value": asymmetry_p,
            "stronger_after": _named(side, _SIDES, is_missing),
        }

    def _p_values(
        self, numbers: np.ndarray, estimate: dict, error: dict, size_score: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of "the tails pass on no more than ordinary days", and of "falls pass on as much as rises".

        Links are found by their tail days, so a weak one is found when chance has steepened its tail slope. The
        first test allows for that, as selective inference does: it asks how rare so large an excess is among
        those that would still have made the pair a link. A unit of the excess's score moves the tail slope's
        score, and the link test's with it, by the ratio of their standard errors. A link that the size of the
        target's moves would have found by itself needs no allowance.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            score = {name: estimate[name] / error[name] for name in ("tail", "excess", "asymmetry")}
            excess = score["excess"] * np.sign(estimate["tail"])
            room = self.scores.best.numpy()[numbers] - self._least_score
            needed_direction = (room >= 0) & ~(size_score >= self._least_score)
            least_excess = np.where(
                needed_direction, excess - room * error["excess"] / error["tail"], -np.inf
            )
        scores = np.stack([excess, least_excess, abs(score["tail"]), abs(score["asymmetry"])])
        excess_p, found_p, tail_p, asymmetry_p = torch.special.log_ndtr(torch.from_numpy(-scores)).numpy()
        # Tails that pass on nothing differ from ordinary days too, but do not pass on more.
        return np.maximum(np.exp(excess_p - found_p), 2 * np.exp(tail_p)), 2 * np.exp(asymmetry_p)

    @cached_property
    def _least_score(self) -> float:
        """The link test's score at which a pair passes the false discovery rate."""
        passing = max(len(self.scores.selected(Rule("fdr", self.fdr))), 1)
        p_value = self.fdr * passing / self.scores.pairs.count / self.scores.tests_per_pair
        return -NormalDist().inv_cdf(p_value)

    @cached_property
    def _cuts(self) -> np.ndarray:
        """The two tests' critical p-values: Benjamini and Hochberg's at `LEVEL`, among the network's own links."""
        estimate, error = _by_name(self.pass_through.of(self.links))
        p = np.stack(self._p_values(self.links, estimate, error, self.scores.size_score(self.links)))
        passing = (q_values(torch.from_numpy(p).nan_to_num(1), len(self.links)) <= LEVEL).sum(1).numpy()
        return LEVEL * passing.clip(1) / max(len(self.links), 1)


def _by_name(contrasts: np.ndarray) -> tuple[dict[str, np.ndarray], ...]:
    """The estimates, and the standard errors."""
    return tuple(dict(zip(CONTRASTS, part, strict=True)) for part in contrasts.transpose(1, 2, 0))


def _named(codes: np.ndarray, names: pd.Index, is_missing: np.ndarray) -> Any:
    return names.array.take(np.where(is_missing, -1, codes), allow_fill=True)
