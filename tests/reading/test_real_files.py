"""Publishers' files, read in place with no options."""

import json

import numpy as np
import pandas as pd
import pytest

from odni_torch.data import as_dataset
from odni_torch.data.offsets import find_offsets
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import read_panel


def test_vendor_exports_match_their_known_readings(real_data):
    expected = json.loads((real_data / "vendor" / "expected.json").read_text())
    assert len(expected) == 13
    for file, about in expected.items():
        panel = read_panel(real_data / "vendor" / file)
        assert panel.kind == ("prices" if about["kind"] == "price" else "returns"), file
        table = panel.table * (100 if about["kind"] == "percent_return" else 1)
        assert list(table.index[[0, -1]]) == [pd.Timestamp(about[end]) for end in ("first_date", "last_date")]
        assert table.shape[1] == len(about["series"]), file
        for name, facts in about["series"].items():
            series = (table.iloc[:, 0] if table.shape[1] == 1 else table[name]).dropna()
            assert len(series) == facts["n_values"], (file, name)
            for place, end in ((0, "first"), (-1, "last")) if len(series) else ():
                assert series.index[place] == pd.Timestamp(facts[f"{end}_date"]), (file, name)
                assert series.iloc[place] == pytest.approx(facts[f"{end}_value"], rel=1e-12), (file, name)


def test_h10_quoting_is_reported_until_it_agrees(real_data):
    path = real_data / "vendor" / "frb_h10.csv"
    assert "both ways round: RXI$US_N.B.EU in dollars per unit" in " ".join(read_panel(path).warnings)
    assert not read_panel(path, ReadOptions(invert=("RXI$US_N.B.EU",))).warnings


def test_the_monitor_papers_files_match_pandas_told_their_layout(real_data):
    folder = real_data / "chan2023"
    day_first = {"parse_dates": True, "date_format": "%d/%m/%Y", "skipinitialspace": True}
    long = pd.read_csv(folder / "DJIA_constituents.csv.gz", index_col="date", **day_first)
    oracles = {
        "HSI_constituents.csv.gz": pd.read_csv(
            folder / "HSI_constituents.csv.gz", index_col=0, parse_dates=True
        ),
        "HSI_index.csv": pd.read_csv(folder / "HSI_index.csv", index_col=0, parse_dates=True)[["Adj Close"]],
        "DJIA_index.csv": pd.read_csv(folder / "DJIA_index.csv", index_col=0, **day_first)[["Close"]][::-1],
        "DJIA_constituents.csv.gz": long.pivot(columns="symbol", values="adjusted")[long.symbol.unique()],
    }
    for file, oracle in oracles.items():
        panel = read_panel(folder / file)
        assert list(panel.table.index) == list(oracle.index)
        assert oracle.shape[1] == 1 or list(panel.table) == list(oracle)
        np.testing.assert_allclose(panel.table, oracle, rtol=1e-12)
        assert file != "HSI_constituents.csv.gz" or "zero count as missing: 0097.HK" in " ".join(
            panel.warnings
        )


def test_panels_have_their_known_days_pegs_and_ragged_ends(real_data):
    common = ReadOptions(calendar="common")
    assert read_panel(real_data / "panels" / "indices_stooq_11.csv.gz", common).returns.shape == (6685, 11)
    currencies = read_panel(real_data / "panels" / "fx_h10_12.csv.gz", common)
    assert len(currencies.returns) == 4750
    assert list(currencies.health.asset[currencies.health.findings.str.contains("stale|frozen|barely")]) == [
        "CNY",
        "HKD",
    ]
    stocks = read_panel(real_data / "panels" / "stocks_sp500_ragged.csv.gz")
    assert stocks.returns.shape[1] == 640
    assert len(stocks.table) - len(stocks.returns) == 3


def test_chinas_crash_after_its_holiday_is_kept(real_data):
    path = real_data / "panels" / "indices_stooq_11.csv.gz"
    for assets in [(), ("SHC",), ("SHC", "SPX"), ("SHC", "SPX", "DAX")]:
        returns = read_panel(path, assets=assets, start="2019-06-01").returns
        assert returns.loc["2020-02-03", "SHC"] == pytest.approx(-0.0804, abs=1e-4), assets


@pytest.mark.parametrize("frequency", [None, "monthly"])
@pytest.mark.parametrize(
    "file",
    [
        "panels/indices_stooq_11.csv.gz",
        "panels/fx_h10_12.csv.gz",
        "panels/stocks_sp500_ragged.csv.gz",
        "panels/istanbul_uci.csv",
        "chan2023/HSI_constituents.csv.gz",
        "chan2023/DJIA_constituents.csv.gz",
    ],
)
def test_ordinary_panels_are_accepted_with_few_notes(file, frequency, real_data):
    dataset = as_dataset(read_panel(real_data / file, frequency=frequency))
    assert len(dataset.notes) <= 7
    assert len(dataset.loss_doubts) <= dataset.returns.shape[1] / 50


def test_new_york_leading_tokyo_is_no_offset_in_any_year(real_data):
    returns = read_panel(real_data / "panels" / "indices_stooq_11.csv.gz").returns
    for rows in (60, 250):
        assert not any(
            find_offsets(returns[start : start + rows]) for start in range(0, len(returns), rows // 2)
        )


def test_log_variances_are_taken_as_they_are_where_the_caller_allows(real_data):
    path = real_data / "panels" / "dy2012_log_variance.csv.gz"
    dataset = as_dataset(read_panel(path, unsure="values"))
    np.testing.assert_allclose(dataset.returns, pd.read_csv(path, index_col=0), rtol=1e-14)
