"""Bad input gets a message that names the cause, and a bad column spares the others."""

import gzip
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from odni_torch.errors import InputError, OdniWarning
from odni_torch.reading import limits, read_asset_table, read_panel, read_prices

GOOD = "date,A,B\n2021-03-01,1.5,2.5\n2021-03-02,1.6,2.6\n2021-03-03,1.7,2.7\n2021-03-04,1.8,2.8\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("date,A,B\n", "no rows of numbers"),
        ("<!DOCTYPE html>\n<html>Too many requests</html>", "this is HTML"),
        (GOOD.encode("utf-16-le"), "--encoding utf-16-le"),
        # A time stamp would enter the test's name, on which parallel workers must agree.
        (gzip.compress(GOOD.encode(), mtime=0)[:-12], "cannot be unpacked"),
        (b"PAR1 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0 cut short", "damaged"),
        (GOOD.replace(",B", ",A"), "more than one column is named A"),
        (GOOD.replace("03-02", "03-01"), "A has two values for 2021-03-01: 1.5 and 1.6. Pass --duplicates"),
        (GOOD.replace("03-02", "02-30"), "row 3: 2021-02-30 is not a date"),
        (GOOD.replace("2021-03-02", ""), "row 3 has values, but '' in column date is not a date"),
        (GOOD.replace("2021-03-01", "2021-O3-01"), "row 2 has values"),
        (GOOD.replace("1.7", "1,001.7"), "row 4 has more fields than there are headings"),
        (GOOD.replace(".", ","), "row 2 has more fields than there are headings"),
        ("A\n1,5\n1,7\n1,6\n", "row 2 has more fields than there are headings"),
        (GOOD.replace("1.6", '"1.6'), "line 3 opens a quote"),
        (GOOD.replace("1.6", '"1,6"'), "column A mixes decimal marks"),
        (GOOD.replace("A,B", "Bid,Ask"), "which column is the price: Bid, Ask. Pass --value-column"),
        ("date,ticker,price\n2021-03-01,A,1.5\n2021-03-01,,2.5\n", "row 3 names no asset"),
        ("date,ticker,price\n2021-03-01,A,1.5\n2021-03-01,A,2.5\n", "A has two values for 2021-03-01"),
    ],
)
def test_refusals_name_the_file_and_the_cause(content, message, write):
    with pytest.raises(InputError, match=f"prices.csv.*{message}"):
        read_prices(write(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assets": "a"}, "no series is named 'a'. Try A"),
        ({"invert": "C"}, "--invert: no series is named 'C'"),
        ({"start": "2030-01-01"}, "no values are left"),
        ({"start": "1/2/2020"}, "YYYY-MM-DD"),
        ({"start": "2021-02-01", "end": "2021-01-01"}, "is after end"),
        ({"value_column": "C"}, "no column is named 'C'"),
        ({"date_column": "A", "date_format": "%d/%m"}, "row 2"),
        ({"layout": "long"}, "--ticker-column"),
        ({"calendar": "common"}, "unknown option 'calendar' for read_prices"),
        ({"kind": "yields"}, "kind is 'yields', and must be"),
        ({"layout": "wide", "value_column": "A"}, "value_column has no effect"),
        ({"shift": "A"}, "Write it as ETH=-1"),
        ({"shift": {"A": 0.5}}, "whole number of rows"),
        ({"shift": {"C": 0}}, "--shift: no series is named 'C'"),
        ({"shift": {"A": 4}}, "past the 4 rows"),
        ({"encoding": "zip"}, "encoding 'zip' is not known"),
        ({"date_format": "dd/mm/yyyy"}, "Give a pattern"),
        ({"header_row": 99}, "no rows of numbers"),
        ({"seperator": ";"}, "Use separator"),
    ],
)
def test_bad_options(options, message, write):
    with pytest.raises(InputError, match=message):
        read_prices(write(GOOD), **options)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(("keep", "value"), [("first", 1.5), ("last", 1.6)])
def test_duplicates_can_be_settled(keep, value, long, write):
    text = "date,A\n2021-03-02,9.5\n2021-03-01,1.5\n2021-03-01,1.6\n2021-03-01,\n"
    text = text.replace(",", ",A,").replace("date,A,A", "date,ticker,price") if long else text
    assert list(read_prices(write(text), duplicates=keep)["A"]) == [value, 9.5]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["checked"] * 40, "set aside BAD: text"),
        ([0.01, -0.02] * 20, "set aside BAD: returns among prices"),
        ([1.5] * 39 + ["about 2"], r"BAD \('about 2' in row 41\)"),
        ([1.5] * 39 + [np.inf], r"Infinite values count as missing: BAD \(1\)"),
        ([1.5] * 38 + [0, -1], r"at or below zero count as missing: BAD \(2\)"),
        ([np.nan] * 40, "Set aside BAD: no values"),
    ],
)
def test_a_bad_column_is_named_and_spares_the_others(column, message, prices, write, same):
    panel = read_panel(write(prices.assign(BAD=column).to_csv()))
    assert pd.Series(panel.warnings).str.contains(message).any()
    same(panel.returns[list(prices)], np.log(prices / prices.shift())[1:])
    assert not np.isinf(panel.returns.to_numpy()).any()


def test_short_and_long_rows_are_reported(write):
    with pytest.warns(OdniWarning, match="1 row with too many fields, from row 3"):
        read_prices(write(GOOD.replace("1.6,2.6", "1,001.6,")))
    with pytest.warns(OdniWarning, match="1 row with too few fields, from row 3"):
        assert read_prices(write(GOOD.replace(",2.6", "")))["B"].isna().sum() == 1


def test_values_that_are_neither_prices_nor_returns_are_refused(prices, write):
    with pytest.raises(InputError, match="gross returns"):
        read_prices(write((prices / prices.shift()).to_csv()))
    with pytest.raises(InputError, match=r"go below zero.*--kind levels"):
        read_prices(write(np.log(prices / 2000).to_csv()))


def test_files_that_do_not_go_together_are_refused(prices, write):
    daily = write(prices.to_csv())
    others = {
        "has returns": prices.pct_change().to_csv(),
        "has no dates": prices.to_csv(index=False),
        "has intraday times": prices.set_axis(pd.date_range("2021-03-01", periods=40, freq="h")).to_csv(),
    }
    for message, text in others.items():
        with pytest.raises(InputError, match=f"other.csv {message}"):
            read_prices([daily, write(text, "other.csv")])


def test_paths_that_lead_nowhere(tmp_path):
    for paths, message in [
        (tmp_path / "no.csv", "No such file"),
        (tmp_path, "holds no CSV"),
        ([], "no file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_prices(paths)


def test_a_side_file_may_not_contradict_itself(write):
    with pytest.raises(InputError, match="A has two different rows"):
        read_asset_table(write("ticker,sector\nA,Banks\nA,Energy\n"))


def test_a_file_past_the_limit_is_refused_unread(write):
    path = write(GOOD)
    os.truncate(path, limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 4 GiB"):
        read_prices(path)


def test_a_file_that_unpacks_past_the_limit_is_refused(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    text = GOOD.encode() + b"\n" * 2**23
    with zipfile.ZipFile(tmp_path / "prices.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("prices.csv", text)
    for path in (write(gzip.compress(text), "prices.csv.gz"), tmp_path / "prices.zip"):
        with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
            read_prices(path)


def test_small_files_that_would_make_huge_tables_are_refused(write, tmp_path):
    with pytest.raises(InputError, match="past the limit"):
        read_prices(write("," * limits.MOST_COLUMNS + "\n" + GOOD))
    days = pd.date_range("2000-01-01", periods=6000).strftime("%F")
    with pytest.raises(InputError, match="over 99% empty"):
        read_prices(write("date,ticker,price\n" + "".join(f"{day},T{day},1.5\n" for day in days)))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(InputError, match="Clear stray cells"):
        read_prices(tmp_path / "stray.xlsx")


CELLS = [
    "",
    " ",
    "date",
    "ticker",
    "Close",
    "A",
    "NA",
    "1",
    "2.5",
    "-0,5",
    "1e999",
    "2021-03-01",
    "2021-03-02",
]
CELLS += [
    "13/01/21",
    "20210301",
    "09:30",
    '"',
    "Total",
    "é",
    "time",
    "5%",
    "Year",
    "Month",
    "A.Close",
    "A.Open",
]


@pytest.mark.filterwarnings("error")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6), separator=st.sampled_from(",;")
)
def test_any_text_gives_a_panel_or_an_input_error(rows, separator, write):
    try:
        panel = read_panel(write("\n".join(map(separator.join, rows))))
    except InputError as error:
        assert "prices.csv" in str(error)
    else:
        assert panel.table.index.is_monotonic_increasing and panel.table.index.is_unique
