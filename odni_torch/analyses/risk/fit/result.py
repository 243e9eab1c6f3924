"""The result of `fit_risk`."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.model.parts import Model
from odni_torch.data.notes import count, label, listing
from odni_torch.market import Meaning, Step
from odni_torch.options.risk import RiskOptions
from odni_torch.results import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RiskModel(Result):
    """Every asset's next-day distribution, given the days before. Pass it to `predict` with newer returns.

    Attributes
    ----------
    assets
        The assets that it was given.
    set_aside
        Those that could not be fitted, with the reason.
    dates
        Its training rows.
    meaning
        What its training numbers were. None if it took them as they came, whatever they were.
    inverted
        The series that were read upside down, if that is known.
    """

    kind = "risk_model"
    files = ("assets.csv", "links.csv")

    options: RiskOptions
    assets: pd.Index
    set_aside: dict[Hashable, str]
    dates: pd.Index
    meaning: Meaning | None
    inverted: tuple[Hashable, ...] | None
    _model: Model
    _controls: pd.DataFrame | None

    @property
    def fitted(self) -> pd.Index:
        """The assets that it forecasts."""
        return self.assets.drop(list(self.set_aside))

    @property
    def log_returns(self) -> bool:
        """Whether it was fitted on prices or on log returns."""
        return self.meaning is not None and self.meaning.kind == "log_returns"

    def finding(self) -> str:
        unit, table = Step.of(self.dates).name, self.summary()
        helped = table.loc[table["uses_network"], "asset"]
        fit = (
            f"A risk model of {count(len(self.fitted), 'asset')}, fitted on {count(len(self.dates), unit)} "
            f"up to {label(self.dates[-1])}."
        )
        network = (
            f"Other assets' moves help to forecast {listing(helped)}. It holds {count(len(self.links()), 'link')}; "
            "a link is predictive, not causal."
            if len(helped)
            else "No asset's moves clearly help to forecast another's, so it forecasts from volatility alone."
        )
        return f"{fit}\n{network}"

    def notes(self) -> list[str]:
        return [*super().notes(), "To forecast a later day with it, give it to predict (--model)."]

    def summary(self) -> pd.DataFrame:
        """A row per asset: its mean absolute return, the thresholds of its tails, and what forecasts it."""
        model = self._model
        response, thresholds = model.network.response, model.tails.thresholds[..., 0].numpy()
        high, low = (
            thresholds if self.meaning is None or model.tails.adaptive else self.meaning.from_log(thresholds)
        )
        sources = self.links()["target"].value_counts().reindex(self.fitted, fill_value=0).to_numpy()
        on_others = (response.mean.slopes != model.alone.response.mean.slopes).any(-1).numpy()
        columns = {
            "usual_move": model.volatility.unit[:, 0].double().numpy(),
            "lower_threshold": low,
            "upper_threshold": high,
            "sources": sources,
        }
        table = pd.DataFrame(columns, self.fitted).reindex(self.assets)
        table["uses_network"] = self.assets.isin(self.fitted[on_others | (sources > 0)])
        return table.rename_axis("asset").reset_index()

    def links(self) -> pd.DataFrame:
        """The links that it holds, each target's best supported first."""
        parents, fitted = self._model.network.response.parents, self.fitted
        row, slot = np.nonzero(parents.source.numpy() >= 0)
        return pd.DataFrame(
            {
                "source": fitted[parents.source.numpy()[row, slot]],
                "target": fitted[parents.target.numpy()[row]],
                "lag": parents.lag.numpy()[row, slot],
            }
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"assets": self.summary(), "links": self.links()}
