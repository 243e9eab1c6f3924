"""One panel, laid out and stored in many ways."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from odni_torch.errors import InputError, OdniWarning
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import read_asset_table, read_panel, read_prices, read_returns

pytestmark = pytest.mark.filterwarnings("error")


def stacked(bars):
    return pd.concat(bars, names=["symbol"]).reset_index()


def grouped(bars):
    return pd.concat(bars, axis=1, names=["Ticker", "Price"])


def joined(bars, pattern):
    table = grouped(bars)
    return table.set_axis([pattern.format(*pair) for pair in table.columns], axis=1)


LAYOUTS = {
    "long by asset": lambda bars: stacked(bars),
    "long by date": lambda bars: stacked(bars).sort_values("date", kind="stable"),
    "long with a currency": lambda bars: stacked(bars).assign(currency="USD").iloc[:, ::-1],
    "long with unknown headings": lambda bars: stacked(bars)[["date", "symbol", "Adj Close"]].set_axis(
        ["when", "who", "how much"], axis=1
    ),
    "assets over figures": grouped,
    "figures over assets": lambda bars: (
        grouped(bars).swaplevel(axis=1).sort_index(axis=1, level=0, sort_remaining=False)
    ),
    "asset.figure": lambda bars: joined(bars, "{}.{}"),
    "figure_asset": lambda bars: joined(bars, "{1}_{0}"),
    "dates last": lambda bars: (
        grouped(bars).xs("Adj Close", axis=1, level=1).reset_index().iloc[:, [1, 2, 3, 0]]
    ),
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_in_each_format(layout, suffix, bars, prices, tmp_path, same):
    table, path = LAYOUTS[layout](bars), tmp_path / f"panel.{suffix}"
    {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix](path)
    same(read_prices(path), prices)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_files(suffix, prices, tmp_path, same):
    prices.to_csv(tmp_path / f"prices.csv.{suffix}")
    same(read_prices(str(tmp_path / f"prices.csv.{suffix}")), prices)


def test_dates_across_the_top(prices, write, same):
    same(read_prices(write(prices.T.to_csv())), prices)


def test_year_month_and_day_columns(prices, write, same):
    parts = {"Year": prices.index.year, "Month": prices.index.month, "Day": prices.index.day}
    same(read_prices(write(prices.assign(**parts).to_csv(index=False))), prices)


def test_each_asset_beside_its_own_dates(prices, write, same):
    prices.iloc[[3, 4], 1] = np.nan
    pairs = pd.concat([prices[name].dropna().reset_index() for name in prices], axis=1)
    text = "AAA,,NA,,CCC,\n" + pairs.set_axis(["Date", "PX_LAST"] * 3, axis=1).to_csv(index=False)
    same(read_prices(write(text)), prices)


def test_a_folder_or_archive_has_an_asset_per_file(bars, prices, write, tmp_path, same):
    files = [write(table.to_csv(), f"folder/{name}.csv") for name, table in bars.items()]
    same(read_prices(files), prices)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in files:
            archive.write(file, f"daily/{file.name}")
    same(read_prices(tmp_path / "all.zip"), prices.sort_index(axis=1))
    write("Made up for a test.\n", "folder/README.txt")
    write(b"\0\1", "folder/~$AAA.xlsx")
    with pytest.warns(OdniWarning, match=r"Left out .*README.txt"):
        same(read_prices(tmp_path / "folder"), prices.sort_index(axis=1))


def test_a_ticker_column_names_a_files_asset(bars, prices, write, same):
    files = [
        write(table.assign(Symbol=name).to_csv(), f"{n}.csv") for n, (name, table) in enumerate(bars.items())
    ]
    same(read_prices(files), prices)


def test_files_that_share_an_unknown_heading_are_named_after_themselves(prices, write, same):
    files = [write(prices[name].rename("Hinta").to_csv(), f"{name}.csv") for name in prices]
    same(read_prices(files), prices)
    same(read_prices(files, assets="CCC,AAA"), prices[["CCC", "AAA"]])


def test_files_that_continue_one_another_are_joined(prices, write, same):
    late, early = write(prices[15:].to_csv(), "late.csv"), write(prices[:20].to_csv(), "early.csv")
    same(read_prices([late, early]), prices)
    with pytest.raises(InputError, match=r"late.csv and .*revised.csv: AAA has two values for 2021-03-08"):
        read_prices([late, write((prices[:20] + 1).to_csv(), "revised.csv")])


def test_sheets(bars, prices, tmp_path, same):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Made up", "Version"], "": ["", 3]}).to_excel(book, sheet_name="Notes")
        prices.to_excel(book, sheet_name="Data", startrow=4, startcol=2)
    same(read_prices(path), prices)
    with pd.ExcelWriter(path) as book:
        for name, table in bars.items():
            table.to_excel(book, sheet_name=name)
    same(read_prices(path), prices)
    with pd.ExcelWriter(path) as book:
        (prices * 2).to_excel(book, sheet_name="Old")
        prices.to_excel(book, sheet_name="New")
    with pytest.raises(InputError, match=r"sheets Old, New all hold tables. Choose one with --sheet"):
        read_prices(path)
    same(read_prices(path, sheet="New"), prices)
    same(read_prices(path, sheet=2), prices)


def test_a_workbooks_numbers_beside_text_with_decimal_commas(prices, tmp_path, same):
    prices["CCC"] += 0.001
    mixed = prices.round(3).astype(object)
    mixed.iloc[::2] = mixed.iloc[::2].map(lambda value: str(value).replace(".", ","))
    mixed.to_excel(tmp_path / "mixed.xlsx")
    same(read_prices(tmp_path / "mixed.xlsx"), prices)


@pytest.mark.parametrize("names", [["LOW", "OPEN", "AAPL"], ["7203", "6758", "0005"], ["DAY", "T", "DATA"]])
@pytest.mark.parametrize("dated", [True, False])
def test_tickers_that_look_like_something_else(names, dated, prices, write):
    found = read_prices(write(prices.set_axis(names, axis=1).to_csv(index=dated)))
    assert list(found) == names
    np.testing.assert_array_equal(found, prices)


def test_numeric_tickers_in_a_long_table_keep_their_zeros(bars, prices, write, same):
    codes = {"AAA": "0005", "NA": "0700", "CCC": "7203"}
    same(read_prices(write(stacked(bars).replace(codes).to_csv(index=False))), prices.rename(columns=codes))


def test_a_ticker_spelled_two_ways_is_one_asset_unless_both_trade_at_once(bars, prices, write, same):
    table = stacked(bars)
    table.loc[0, "symbol"] = "aaa"
    with pytest.warns(OdniWarning, match="read aaa as AAA"):
        same(read_prices(write(table.to_csv())), prices)
    assert list(read_prices(write(stacked(bars).replace("CCC", "AaA").to_csv()))) == ["AAA", "NA", "AaA"]


@pytest.mark.parametrize(("counter", "heading"), [(False, False), (False, True), (True, True)])
def test_no_dates(counter, heading, prices, write):
    found = read_prices(write(prices.reset_index(drop=True).to_csv(index=counter, header=heading)))
    np.testing.assert_array_equal(found, prices)
    assert list(found) == (list(prices) if heading else ["prices_1", "prices_2", "prices_3"])


@pytest.mark.parametrize("heading", [True, False])
def test_bars_under_unknown_headings_are_refused_until_settled(heading, bars, prices, write):
    table = bars["AAA"].set_axis(["avaus", "ylin", "alin", "loppu", "oikaistu", "vaihto"], axis=1)
    path = write(table.to_csv(header=heading))
    with pytest.raises(InputError, match=r"open, high, low and close. Pass --value-column"):
        read_prices(path)
    np.testing.assert_array_equal(read_prices(path, value_column=6)["prices"], prices["AAA"])
    with pytest.warns(OdniWarning, match="more like yields, volatilities or volumes"):
        assert read_prices(path, layout="wide").shape == (40, 6)


@pytest.mark.parametrize("layout", ["long by asset", "assets over figures", "asset.figure"])
def test_the_price_column_can_be_chosen(layout, bars, prices, write, same):
    same(read_prices(write(LAYOUTS[layout](bars).to_csv()), value_column="close"), prices * 2)


def test_only_the_first_of_two_tables_is_read(prices, write, same):
    path = write(f"Value weighted\n{prices.to_csv()}\nEqual weighted\n{(prices * 2).to_csv()}")
    with pytest.warns(OdniWarning, match=r"another table starts at row 45.*--header-row 45"):
        same(read_prices(path), prices)
    same(read_prices(path, header_row=45), prices * 2)


@pytest.mark.parametrize(("scale", "words"), [(1, "; returns."), (100, "percent returns, divided by 100")])
def test_returns_are_told_from_prices(scale, words, prices, write, same):
    returns = prices.pct_change()[1:].assign(RF=0.0001)
    path = write((returns * scale).to_csv())
    assert words in read_panel(path).notes[0]
    same(read_returns(path), returns)
    with pytest.raises(InputError, match="use read_returns"):
        read_prices(path)


def test_the_kind_can_be_given(prices, write, same):
    path = write(prices.diff()[1:].to_csv())
    same(read_returns(path, kind="returns"), prices.diff()[1:])
    same(read_returns(path, kind="percent"), prices.diff()[1:] / 100)


@pytest.mark.parametrize("layout", ["long by asset", "assets over figures"])
def test_choosing_assets_and_dates_and_inverting(layout, bars, prices, write, same):
    path = write(LAYOUTS[layout](bars).to_csv())
    found = read_prices(
        path, assets=["CCC", "NA"], start="2021-03-01", end=pd.Timestamp("2021-03-10"), invert="NA"
    )
    same(found, prices.loc["2021-03-01":"2021-03-10", ["CCC", "NA"]].assign(NA=lambda table: 1 / table["NA"]))
    same(read_prices(path, exclude="NA"), prices[["AAA", "CCC"]])


def test_rates_quoted_both_ways_are_reported(prices, write):
    path = write(prices.set_axis(["DEXJPUS", "EURUSD=X", "USD/CHF"], axis=1).to_csv())
    with pytest.warns(OdniWarning, match="EURUSD=X in dollars per unit, and DEXJPUS, USD/CHF in units per"):
        read_prices(path)
    assert not read_panel(path, ReadOptions(invert="EURUSD=X")).warnings


@pytest.mark.parametrize(
    "text",
    [
        "ticker,sector\nNA,Banks\n0005,Banks\nX,\n",
        "\ufeffMy sectors\n\nsector;Symbol\r\nBanks; NA\r\nBanks;0005\r\n;X\r\n",
        "NA\tBanks\n0005\tBanks\nX\t\n",
    ],
)
def test_side_files_keep_their_text(text, write):
    table = read_asset_table(write(text))
    assert table.iloc[:, 0].fillna("none").to_dict() == {"NA": "Banks", "0005": "Banks", "X": "none"}


def test_unknown_columns_beside_a_price_are_named_as_left_out(prices, write):
    path = write(prices.set_axis(["price", "market_cap", "holders"], axis=1).to_csv())
    with pytest.warns(OdniWarning, match="took price and left out market_cap, holders"):
        np.testing.assert_array_equal(read_prices(path)["prices"], prices["AAA"])
    with pytest.raises(InputError, match="which column is the price"):
        read_prices(write(prices.set_axis(["Close", "Close.1", "Close.2"], axis=1).to_csv()))


def test_months_under_no_heading_with_a_table_of_years_below(write):
    months = "".join(f"2020{month:02},  {(-1) ** month * 2.5},  -1.25\n" for month in range(1, 13))
    with pytest.warns(OdniWarning, match="another table starts at row 18"):
        found = read_returns(
            write(f"Monthly\n\n,X,Y\n{months}\nAnnual\n,X,Y\n2020, 9.5, 3.5\n2021, 1.5, 2.5\n")
        )
    assert list(found.index) == list(pd.date_range("2020-01", periods=12, freq="MS"))
    assert list(found["X"]) == [-0.025, 0.025] * 6


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_folder_reads_as_its_files_do_alone(newest_first, bars, write):
    good = bars["AAA"][:: -1 if newest_first else 1]
    changes = [
        good,
        good * 2,
        good[::-1],
        good[5:],
        good.assign(**{"Adj Close": np.nan}),
        good.iloc[[0, 0, 1, 2]],
    ]
    changes += [good.mask(good == good.iloc[3], value) for value in (np.nan, -999)]
    changes.append(good.set_axis(good.index.tz_localize("Asia/Tokyo").tz_convert("UTC")))
    files = [write(table.to_csv(), f"folder/{number}.csv") for number, table in enumerate(changes)]
    alone = pd.concat([read_prices(file, start="2021-02-16") for file in files], axis=1, sort=True)
    together = read_prices(files[0].parent, start="2021-02-16")
    pd.testing.assert_frame_equal(together, alone, check_freq=False, check_exact=True)


def test_stamps_and_integers_keep_their_types_in_parquet(prices, tmp_path, same):
    whole = (prices * 100).round().astype(int)
    whole.tz_localize("Asia/Tokyo").to_parquet(tmp_path / "daily.parquet")
    same(read_prices(tmp_path / "daily.parquet"), whole)
    hours = pd.date_range("2021-11-06 12:00", periods=40, freq="h", name="date")
    prices.set_axis(hours.tz_localize("UTC").tz_convert("America/New_York")).to_parquet(
        tmp_path / "bars.parquet"
    )
    same(read_prices(tmp_path / "bars.parquet"), prices.set_axis(hours.tz_localize("UTC")))
    split = prices.reset_index(drop=True).assign(date=hours.normalize(), time=hours.time)
    for save, name in ((split.to_parquet, "split.parquet"), (split.to_excel, "split.xlsx")):
        save(tmp_path / name, index=False)
        same(read_prices(tmp_path / name), prices.set_axis(hours))


def test_keywords_override_read_options(prices, write):
    dataset = read_panel(write(prices.to_csv()), ReadOptions(assets="AAA", end="2021-03-01"), assets="CCC")
    assert dataset.table.shape == (11, 1) and list(dataset.table) == ["CCC"]
