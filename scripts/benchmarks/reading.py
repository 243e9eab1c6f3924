"""Reading price files, beside pandas told each file's layout."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks import Row, seconds
from odni_torch.data import to_returns
from odni_torch.data.offsets import find_offsets
from odni_torch.reading import read_panel, read_prices, read_returns

DAYS = pd.bdate_range("2010-01-01", periods=2520, name="date")
DATED = {"index_col": 0, "parse_dates": True}
WHOLE = "also returns, health and the hash"


def made_up(assets):
    walk = np.random.default_rng(0).standard_normal((len(DAYS), assets), np.float32).cumsum(axis=0)
    return pd.DataFrame(
        (100 * np.exp(0.01 * walk)).round(3), DAYS, [f"S{number}" for number in range(assets)]
    )


def write(table, path):
    """Arrow writes many times faster than pandas."""
    columns = pa.Table.from_pandas(table.assign(date=table["date"].dt.date), preserve_index=False)
    csv.write_csv(columns, path, csv.WriteOptions(quoting_style="none"))
    return path


def beside_pandas(job, ours, theirs, note="", repeat=3):
    return Row(job, seconds(ours, repeat), "pandas", seconds(theirs, repeat), note)


def wide(assets, repeat):
    with tempfile.TemporaryDirectory() as folder:
        path = write(made_up(assets).copy().reset_index(), Path(folder) / "wide.csv")
        job, size = f"wide CSV, {assets:,} x 2,520", f"{path.stat().st_size / 1e6:.0f} MB"
        row = beside_pandas(
            f"read_prices, {job}", lambda: read_prices(path), lambda: pd.read_csv(path, **DATED), size, repeat
        )
        yield row
        whole = seconds(lambda: read_panel(path), repeat)
        yield Row(f"read_panel, {job}", whole, "pandas", row.peer_seconds, WHOLE)


def bench_wide(device):
    yield from wide(3000, 3)


def bench_wide_tenfold(device):
    yield from wide(30_000, 1)


def bench_long(device):
    rows = made_up(1000).rename_axis(columns="ticker").stack().rename("close").reset_index()
    with tempfile.TemporaryDirectory() as folder:
        path = write(rows, Path(folder) / "long.csv")
        yield beside_pandas(
            "read_prices, long CSV, 1,000 x 2,520",
            lambda: read_prices(path),
            lambda: pd.read_csv(path, **DATED).pivot(columns="ticker", values="close"),
            "pandas: read_csv and pivot",
        )


def folder_of(days):
    with tempfile.TemporaryDirectory() as folder:
        for name, close in made_up(300)[:days].items():
            bars = dict.fromkeys(["Open", "High", "Low", "Close", "Adj Close"], close)
            write(pd.DataFrame(bars).assign(Volume=10**6).reset_index(), Path(folder) / f"{name}.csv")
        files = sorted(Path(folder).iterdir())
        job = f"folder of 300 files of {days:,} bars"
        row = beside_pandas(
            f"read_prices, {job}",
            lambda: read_prices(folder),
            lambda: pd.concat({file.stem: pd.read_csv(file, **DATED)["Adj Close"] for file in files}, axis=1),
            "pandas: read_csv and concat",
        )
        yield row
        yield Row(
            f"read_panel, {job}", seconds(lambda: read_panel(folder), 3), "pandas", row.peer_seconds, WHOLE
        )


def bench_folder(device):
    yield from folder_of(2520)
    yield from folder_of(250)


def made_up_trades(number=10_000_000, assets=20, days=10):
    """Trades at random milliseconds of New York's regular hours, in order of time."""
    rng = np.random.default_rng(0)
    opens = (DAYS[:days] + pd.Timedelta("09:30:00")).to_numpy("datetime64[ms]")
    times = np.sort(rng.choice(opens, number) + rng.integers(0, 23_400_000, number).astype("timedelta64[ms]"))
    return pd.DataFrame(
        {
            "time": pd.DatetimeIndex(times).tz_localize("America/New_York"),
            "symbol": pd.Series([f"S{asset}" for asset in range(assets)])
            .take(rng.integers(0, assets, number))
            .array,
            "price": (100 * np.exp(rng.normal(0, 1e-5, number).cumsum() + rng.normal(0, 2e-4, number))).round(
                2
            ),
            "size": rng.integers(1, 1000, number),
        }
    )


def resampled_by_pandas(trades):
    bars = trades.groupby(["symbol", pd.Grouper(key="time", freq="5min")])["price"].last()
    return np.log(bars.unstack("symbol")).diff()


def bench_trades(device):
    trades = made_up_trades()
    with tempfile.TemporaryDirectory() as folder:
        packed, text = Path(folder) / "trades.parquet", Path(folder) / "trades.csv"
        trades.to_parquet(packed)
        local = pa.Table.from_pandas(trades.assign(time=trades["time"].dt.tz_localize(None)))
        csv.write_csv(local, text, csv.WriteOptions(quoting_style="none"))
        for name, path, read in (
            ("Parquet", packed, pd.read_parquet),
            ("CSV", text, partial(pd.read_csv, parse_dates=["time"])),
        ):
            yield beside_pandas(
                f"read_returns, ten million trades to five-minute bars, {name}",
                lambda path=path: read_returns(path, frequency="5min"),
                lambda path=path, read=read: resampled_by_pandas(read(path)),
                "pandas: read, group and take the last",
                repeat=2,
            )


def bench_offsets(device):
    returns = to_returns(made_up(3000))
    yield Row("the search for dates a row apart, 3,000 x 2,520", seconds(lambda: find_offsets(returns), 3))
