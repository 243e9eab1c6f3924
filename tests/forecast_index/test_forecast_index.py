"""All the tests and forecasts, in Python and as a command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.analyses.forecast_index import forecast_index
from odni_torch.analyses.forecast_index.inputs import indicator_table
from odni_torch.errors import InputError, OdniWarning


def market(days=400, lead=0.0):
    """Indicators from day 30 on, and returns whose size follows yesterday's distance by the share `lead`."""
    rng = np.random.default_rng(0)
    dates = pd.bdate_range("2015-01-01", periods=days)
    density, distance = pd.Series(rng.random(days)).rolling(30).mean(), rng.random(days)
    size = lead * np.roll(distance, 1) + (1 - lead) * abs(rng.standard_normal(days))
    indicators = pd.DataFrame({"date": dates, "density": density, "distance": distance})[29:]
    indicators.loc[29, "distance"] = np.nan
    return indicators, pd.Series(0.01 * size * rng.choice([-1, 1], days), dates)


def forecast(indicators, returns, **options):
    return forecast_index(indicators, returns, placebos=2, **options)


def rows(table, **labels):
    return table[(table[list(labels)] == pd.Series(labels)).all(axis=1)]


@pytest.fixture(scope="module")
def null():
    return forecast(*market())


def test_the_timeline_is_the_papers(null):
    _, returns = market()
    assert (null.significant_days["days"] == 400 - (30 + 40) + 1).all()
    assert null.granger["date"].min() == returns.index[69]
    loss = rows(null.forecasts, response="loss", model="H2")
    assert list(loss["made_on"]) == list(returns.index[69:-1]) and list(loss["date"]) == list(
        returns.index[70:]
    )
    np.testing.assert_array_equal(loss["actual"], -returns[70:].clip(upper=0))
    assert (null.outlook["made_on"] == returns.index[-1]).all() and len(null.outlook) == 14


def test_significant_days_count_any_lag(null):
    best = null.granger.groupby(["response", "model", "date"])["p_value"].min()
    counts = (best < 0.1).groupby(["response", "model"]).sum()
    for row in null.significant_days.itertuples():
        assert row.significant == counts[row.response, row.model]
    noise = rows(null.significant_days, response="loss", model="H2").iloc[0]
    assert counts["loss", "placebo_H2"] in (noise["noise_low"], noise["noise_high"])


def test_rmse_follows_the_written_tail_rule_and_the_other_is_labelled(null):
    size = market()[1].abs().to_numpy()
    errors = (
        rows(null.forecasts, response="absolute_return", model="H1b").eval("forecast - actual").to_numpy()
    )
    cuts = np.array([np.percentile(size[max(0, t - 99) : t + 1], 98) for t in range(69, 399)])
    for table, sample, days in (
        (null.rmse, "tail", size[69:-1] > cuts),
        (null.rmse_after_the_fact(), "tail_after_the_fact", size[70:] > cuts),
    ):
        row = rows(table, response="absolute_return", model="H1b", percentile=98.0).iloc[0]
        assert (row["sample"], row["days"]) == (sample, days.sum())
        assert row["rmse"] == pytest.approx(np.sqrt(np.mean(errors[days] ** 2)))
    assert set(null.rmse["sample"]) == {"all", "tail"}
    overall = rows(null.summary(), response="absolute_return", model="H1b")
    assert overall["rmse"].item() == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_the_plain_forecast_is_a_weighted_mean_of_past_sizes(null):
    size = np.average(market()[1].abs()[::-1], weights=0.94 ** np.arange(400))
    assert list(rows(null.outlook, model="ewma")["forecast"]) == pytest.approx([size / 2, size])


def test_positive_shares_match_least_squares(null):
    size, density, distance = null.series.iloc[:, 1:].abs().to_numpy().T
    x = np.c_[np.ones(len(size)), size, density, distance]
    positive = np.array(
        [np.linalg.lstsq(x[t - 39 : t], size[t - 38 : t + 1])[0][-1] > 0 for t in range(39, len(x))]
    )
    assert null.positive_shares["days"].sum() == len(positive) and len(null.positive_shares) == 10
    for tenth in null.positive_shares.itertuples():
        assert tenth.share_positive == positive[(tenth.low <= size[39:]) & (size[39:] <= tenth.high)].mean()


def test_a_real_lead_is_found_and_noise_is_not(null):
    assert null.finding().startswith("The indicators do not reliably help") and null.wins().empty
    led = forecast(*market(lead=0.9))
    row = rows(led.summary(), response="absolute_return", model="H1b").iloc[0]
    assert row["significant"] == row["days"] > 2 * max(row["noise_mean"], row["shifted_mean"])
    assert row["change_vs_ewma"] < -0.5 and row["p_vs_ewma"] < 1e-6
    assert led.finding().startswith("The indicators help") and "in the absolute return" in led.finding()
    assert (led.positive_shares["share_positive"] == 1).all()


@pytest.mark.parametrize("cut", [71, 211])
def test_later_data_never_changes_an_earlier_result(null, cut):
    indicators, returns = market()
    early = forecast(indicators.loc[: cut - 1], returns[:cut])
    for name in ("granger", "forecasts", "thresholds"):
        table = getattr(null, name)
        known = table[table["date"] < returns.index[cut]].reset_index(drop=True)
        pd.testing.assert_frame_equal(getattr(early, name), known, check_exact=True)
    following = null.forecasts[null.forecasts["date"] == returns.index[cut]]
    np.testing.assert_array_equal(early.outlook["forecast"], following["forecast"])


def test_windows_close_over_a_holiday_and_stop_at_a_long_gap():
    indicators, returns = market()
    with pytest.warns(OdniWarning, match="Left out 11 dates with no indicators"):
        result = forecast(indicators.drop([100, *range(200, 210)]), returns)
    made = rows(result.forecasts, response="loss", model="H1a").set_index("made_on")
    assert list(made.index) == list(returns.index[np.r_[69:100, 101:200, 249:399]])
    assert made.loc[returns.index[99], "date"] == returns.index[100]
    assert result.forecasts.notna().all().all() and result.granger.notna().all().all()


def test_dates_may_be_an_index_text_zoned_or_reversed(null):
    indicators, returns = market()
    table = indicators.astype({"date": str}).set_index("date").rename(columns={"density": "strength"})
    result = forecast(table[::-1], returns.tz_localize("Europe/London").to_frame(), density="strength")
    pd.testing.assert_frame_equal(result.rmse, null.rmse)


def test_flat_indicators_forecast_as_the_null_model_does():
    indicators, returns = market(150)
    with pytest.warns(OdniWarning, match="never changes"):
        result = forecast(indicators.assign(density=0.0, distance=0.5), returns)
    assert (result.significant_days["significant"] == 0).all() and result.positive_shares.empty
    np.testing.assert_allclose(rows(result.summary(), model="H1a")["change_vs_H0"], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i, r: forecast(i.drop(columns="distance"), r), "no column 'distance'"),
        (lambda i, r: forecast(i.drop(columns="date"), r), "no column 'date'"),
        (lambda i, r: forecast(i.assign(date="3/4/2020"), r), "not a date"),
        (lambda i, r: forecast(i.assign(density="high"), r), "'high' on 2015-02-11"),
        (lambda i, r: forecast(pd.concat([i, i[:1]]), r), "occurs twice"),
        (lambda i, r: forecast(i[:41], r), "at most 40 days"),
        (lambda i, r: forecast(i[::5], r), "every day"),
        (lambda i, r: forecast(i[:0], r), "share no date"),
        (lambda i, r: forecast(i, r.to_numpy()), "share no date"),
        (lambda i, r: forecast(i, np.exp(r.cumsum())), "may be prices"),
        (lambda i, r: forecast(i, pd.concat([r, r], axis=1)), "2 series"),
        (lambda i, r: forecast(i, r, window=20), "need 27 days"),
        (lambda i, r: forecast(i, r, window=300, lags=50), "equal to 22"),
        (lambda i, r: forecast(i, r, percentiles=0.99), "such as 99"),
        (lambda i, r: forecast(i, r, lag=2), "unknown option 'lag'"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call(*market())


def test_the_command_reads_a_monitors_folder_and_leaves_it_whole(odni_command, tmp_path, null):
    indicators, returns = market()
    monitor, index, out = tmp_path / "monitor", tmp_path / "index.csv", tmp_path / "out"
    monitor.mkdir()
    indicators.to_csv(monitor / "indicators.csv", index=False)
    (monitor / "run.json").write_text("{}")
    prices = pd.concat([pd.Series({pd.Timestamp("2014-12-31"): 1.0}), np.exp(returns.cumsum())])
    (100 * prices).rename_axis("date").rename("HSI").to_csv(index)

    status, printed, _ = odni_command("forecast", monitor, index, "--out", out, "--placebos", 2)
    assert status == 0 and "do not reliably help" in printed
    assert {"granger.csv", "forecasts.csv", "rmse.csv"} <= {file.name for file in out.iterdir()}
    np.testing.assert_allclose(pd.read_csv(out / "rmse.csv")["rmse"], null.rmse["rmse"])
    record = json.loads((out / "run.json").read_text())
    assert record["options"]["placebos"] == 2 and [len(each["sha256"]) for each in record["inputs"]] == [
        64,
        64,
    ]

    for source, folder, message in (
        (monitor, monitor, "would be replaced"),
        (tmp_path, out, "indicators.csv: no such file"),
        (index, out, "index.csv: no column 'density'"),
    ):
        status, _, error = odni_command("forecast", source, index, "--out", folder)
        assert status == 2 and message in error
    assert (monitor / "run.json").read_text() == "{}"


def test_hang_seng_day_counts_are_the_published_ones(real_data):
    folder = real_data / "chan2023"
    members = (folder / "HSI_members.txt").read_text().split()
    traded = pd.read_csv(folder / "HSI_constituents.csv.gz", index_col=0)[members].dropna(how="all").index
    close = pd.read_csv(folder / "HSI_index.csv", index_col=0)["Close"].dropna().loc[:"2021-11-04"]
    returns = np.log(close[close.index.isin(traded)]).diff()[1:]
    noise = np.random.default_rng(0).random((len(returns), 2))
    result = forecast(pd.DataFrame(noise, returns.index, ["density", "distance"])[30:], returns)
    assert (result.significant_days["days"] == 3334).all()
    assert list(rows(result.rmse, model="H0", sample="tail")["days"]) == [42, 42, 73, 35, 35, 71]
    assert list(rows(result.rmse_after_the_fact(), model="H0")["days"]) == [43, 73, 105, 37, 69, 116]


def test_indicators_saved_again_by_a_spreadsheet_read_the_same(tmp_path):
    (tmp_path / "saved.csv").write_text(
        "Date;Density;Distance\n13.01.2021;0,25;\n14.01.2021;0,5;0,125\n15.01.2021;0;0,75\n"
    )
    table = indicator_table(tmp_path / "saved.csv")[0]
    assert table["date"].dt.day.tolist() == [13, 14, 15]
    np.testing.assert_array_equal(table[["density", "distance"]], [[0.25, np.nan], [0.5, 0.125], [0, 0.75]])


def test_a_monitor_without_pairwise_fits_is_tested_on_its_stress_indicators(tmp_path):
    dates = pd.bdate_range("2020-01-01", periods=220)
    returns = pd.DataFrame(np.random.default_rng(0).normal(size=(220, 14)) / 100, dates)
    watched, index = odni.monitor(returns, window=100), returns.mean(axis=1)
    watched.save(tmp_path)
    result = forecast(tmp_path, index)
    assert (result.options.density, result.options.distance) == ("triggered_share", "breadth")
    assert "triggered share and breadth" in result.finding() and "did not measure" in result.notes()[0]
    np.testing.assert_array_equal(result.series["distance"], watched.indicators["breadth"])
    pd.testing.assert_frame_equal(result.rmse, forecast(watched, index).rmse)
    assert forecast(watched, index, density="breadth_floor").options.density == "breadth_floor"


def test_a_monitors_own_file_never_goes_through_the_file_reader():
    folder = Path(__file__).parents[1] / "released" / "folders" / "monitor"
    code = f"""
import sys
from odni_torch.analyses.forecast_index.inputs import indicator_table
sys.exit(len(indicator_table({str(folder)!r})[0]) != 75 or "odni_torch.reading" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_too_few_forecasts_give_no_verdict():
    assert "too short to tell" in forecast(*market(75)).finding()
