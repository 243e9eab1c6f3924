"""Write the folders beside this file from made-up prices. Run it with commit bf6e74d on the path, in `folders`."""

import shutil
from pathlib import Path

import pandas as pd

import odni_torch as odni
from odni_torch.cli.app import main

COMMANDS = {
    "network": "infer data/prices.csv --groups data/sectors.csv",
    "network_modes": "infer data/prices.csv --tail 0.1,0.3 --lag 1,2 --closes data/hours.csv --top 4",
    "validation": "validate data/prices.csv --surrogates 9 --retests 2 --bootstrap 2",
    "prediction": "predict data/prices.csv --crash ASH",
    "walk_forward": "predict data/prices.csv --walk-forward --first 840 --refit 40",
    "monitor": "monitor data/prices.csv --window 250 --start 2021-01-01 --end 2022-03-31",
    "monitor_bayes": "monitor data/prices.csv --method bayes --window 20 --end 2020-04-30",
    "forecast": "forecast monitor data/prices.csv --assets ASH --placebos 2",
    "monte_carlo": "run data/study.toml",
    "monitor_study": "run data/monitors.toml data/stocks.csv data/index.csv",
    "simulation": "simulate --assets 3 --length 20",
}
FILES = {
    "sectors.csv": "asset,sector\nASH,Wood\nBIRCH,Wood\nCLAY,Stone\nFLINT,Stone\n",
    "hours.csv": "asset,open,close\nASH,00:00,06:00\nBIRCH,08:00,16:00\nCLAY,14:00,21:00\nFLINT,14:00,21:00\n",
    "study.toml": 'runs = 3\nmethods = ["odni", "odni_fdr", "var"]\n[simulation]\nassets = 4\n'
    "[grids.short]\nlength = [400, 800]\n",
    "monitors.toml": 'study = "monitor"\ness = [1, 10]\n[monitor]\nmethod = "bayes"\nwindow = 20\n'
    "[forecast]\nplacebos = 2\n",
}

if __name__ == "__main__":
    data = Path("data")
    data.mkdir()
    market = odni.simulate("factor", assets=4, length=900, links=3, trigger_probability=0.5, seed=1)
    dates = pd.bdate_range("2020-01-01", periods=900, name="date")
    prices = pd.DataFrame(market.returns[0].cumsum(0).exp().numpy(), dates, ["ASH", "BIRCH", "CLAY", "FLINT"])
    prices = (100 * prices).round(3)
    prices.to_csv(data / "prices.csv")
    prices[:70].to_csv(data / "stocks.csv")
    prices[:70].mean(axis=1).round(3).rename("INDEX").to_csv(data / "index.csv")
    for name, text in FILES.items():
        (data / name).write_text(text)
    for folder, command in COMMANDS.items():
        main([*command.split(), "--out", folder])
        # The page is 5 MB of library, and nothing reads it back.
        Path(folder, "report.html").unlink(missing_ok=True)
        shutil.rmtree(Path(folder, "figures"), ignore_errors=True)
    odni.infer(odni.to_returns(prices).tz_localize("dateutil/Asia/Tokyo")).save("network_dateutil")
