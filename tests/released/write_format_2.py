"""Write the folders of `format_2` from made-up prices. Run it there, with commit 3ffce88 on the path."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import odni_torch as odni
from odni_torch.cli.app import main
from odni_torch.report.views import charts

COMMANDS = {
    "network": "infer data/prices.csv --groups data/sectors.csv",
    "network_modes": "infer data/prices.csv --tail 0.1,0.3 --lag 1,2 --closes data/hours.csv --top 4",
    "network_controls": "infer data/prices.csv --controls data/control.csv --adaptive",
    "validation": "validate data/prices.csv --surrogates 9 --retests 2 --bootstrap 2",
    "systemic": "systemic data/wider.csv --groups data/sectors.csv --resamples 40",
    "systemic_rolling": "systemic data/wider.csv --window 150 --step 75 --resamples 40 --market data/control.csv",
    "connectedness": "connectedness data/prices.csv",
    "connectedness_rolling": "connectedness data/prices.csv --window 300 --step 50 --lags 1",
    "prediction": "predict data/prices.csv",
    "prediction_shock": "predict data/prices.csv --shock ASH=-7% --portfolio BIRCH=600000,CLAY=400000 --horizon 5",
    "walk_forward": "predict data/prices.csv --walk-forward --first 860 --portfolio BIRCH=0.6,CLAY=0.4",
    "monitor": "monitor data/prices.csv --window 250 --start 2021-01-01 --end 2022-03-31",
    "monitor_bayes": "monitor data/prices.csv --method bayes --window 20 --end 2020-04-30",
    "forecast": "forecast monitor data/prices.csv --assets ASH --placebos 2",
    "monte_carlo": "run data/study.toml",
    "monitor_study": "run data/monitors.toml data/stocks.csv data/index.csv",
}
FILES = {
    "sectors.csv": "asset,sector\nASH,Wood\nBIRCH,Wood\nCLAY,Stone\nFLINT,Stone\n"
    "ELM,Wood\nOAK,Wood\nSLATE,Stone\nMARL,Stone\n",
    "hours.csv": "asset,open,close\nASH,00:00,06:00\nBIRCH,08:00,16:00\nCLAY,14:00,21:00\nFLINT,14:00,21:00\n",
    "study.toml": 'runs = 3\nmethods = ["odni", "odni_fdr", "var"]\n[simulation]\nassets = 4\n'
    "[grids.short]\nlength = [400, 800]\n",
    "monitors.toml": 'study = "monitor"\ness = [1]\n[monitor]\nmethod = "bayes"\nwindow = 20\n'
    "[forecast]\nplacebos = 2\n",
}
# Each model's options, and whether it has a control series.
MODELS = {
    "risk_model": ({}, False),
    "risk_model_controls": ({"adaptive": True, "lag": [1, 2]}, True),
}
# A model learns from the rows before the first of these, and forecasts after each.
LAST_ROWS = [860, 875, 890, 900]


def write_data(data):
    data.mkdir()
    market = odni.simulate("factor", assets=4, length=900, links=3, trigger_probability=0.7, seed=1)
    returns, rng = market.returns[0].numpy(), np.random.default_rng(0)
    dates = pd.bdate_range("2020-01-01", periods=900, name="date")
    prices = pd.DataFrame(100 * np.exp((returns - returns.mean(0)).cumsum(0)), dates).round(3)
    prices.columns = ["ASH", "BIRCH", "CLAY", "FLINT"]
    prices.to_csv(data / "prices.csv")
    prices[:70].to_csv(data / "stocks.csv")
    prices[:70].mean(axis=1).round(3).rename("INDEX").to_csv(data / "index.csv")
    control = prices.mean(axis=1) * np.exp(0.005 * rng.standard_normal(900).cumsum())
    control.round(3).rename("FEAR").to_csv(data / "control.csv")
    # Two of these crash together, so that the screen finds a pair.
    more = 0.01 * rng.standard_normal((600, 4))
    more[rng.random(600) < 0.04, :2] -= 0.05
    more = pd.DataFrame(
        100 * np.exp((more - more.mean(0)).cumsum(0)), dates[:600], ["ELM", "OAK", "SLATE", "MARL"]
    )
    more.round(3).join(prices).to_csv(data / "wider.csv")
    for name, text in FILES.items():
        (data / name).write_text(text)


def write_models(data):
    """Each model, and in `forecasts` what it forecast on later rows."""
    Path("forecasts").mkdir()
    returns, control = odni.read_returns(data / "prices.csv"), odni.read_returns(data / "control.csv")
    for name, (options, controlled) in MODELS.items():
        known = {"controls": control} if controlled else {}
        model = odni.fit_risk(odni.read_panel(data / "prices.csv", end="2023-04-18"), **options, **known)
        assert len(model.links())
        model.save(name)
        later = {}
        for rows in LAST_ROWS:
            dataset = odni.read_panel(data / "prices.csv", end=str(returns.index[rows - 2].date()))
            prediction = odni.predict(dataset, model=name, **known)
            later[prediction.date] = prediction
        for table in ("risk", "probabilities"):
            rows = pd.concat({date: getattr(each, table) for date, each in later.items()}, names=["end"])
            rows.droplevel(1).to_csv(f"forecasts/{name}_{table}.csv")


def write_intraday(returns):
    days = pd.bdate_range("2021-03-01", periods=75)
    hours = pd.timedelta_range("10:00:00", periods=12, freq="30min")
    bars = pd.DatetimeIndex([day + hour for day in days for hour in hours]).tz_localize("America/New_York")
    zoned = returns.set_axis(bars[1:])
    odni.infer(zoned).save("network_intraday")
    odni.monitor(zoned[:330], window=250).save("monitor_intraday")


if __name__ == "__main__":
    data = Path("data")
    write_data(data)
    for folder, command in COMMANDS.items():
        main([*command.split(), "--out", folder])
        # The page is 5 MB of library, and nothing reads it back.
        Path(folder, "report.html").unlink(missing_ok=True)
        shutil.rmtree(Path(folder, "figures"), ignore_errors=True)
    write_models(data)
    returns = odni.read_returns(data / "prices.csv")
    write_intraday(returns)
    odni.learn_dag(returns >= 0).save("dag")
    folders = sorted(path.parent for path in Path().glob("*/run.json"))
    figures = {folder.name: [name for name, _ in charts(odni.load(folder), {})] for folder in folders}
    lines = [f"  {json.dumps(folder)}: {json.dumps(names)}" for folder, names in figures.items()]
    Path("figures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
