"""One fitted model's forecasts of the rows that follow its training rows, and its rival's. On tensors."""

from collections.abc import Sequence
from functools import partial, reduce

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.analyses.risk import measures
from odni_torch.analyses.risk.model.closed_markets import Dependence
from odni_torch.analyses.risk.model.copula import SCENARIO_BYTES, Copula, Mixtures, in_order
from odni_torch.analyses.risk.model.parts import Filtered
from odni_torch.analyses.risk.model.paths import Origin, simulate
from odni_torch.analyses.risk.model.residuals import Forecast
from odni_torch.analyses.risk.model.scale import Past
from odni_torch.core.tails import ascending
from odni_torch.core.tails import quantiles as sample_quantiles
from odni_torch.core.volatility import riskmetrics_volatility
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks
from odni_torch.execution.seeds import Streams
from odni_torch.market import Meaning
from odni_torch.options.risk import WalkForwardOptions

# RiskMetrics' volatility is not yet informative on the first rows.
_FILTER_START = 20


class OutOfSample:
    """Forecasts of the log `returns`, by a model that has `filtered` the rows up to the one before their last.

    Losses come in pairs: the model's without the network, and then with it.
    """

    def __init__(
        self,
        filtered: Filtered,
        returns: Float[Tensor, "asset day"],
        meaning: Meaning,
        options: WalkForwardOptions,
        memory_bytes: int,
    ) -> None:
        self.filtered, self.returns, self.meaning = filtered, returns, meaning
        self.options, self.memory_bytes, self.days = options, memory_bytes, returns.shape[-1]
        self.model, recent = filtered.model, filtered.columns(slice(-self.days, None))
        self.bounds = recent.bounds
        # A model that found no network is its own rival, and is run once.
        self.forecasters = list(dict.fromkeys([self.model.alone, self.model.network]))
        self.forecasts = [recent.forecast(each) for each in self.forecasters]
        # What each asset's own figures come from, which `use_earlier_closes` may sharpen.
        self.alone, self.network = self.forecasts[0], self.forecasts[-1]

    def use_earlier_closes(self, earlier: Bool[Tensor, "asset asset"]) -> None:
        """Let the network's forecast of each asset know the markets that closed before it opened."""
        forecast = self.network
        mean, scale = forecast.mean, forecast.scale
        sets, of_asset = earlier.unique(dim=0, return_inverse=True)
        for number, sources in enumerate(sets):
            if len(known := sources.nonzero()[:, 0]):
                given = Dependence.of(self.model.network.days, known).given(forecast, self.returns[known])
                takes = (of_asset == number)[:, None]
                mean, scale = given.mean.where(takes, mean), given.scale.where(takes, scale)
        self.network = Forecast(mean, scale, forecast.quantiles)

    def tails(self) -> dict[str, Tensor]:
        """Whether each tail event came, and each model's probability of it, ``[tail, asset, day]``."""
        high, low = self.bounds
        alone = self.alone.tail_probabilities(high, low)
        return {
            "event": torch.stack([self.returns >= high, self.returns <= low]),
            "constant": self.model.tails.rates.expand_as(self.bounds),
            "volatility": alone,
            "network": alone if self.network is self.alone else self.network.tail_probabilities(high, low),
        }

    def day_losses(
        self, amounts: Float[Tensor, "asset day"] | None, mixtures: Mixtures | None
    ) -> Float[Tensor, "2 level 2 held day"]:
        """One row ahead: every asset's losses, then those of any book that holds these `amounts` on each day."""
        convert = self.meaning.from_log if self.meaning.kind == "returns" else None
        forecasts = [self.alone] if self.network is self.alone else [self.alone, self.network]
        losses = _pair([each.losses(self.options.levels, convert) for each in forecasts])
        if amounts is None or mixtures is None:
            return losses.double()
        return torch.cat([losses, self._book_losses(amounts, mixtures)[..., None, :]], -2)

    def path_losses(
        self,
        origins: range,
        usual: Float[Tensor, "asset origin step"],
        amounts: Float[Tensor, "asset origin"] | None,
        mixtures: Mixtures,
        first: int,
    ) -> Float[Tensor, "2 level 2 held origin"]:
        """As `day_losses`, over the horizon from each of the days `origins`.

        `first` is the number of the first day, so that every origin has its own draws.
        """
        rows, volatility, options = self.filtered.rows, self.model.volatility, self.options
        known, past, read = rows.returns.shape[-1] - self.days + 1, Past(), 0
        copulas = [Copula(self.filtered, each, self.days) for each in self.forecasters]
        found: list[list[Tensor]] = [[] for _ in copulas]
        for number, day in enumerate(origins):
            past = volatility.follow(rows.columns(slice(read, known + day)), self.memory_bytes, past)[1]
            read, streams = known + day, Streams.of(options.seed, [first + day], self.returns.device)
            for losses, forecaster, copula in zip(found, self.forecasters, copulas, strict=True):
                joint = copula.after(slice(day, day + 1))
                residuals = joint.residuals(mixtures, self.memory_bytes)[:, 0]
                first_row = torch.addcmul(joint.mean, joint.scale, residuals)
                bounds = self.bounds[..., day, None]
                origin = Origin(past, first_row, residuals, bounds, usual[:, number], len(rows.controls))
                paths = simulate(
                    volatility, forecaster, origin, options.paths, streams, self.memory_bytes
                ).returns
                outcomes = self.meaning.from_log(paths)
                if amounts is not None:
                    profit = amounts[None, :, number] @ self.meaning.log_to_simple(paths)
                    outcomes = torch.cat([outcomes, profit])
                losses.append(measures.losses(outcomes, options.levels))
        return _pair([torch.stack(losses, -1) for losses in found])

    def _book_losses(self, amounts: Tensor, mixtures: Mixtures) -> Float[Tensor, "2 level 2 day"]:
        """Each day's losses, from that day's table of scenarios. Both models take the network's copula."""
        # A book with nothing to score still needs a row.
        held = amounts.any(-1).nonzero()[:, 0] if amounts.any() else amounts.new_zeros(1, dtype=torch.long)
        copula, amounts = Copula(self.filtered, self.model.network, self.days, held), amounts[held]
        forecasts = [[part[held] for part in forecast] for forecast in self.forecasts]
        each = SCENARIO_BYTES * len(mixtures.day)
        asset_days = chunk_size(each, self.memory_bytes, amounts.device, "one day's scenarios", CACHE_BYTES)

        def profits(days: slice, tile: slice) -> Float[Tensor, "forecaster day scenario"]:
            order, found, cells = copula.after(days, tile).order(mixtures), [], (tile, days, None)
            for mean, scale, quantiles in forecasts:
                returns = in_order(quantiles[tile], order).mul_(scale[cells]).add_(mean[cells])
                found.append(self.meaning.log_to_simple(returns).mul_(amounts[cells]).sum(0))
            return torch.stack(found)

        def work(days: slice) -> Tensor:
            tiles = in_chunks(partial(profits, days), len(held), asset_days // (days.stop - days.start))
            return _pair([measures.losses(book, self.options.levels) for book in reduce(Tensor.add_, tiles)])

        # Few assets and many days at once, since an asset's draws of training days serve them all.
        return torch.cat(list(in_chunks(work, self.days, max(asset_days // 2, 1))), -1)


def _pair(by_forecaster: list[Tensor]) -> Tensor:
    """Without the network, then with it. One forecaster stands for both."""
    return torch.stack([by_forecaster[0], by_forecaster[-1]])


def historical_simulation(
    returns: Float[Tensor, "asset time"], known: int, levels: Sequence[float]
) -> Float[Tensor, "level asset day"]:
    """Filtered historical simulation's quantiles of the rows after the `known` ones: the usual method, and the rival.

    Each is RiskMetrics' volatility, times that quantile of the known rows' returns over theirs.
    """
    volatility = riskmetrics_volatility(returns)
    filtered = returns[:, _FILTER_START:known] / volatility[:, _FILTER_START - 1 : known - 1]
    ordered, counts = ascending(filtered.nan_to_num_(torch.nan, torch.nan, torch.nan))
    return sample_quantiles(ordered, counts, tuple(levels)).T[..., None] * volatility[:, known - 1 : -1]
