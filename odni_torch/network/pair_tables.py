"""Labelled tables of a network's pairs: their counts, weights and tests side by side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

from odni_torch.core import weights as equations
from odni_torch.core.weights import CHANNELS
from odni_torch.market.hours import DAY
from odni_torch.network.effects import Effects
from odni_torch.network.events import Events
from odni_torch.network.scores import Scores
from odni_torch.network.selection import Rule
from odni_torch.network.transmission import MOST_LINKS, MOST_ROWS, PassThrough, Transmission
from odni_torch.options.infer import InferOptions

_LABELS = pd.Index(list(CHANNELS))
_LEADING = ["source", "target", "channel", "lag", "weight", "lift", "events", "p_value", "q_value"]


@dataclass(frozen=True, eq=False)
class PairTables:
    """Pairs are given by number, and a lag, depth or channel by its position."""

    assets: pd.Index
    options: InferOptions
    events: Events
    effects: Effects
    scores: Scores
    pass_through: PassThrough

    def measured(self, device: torch.device) -> PassThrough:
        """The pass-through of the network's own links."""
        return self.pass_through.including(self._own_links, self.events, self.scores, device)

    def measured_for_storage(self) -> PassThrough:
        """That of the pairs that another rule would select first too, since the returns are not stored."""
        runners_up = np.union1d(self.scores.strongest(MOST_ROWS), self.selected(Rule("top", MOST_ROWS)))
        return self.pass_through.including(runners_up, self.events, self.scores)

    def selected(self, rule: Rule) -> np.ndarray:
        """The pairs that `rule` makes links."""
        return (
            self._by_weight(self.effects.pair_weights, rule) if rule.by_weight else self.scores.selected(rule)
        )

    def selected_channels(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The pair and channel of each channel link. A rule by weight applies to each channel on its own."""
        if not rule.by_weight:
            return self.scores.selected_channels(rule)
        picks = [self._by_weight(self.effects.channel_weights(channel), rule) for channel in range(4)]
        return np.concatenate(picks), np.repeat(np.arange(4), [len(each) for each in picks])

    def of_pairs(self, numbers: np.ndarray) -> pd.DataFrame:
        """A row per pair, the best supported first."""
        scores, numbers = self.scores, self.scores.ranked(numbers)
        lag, depth, channel = scores.best_test(numbers)
        weights = (
            self.effects.pair_weights[np.unravel_index(numbers, scores.pairs.shape)] if len(numbers) else []
        )
        figures = {"p_value": scores.p_value(numbers), "q_value": scores.q_value(numbers)}
        columns = self._columns(numbers, channel, lag, depth, weight=np.asarray(weights, float), **figures)
        with np.errstate(invalid="ignore", divide="ignore"):
            adjusted = {"adjusted_lift": columns["events"] / scores.expected_events(numbers)}
        names, twins = self.assets.tolist(), scores.twins_of(numbers)
        named = np.full(len(numbers), None)
        for row in np.flatnonzero(np.isin(numbers, list(twins))):
            named[row] = ", ".join(str(names[twin]) for twin in twins[numbers[row]])
        columns["twins"] = pd.Series(named, dtype=str).array
        return _table(adjusted | columns | self._transmission.columns(numbers))

    def of_channels(self, numbers: np.ndarray, channel: np.ndarray) -> pd.DataFrame:
        """A row per pair and channel, the best supported first."""
        order = np.argsort(-self.scores.channel_score(numbers, channel), kind="stable")
        numbers, channel = numbers[order], channel[order]
        lag, depth, _ = self.scores.best_test(numbers)
        weights = torch.stack([self.effects.at(numbers, each) for each in range(self.effects.lags)]).amax(0)
        columns = self._columns(
            numbers,
            channel,
            lag,
            depth,
            weight=weights.numpy()[np.arange(len(numbers)), channel],
            p_value=self.scores.channel_p_value(numbers, channel),
            q_value=self.scores.channel_q_value(numbers, channel),
        )
        return _table(columns)

    def of_lags(self, numbers: np.ndarray) -> pd.DataFrame:
        """A row per pair and lag, in the pair's best channel."""
        lags = self.effects.lags
        numbers, lag = np.repeat(self.scores.ranked(numbers), lags), np.tile(np.arange(lags), len(numbers))
        _, depth, channel = self.scores.best_test(numbers)
        weight = equations.pair_weights(self.effects.at(numbers, lag), -1).numpy()
        p_value = self.scores.lag_p_value(numbers, lag)
        return _table(self._columns(numbers, channel, lag, depth, weight=weight, p_value=p_value))

    def of_overlaps(self, most: int) -> pd.DataFrame:
        """Pairs whose hours overlap, with how often both fall on one date; the highest lifts first."""
        pairs, hours = self.scores.pairs, self.events.hours
        overlapping = (
            np.zeros(0, bool) if hours is None else hours.overlapping()[np.ix_(pairs.targets, pairs.sources)]
        )
        source, target = pairs.ends(np.flatnonzero(overlapping))
        falls, same_date = np.full_like(source, _LABELS.get_loc("NEG->NEG")), np.zeros_like(source)
        lifts = self.events.lifts(source, target, falls, same_date, same_date + self.options.fit_position)
        table = pd.DataFrame(
            {"closes_first": self.assets[source], "closes_later": self.assets[target], **lifts}
        )
        columns = ["closes_first", "closes_later", "events", "exposures", "lift", "lift_low", "lift_high"]
        return table.nlargest(most, "lift")[columns].reset_index(drop=True)

    def of_one_pair(self, number: int, lags: int) -> pd.DataFrame:
        """A row per lag. With one lag, Eq. 8 is taken at each in turn; several share their rows, as in the fit."""
        (source, target), (_, depth, channel) = self._one_test(number)
        asked = self.options.lags
        longest = min(max(lags, asked[0] + 2), self.events.days - 1)
        tables = []
        for together in [asked] if self.events.timing.lags[1:] else [(lag,) for lag in range(1, longest + 1)]:
            events = self.events.between(source, target, depth, together)
            allowed = events.timing.allowed(torch.ones(1, dtype=torch.long, device="cpu"), 2)[0, :, 0].numpy()
            position = np.flatnonzero(allowed)
            zero = np.zeros_like(position)
            lifts = events.lifts(zero, zero + 1, zero + channel, position, zero)
            tables.append(pd.DataFrame({"lag": np.array(events.timing.lags)[position], **lifts}))
        return pd.concat(tables, ignore_index=True)

    def of_days(self, number: int) -> pd.DataFrame:
        """A row per day: both assets' events in the pair's best test, and whether the target's is counted."""
        (source, target), (lag, depth, channel) = self._one_test(number)
        events = self.events.between(source, target, depth, self.options.lags)
        source_tail, target_tail = CHANNELS[_LABELS[channel]]
        flags, followed = events.flags(0), np.zeros(events.days, bool)
        followed[events.followed_days(0, 1, channel, lag, 0)] = True
        columns = {"source": flags[:, 2 * source_tail], "target": flags[:, 2 * target_tail + 1]}
        return pd.DataFrame(columns | {"followed": followed})

    def of_assets(self, links: pd.DataFrame) -> pd.DataFrame:
        """A row per asset: its degrees and strengths over `links`, its tail rates, and its status."""
        assets, effects = len(self.assets), self.effects
        table: dict[str, Any] = {"asset": self.assets}
        for measure, weights in (("degree", None), ("strength", links["weight"])):
            for side, end in (("out", "source"), ("in", "target")):
                table[f"{side}_{measure}"] = np.bincount(self.assets.get_indexer(links[end]), weights, assets)
        table["observations"] = self.events.observations().astype(int)
        table["upper_rate"], table["lower_rate"] = self.events.rates()[self.options.fit_position].reshape(
            2, -1
        )
        table["upper_epsilon"], table["lower_epsilon"] = effects.epsilon.view(2, -1).numpy()
        table["converged"] = effects.converged.view(2, -1).all(0).numpy()
        table["tested"] = np.isin(np.arange(assets), self.scores.pairs.targets[~self.scores.failed.numpy()])
        return pd.DataFrame(table)

    @cached_property
    def _own_links(self) -> np.ndarray:
        return self.scores.ranked(self.selected(Rule.of(self.options)))[:MOST_LINKS]

    @cached_property
    def _transmission(self) -> Transmission:
        return Transmission(self.pass_through, self.events, self.scores, self._own_links, self.options.fdr)

    def _one_test(self, number: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return self.scores.pairs.ends(number), self.scores.best_test(number)

    def _by_weight(self, weights: csr_array, rule: Rule) -> np.ndarray:
        pairs = self.scores.pairs
        if rule == Rule("threshold", 0):
            return pairs.between(pairs.sources, pairs.targets)
        entries = weights.tocoo()
        kept = rule.select(torch.from_numpy(entries.data), pairs.count).numpy()
        return np.ravel_multi_index(entries.coords, weights.shape)[kept]

    def _columns(
        self,
        numbers: np.ndarray,
        channel: np.ndarray,
        lag: np.ndarray,
        depth: np.ndarray,
        **figures: np.ndarray,
    ) -> dict[str, Any]:
        source, target = self.scores.pairs.ends(numbers)
        lags = np.array(self.events.timing.lags)[lag]
        tails = np.array([sum(self.options.sides(each)) for each in self.options.depths])
        columns = {
            "source": self.assets[source],
            "target": self.assets[target],
            "channel": _LABELS[channel],
            "lag": lags,
            **figures,
            **self.events.lifts(source, target, channel, lag, depth),
            "days": self.events.shared_days(source, target, lag),
            "tail": tails[depth],
        }
        if hours := self.events.hours:
            columns["overlap"] = hours.closes[source] - DAY * lags > hours.opens[target]
        return columns


def _table(columns: dict[str, Any]) -> pd.DataFrame:
    leading = {name: columns[name] for name in _LEADING if name in columns}
    return pd.DataFrame(leading | columns, copy=False)
