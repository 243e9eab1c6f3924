"""What the risk model expects on the day after a scenario."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from odni_torch.analyses.risk import RiskModel
from odni_torch.analyses.risk.forecast.preparation import Prepared, prepare_forecast
from odni_torch.analyses.risk.forecast.tables import BookForecast
from odni_torch.analyses.risk.forecast.what_if import with_last_rows
from odni_torch.analyses.risk.latest import Latest
from odni_torch.errors import InputError
from odni_torch.market import Market
from odni_torch.market.book import Book
from odni_torch.options.risk import PredictOptions


class NextDay:
    """One model, fitted on first use, which forecasts from the real last rows or from a scenario's in their place."""

    def __init__(
        self,
        market: Market,
        book: Book,
        model: RiskModel | str | Path | None,
        seed: int,
        memory: str | int | None,
    ) -> None:
        self.market, self.book, self.model, self.memory = market, book, model, memory
        self.options = PredictOptions(seed=seed)

    @cached_property
    def prepared(self) -> Prepared:
        market = self.market
        return prepare_forecast(
            market.dataset, self.book, self.model, self.options, market.device, self.memory
        )

    @cached_property
    def today(self) -> BookForecast:
        """The forecast without any scenario."""
        return self.prepared.predictor.of_book(self.prepared.latest)

    def obstacle(self) -> str | None:
        """Why no model can be fitted for this book, if none can. A model that the user gave must fit."""
        try:
            _ = self.prepared
        except InputError as error:
            if self.model is not None:
                raise
            return str(error)
        return None

    def scenarios(self) -> pd.DataFrame:
        """Equally likely log moves of the next row: a row a scenario, and a column an asset."""
        simple, meaning = self.today.scenarios.frame(self.market.memory_bytes), self.market.meaning
        return meaning.to_log(meaning.from_simple(simple))

    def after(self, rows: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
        """The book's figures and each asset's, after these `rows` of log moves."""
        meaning, latest = self.market.meaning, self.prepared.latest
        # A scenario is a whole day, so no market is still to close.
        supposed = with_last_rows(Latest(latest.dataset), meaning.from_log(rows))
        found, today = self.prepared.predictor.of_book(supposed), self.today.assets
        table = found.assets.assign(lower_actual=today["lower"], upper_actual=today["upper"])
        table["mean"] = meaning.to_simple(table["mean"])
        mean = table["mean"][self.book.amounts.index] @ self.book.amounts
        facts = {"next_mean": mean, "next_var": found.var, "next_es": found.es}
        return facts, table.rename_axis("asset").reset_index()
