"""What a file explains is used, and what it leaves open is asked. The files in books/ are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from odni_torch.data import as_dataset
from odni_torch.errors import InputError
from odni_torch.reading import read_panel, read_prices, read_returns


def case(number):
    (path,) = (Path(__file__).parent / "books").glob(f"{number}*")
    return path


def test_filled_weekends_are_dropped_and_named():
    dataset = read_panel(case(10))
    assert len(dataset.returns) == 399 and dataset.returns.index.day_of_week.max() == 4
    assert len(dataset.repeated_dates) == 160 and "no price changed: 2021-01-09" in dataset.warnings[0]


def test_compustats_adjustment_factor_is_used():
    dataset = read_panel(case(11))
    assert dataset.returns.count().tolist() == [59] * 4 and not dataset.loss_doubts
    assert dataset.returns.loc["2021-03-01", "OAK"] == pytest.approx(0.0677, abs=1e-4)
    assert dataset.returns.loc["2021-01-18", "ASH"] == pytest.approx(-0.0229, abs=1e-4)


def test_a_change_of_unit_on_the_last_row_is_in_doubt_until_dropped():
    assert list(read_panel(case(12)).loss_doubts) == ["ELM"]
    settled = read_panel(case(12), splits="drop")
    assert settled.returns.iloc[-1].isna().tolist() == [False, True, False] and not settled.loss_doubts


def test_a_block_in_another_unit_is_named_and_missing():
    dataset = read_panel(case(13))
    missing = dataset.returns.index[dataset.returns["FLAT"].isna()].astype(str).tolist()
    assert missing == ["2021-01-18", "2021-01-29"] and all(date in dataset.warnings[0] for date in missing)
    assert dataset.health.set_index("asset").findings["ASH"] == ""


def test_a_change_of_contract_is_no_move(write):
    returns = read_panel(case(14)).returns.iloc[:, 0]
    np.testing.assert_allclose(returns[["2021-02-15", "2021-03-29"]], [-0.0009, -0.0020], atol=1e-4)
    table = pd.read_csv(case(14), index_col=0)
    unknown = read_panel(write(table.drop(columns="NEXT").to_csv())).returns.iloc[:, 0]
    assert len(unknown) == len(returns) - 4
    np.testing.assert_allclose(unknown, returns[unknown.index], atol=1e-12)


def test_daily_rows_followed_by_hourly_ones_are_refused_until_made_daily():
    with pytest.raises(InputError, match=r"daily and intraday rows are mixed.*--frequency daily"):
        read_panel(case(15))
    returns = read_returns(case(15), frequency="daily")
    assert len(returns) == 59 and returns.iloc[-1, 0] == pytest.approx(np.log(329.759 / 324.5248))


def test_the_lines_that_all_headings_share_are_no_part_of_a_name():
    assert list(read_prices(case(16))) == ["ASH3", "ELM3", "FIR3"]


def test_a_non_breaking_space_is_a_space(prices, write):
    assert "A A" in read_prices(write(prices.to_csv().replace("AAA", "A\xa0A")))


@pytest.mark.parametrize(
    ("heading", "before", "on", "after", "quoted"),
    [
        ("splitFactor", 1, 2, 1, 2),
        ("Stock Splits", 0, 2, 0, 1),
        ("cfacpr", 2, 1, 1, 2),
        ("adj_factor", 1, 2, 2, 2),
    ],
)
def test_a_column_of_splits_or_factors_is_used_once(heading, before, on, after, quoted, prices, write):
    close = prices["AAA"]
    bars = pd.DataFrame(
        {
            "Close": close * np.where(np.arange(40) < 20, quoted, 1),
            heading: [before] * 20 + [on] + [after] * 19,
        }
    )
    folder = [
        write(bars[::step].to_csv(), f"in/{name}.csv") for name, step in (("A", 1), ("B", 1), ("C", -1))
    ]
    np.testing.assert_allclose(read_panel(folder).table, np.c_[close, close, close])


def test_a_delisting_return_counts_and_a_reused_ticker_is_two_firms(write):
    rows = ["TICKER,PERMNO,date,RET,DLRET"]
    for day, date in enumerate(pd.bdate_range("2020-01-06", periods=30).strftime("%Y%m%d")):
        move = 0.01 * (-1) ** day
        rows.append(
            f"OLD,10001,{date},{move},{'-0.9' * (day == 9)}" if day < 10 else f"OLD,10002,{date},{move},"
        )
        rows.append(
            f"BBB,10003,{date},{-66 if day == 29 else -move},{ {28: '-55', 29: '-0.5'}.get(day, '') }"
        )
    returns = read_panel(write("\n".join(rows))).returns
    assert list(returns) == ["OLD 10001", "BBB", "OLD 10002"]
    assert returns["OLD 10001"].dropna().iloc[-1] == pytest.approx(0.99 * 0.1 - 1)
    assert returns["BBB"].iloc[-2:].tolist() == pytest.approx([-0.01, -0.5])


@pytest.mark.parametrize(("size", "in_doubt"), [(0.015, False), (0.08, True), (0.6, False)])
def test_returns_that_may_be_percentages_are_in_doubt(size, in_doubt, prices, write):
    returns = pd.DataFrame(
        np.random.default_rng(0).normal(0, size, prices.shape), prices.index, prices.columns
    )
    path = write(returns.to_csv())
    doubts = as_dataset(read_returns(path)).loss_doubts
    assert len(doubts) == 3 * in_doubt and all("--kind percent" in doubt for doubt in doubts.values())
    assert not read_panel(path, kind="percent").loss_doubts


@pytest.mark.parametrize(("quote", "expected"), [("8", 0.8), ("", 1.0)])
def test_a_delisting_return_ends_a_price_too(write, quote, expected):
    rows = f"1,20200102,10,\n1,20200103,-10,\n1,20200106,{quote},-0.9\n2,20200102,5,\n2,20200103,6,\n2,20200106,7,\n"
    prices = read_prices(write(f"PERMNO,date,PRC,DLRET\n{rows}"))
    np.testing.assert_allclose(prices, [[10, 5], [10, 6], [expected, 7]])


@pytest.mark.parametrize("written", ["1.25", "0.8", "5:4", "5/4", "5-for-4", "4:5"])
def test_a_split_is_used_however_its_ratio_is_written(written, prices, write):
    close = prices["AAA"]
    bars = pd.DataFrame({"Close": close * np.where(np.arange(40) < 20, 1.25, 1), "Split": ""})
    bars.loc[bars.index[20], "Split"] = written
    np.testing.assert_allclose(read_prices(write(bars.to_csv())).iloc[:, 0], close)


def test_a_row_with_no_ticker_belongs_to_its_permno(write):
    rows = ["TICKER,PERMNO,date,RET,DLRET"]
    for day, date in enumerate(pd.bdate_range("2020-01-06", periods=30).strftime("%Y%m%d")):
        move = 0.01 * (-1) ** day
        rows += [
            f"AAA,10001,{date},{move}," if day < 29 else f",10001,{date},,-0.8",
            f"BBB,10002,{date},{move},",
        ]
    returns = read_panel(write("\n".join(rows))).returns
    assert list(returns) == ["AAA", "BBB"] and returns["AAA"].iloc[-1] == pytest.approx(-0.8)


def test_two_issues_of_one_gvkey_are_two_series(prices, write):
    issues = prices.iloc[:, :2].set_axis(["01", "02"], axis=1).rename_axis(columns="iid")
    rows = issues.stack().rename("prccd").reset_index()
    rows = pd.concat([rows.assign(gvkey="001690"), rows[rows.iid == "01"].assign(gvkey="002000")])
    found = read_panel(write(rows.to_csv(index=False))).table
    assert list(found) == ["001690", "001690 02", "002000"]
    np.testing.assert_allclose(found.iloc[:, :2], issues)


def test_one_series_in_percent_puts_its_calm_neighbours_in_doubt(prices, write):
    moves = np.random.default_rng(0).normal(0, [0.01, 0.01, 0.3], prices.shape)
    path = write(pd.DataFrame(moves, prices.index, prices.columns).to_csv())
    assert list(read_panel(path).loss_doubts) == list(prices)
