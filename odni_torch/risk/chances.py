"""Probabilities of tail events, from baselines and links that are learnt on the first rows alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.baselines import PER_PARENT, Baselines, Designs, Parents
from odni_torch.core.history import History
from odni_torch.core.significance import MAX_PARENTS
from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.network.evidence import evidence_bytes, read_history
from odni_torch.network.links import find_links
from odni_torch.network.panel import Market

# A prior standard deviation of 0.7 on each coefficient. Forecasts gain from shrinkage that would bias a test.
_RIDGE = 2.0


class Chances(NamedTuple):
    """Upper and lower tail probabilities on the days after the known ones."""

    volatility: Float[Tensor, "target 2 time"]
    network: Float[Tensor, "target 2 time"]
    without: Float[Tensor, "target slot 2 time"]  # with one parent's day taken as flat


@dataclass(frozen=True)
class Forecaster:
    """Learns on the first `known` rows of a market: thresholds, scales, links and coefficients."""

    market: Market
    known: int

    def __post_init__(self) -> None:
        by_fdr = self.market.options.rule == "fdr" and not (
            self.market.options.sources or self.market.options.targets
        )
        require(
            by_fdr,
            "probabilities use every link at the fdr. Leave out threshold, top, share, sources and targets.",
        )

    def parents(self) -> Parents:
        """Each target's significant sources, the best supported first."""
        market, controls = self.market, self.market.features(self.known)
        links = find_links(
            market.y[: self.known],
            self.market.options,
            self.market.budget,
            timing=market.timing.rows(slice(self.known)),
            controls=None if controls is None else controls[:, : self.known],
        )
        slots = min(int(links.selected.sum(-1).max()), MAX_PARENTS)
        asset = links.p_value.masked_fill(~links.selected, 2).argsort(dim=-1, stable=True)[:, :slots]
        lag = torch.searchsorted(asset.new_tensor(market.timing.lags), links.lag.gather(1, asset))
        depth = torch.searchsorted(
            links.tail.new_tensor(self.market.options.depths), links.tail.gather(1, asset)
        )
        return torch.stack([lag, asset, depth], -1).masked_fill_(
            ~links.selected.gather(1, asset)[..., None], -1
        )

    def history(self, y: Float[Tensor, "time asset"]) -> History:
        """The features of `y`, which begins with the known rows and may run one row past the market's last."""
        controls = self.market.features(self.known)
        if controls is not None:
            controls = torch.nn.functional.pad(controls, (0, 1))[:, : len(y)]
        return read_history(
            y[None],
            self.market.timing.extended().rows(slice(len(y))),
            self.market.options,
            controls,
            self.known,
        )

    def chances(self, history: History, parents: Parents, start: int) -> Chances:
        """Probabilities for the rows from `start` on, each given only the rows before it."""
        _, assets, days = history.x.shape
        depth, first = self.market.options.fit_position, history.timing.first
        everyone = torch.arange(assets, device=parents.device)

        def work(tile: slice) -> Iterator[Tensor]:
            baselines = Baselines(history, everyone[tile], depth)
            which, usable = everyone[: len(everyone[tile])], baselines.usable.clone()
            usable[:, self.known - first :] = 0
            for held in (parents[tile, :0], parents[tile]):
                designs = baselines.designs(which, held)
                size, sign = (
                    fit.coefficients for fit in baselines.fit(which, designs, depth, usable, ridge=_RIDGE)
                )
                ahead = Designs(*(design[..., start - first :] for design in designs))
                yield (full := ahead.chances(size, sign))
            without = [
                ahead.chances(_muted(size, back), _muted(sign, back))
                for back in range(parents.shape[1], 0, -1)
            ]
            yield torch.stack([full, *without], 1)[:, 1:]

        each = evidence_bytes(days, assets, history.timing, self.market.options, history.controls)[1]
        size = chunk_size(each, self.market.budget, parents.device, "forecasting one target")
        pieces = in_chunks(lambda tile: list(work(tile)), assets, size)
        return Chances(*(torch.cat(parts) for parts in zip(*pieces, strict=True)))


def _muted(coefficients: Tensor, slots_from_end: int) -> Tensor:
    muted, start = coefficients.clone(), coefficients.shape[1] - PER_PARENT * slots_from_end
    muted[:, start : start + PER_PARENT] = 0
    return muted
