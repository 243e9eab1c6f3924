"""`odni predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from odni_torch.cli.backtest import score_tables
from odni_torch.cli.flags import Flags
from odni_torch.cli.market import naming, read_dataset, split_names
from odni_torch.cli.output import Exports, Json, Output, ShowReturns, Switch, table_text
from odni_torch.errors import require
from odni_torch.options.book import BookOptions
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.risk import RiskOptions
from odni_torch.options.validation import ContextOptions

if TYPE_CHECKING:
    from odni_torch.analyses.risk import Prediction

_MOST_HOLDINGS = 10


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    shock: tuple[str, ...] = (),
    crash: tuple[str, ...] = (),
    surge: tuple[str, ...] = (),
    portfolio: str | None = None,
    horizon: int = 1,
    levels: str | None = None,
    paths: int | None = None,
    seed: int = 0,
    model: Path | None = None,
    save_model: Path | None = None,
    walk_forward: Switch = False,
    first: int | None = None,
    refit: int | None = None,
    exports: Exports = None,
    show_returns: ShowReturns = False,
    json: Json = False,
    options: Annotated[RiskOptions | None, Flags] = None,
    book: Annotated[BookOptions | None, Flags] = None,
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Forecast tomorrow's crashes and losses, ask what a shock would do, or score such forecasts on past days.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the tables and the report. Nothing is written without it.
    shock
        What if these assets had moved so on the last day (SPX=-7%,NKX=-3%). The others move with them.
    crash
        What if these assets (A,B) had crashed on the last day.
    surge
        What if these assets (A,B) had surged on the last day.
    portfolio
        A broker's or a fund's file of positions, or the positions themselves (SPX=0.6,NKX=0.4).
    horizon
        Days over which losses add up.
    levels
        Shares of outcomes beyond the value at risk. The default is 0.01,0.05; a 97.5% shortfall is 0.025.
    paths
        The number of scenarios. The default is 10,000, and 1,000 with walk-forward.
    seed
        Seed of the scenarios.
    model
        Forecast with the model saved in this folder, and fit none.
    save_model
        Save the fitted model in this folder, for --model.
    walk_forward
        Forecast past days from earlier rows alone, and score the forecasts.
    first
        With walk-forward: rows before the first forecast. The default is half.
    refit
        With walk-forward: rows between fits. The default is 250.
    """
    of_last_day = {"shock": shock, "crash": crash, "surge": surge, "model": model, "save-model": save_model}
    of_past_days = {"first": first, "refit": refit, "show-returns": show_returns or None}
    for name, value in of_last_day.items():
        require(
            not (walk_forward and value), f"--{name} has no effect with --walk-forward. Drop one of them."
        )
    for name, given in of_past_days.items():
        require(walk_forward or given is None, f"--{name} needs --walk-forward. Add it, or drop --{name}.")
    require(
        not (model and save_model), "--model reuses a model, so there is none to save. Drop --save-model."
    )
    if out and (folder := model or save_model):
        require(out.resolve() != folder.resolve(), "--out would replace the model. Give it another folder.")

    from odni_torch.analyses import risk
    from odni_torch.analyses.risk.fit.reuse import as_model

    output = Output(out, exports, json, show_returns)
    output.check(risk.WalkForward if walk_forward else risk.Prediction)
    Output(save_model).check(risk.RiskModel)
    fitted = None if model is None else as_model(model)
    dataset = read_dataset(files, reading, context, [portfolio])
    modelling = (options or RiskOptions()).keywords() | compute.keywords()
    chosen: dict[str, Any] = {
        "portfolio": portfolio,
        "horizon": horizon,
        "levels": levels,
        "paths": paths,
        "seed": seed,
        "first": first,
        "refit": refit,
        **(book or BookOptions()).keywords(),
    }
    keywords = modelling | {name: value for name, value in chosen.items() if value is not None}
    if walk_forward:
        with naming(files):
            scores = risk.walk_forward(dataset, **keywords)
        output.deliver(scores, lambda: score_tables(scores))
        return

    crashes, surges = (split_names(names, dataset.returns.columns) for names in (crash, surge))
    with naming(files):
        if save_model:
            fitted = risk.fit_risk(dataset, **modelling)
        # A holding that the saved model sets aside for its short history gets an estimate in a fit of its own.
        reused = None if save_model and portfolio and fitted and fitted.set_aside else fitted
        prediction = risk.predict(dataset, model=reused, shock=shock, crash=crashes, surge=surges, **keywords)
    saved = []
    if save_model and fitted is not None:
        fitted.save(save_model)
        saved = [f"Saved the model. Reuse it with --model {save_model}"]
    output.deliver(prediction, lambda: [*_prediction_tables(prediction), *saved])


def _prediction_tables(result: "Prediction") -> list[str]:
    from odni_torch.analyses.risk.forecast.columns import (
        asset_view,
        book_columns,
        book_view,
        day_view,
        holding_columns,
    )

    units = "changes in price" if result.meaning.is_returns else "in the data's units"
    units += " here, and log returns in the CSV and JSON" * result.log_returns
    assets = f"{table_text(asset_view(result), columns=result.columns())}\nThe assets' figures are {units}."
    if (held := result.holdings()) is None:
        return [assets]
    of_book = (day_view(result), book_view(result))
    tables = [table_text(table, _MOST_HOLDINGS, columns=book_columns(result)) for table in of_book]
    return [*tables, table_text(held, _MOST_HOLDINGS, columns=holding_columns(result)), assets]
