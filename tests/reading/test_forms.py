"""One panel, spelled in many ways."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from odni_torch.errors import InputError, OdniWarning
from odni_torch.reading import read_panel, read_prices

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "excel unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "padded quotes": lambda text: re.sub(r",([^,\n]+)", r', "\1"', text),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n") + ",,,\n,,,\n",
    "titles": lambda text: "Prices, 2021\nExported,2021-05-01\n# Source: none\n\n" + text,
    "notes": lambda text: text + "\nTotal,1.5,2.5,3.5\nSource: made up, in 2021\n",
    "units row": lambda text: text.replace("CCC\n", "CCC\n,USD,EUR,JPY\n"),
    "group row": lambda text: ",Stocks,,Rates\n" + text,
    "offset table": lambda text: ",,,,\n" + re.sub(r"(?m)^(?=.)", ",", text),
    "pasted twice": lambda text: text + text,
    "no heading over row names": lambda text: text.removeprefix("date,"),
    "empty first heading": lambda text: text.removeprefix("date"),
    "fenced": lambda text: f"```csv\n{text}```\n",
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_forms(form, prices, write, same):
    same(read_prices(write(TEXTS[form](prices.to_csv()))), prices)


def european(value, grouping):
    return f"{value:_.2f}".replace(".", ",").replace("_", grouping)


NUMBERS = {
    "decimal comma": lambda value: european(value, ""),
    "points": lambda value: european(value, "."),
    "narrow spaces and euros": lambda value: european(value, "\u202f") + "\u00a0€",
    "commas": "{:,.2f}".format,
    "apostrophes": lambda value: f"CHF {value:,.2f}".replace(",", "'"),
    "dollars": "US${:,.2f}".format,
    "accounting": " $ {:,.2f} ".format,
    "exponent": "{:.6E}".format,
    "comma exponent": lambda value: f"{value:.6E}".replace(".", ","),
}


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("form", NUMBERS)
def test_number_forms(form, separator, prices, write, same):
    same(read_prices(write(prices.map(NUMBERS[form]).to_csv(sep=separator))), prices)


@pytest.mark.parametrize("decimal", ".,")
def test_the_inner_columns_of_a_wide_file_are_read_like_the_outer(decimal, prices, write, same):
    wide = pd.concat([prices.add_suffix(str(number)) for number in range(20)], axis=1)
    wide.iloc[3:6, 30] = np.nan
    text = wide.to_csv(sep=";", decimal=decimal, na_rep="#N/A")
    same(read_prices(write(text)), wide)
    same(read_prices(write(f"Title\n{text}\nSource: none; made up\n".replace("\n", "\r\n"))), wide)
    same(read_prices(write(f"Title\n{text}".replace("\n", "\r"))), wide)
    same(read_prices(write(text.rstrip())), wide)
    same(read_prices(write(wide.to_csv(decimal=decimal, quoting=1))), wide)
    same(read_prices(write(text), exclude="NA7"), wide.drop(columns="NA7"))
    with pytest.warns(OdniWarning, match=r"AAA10 \('closed' in row 5 and 2 more\)"):
        same(read_prices(write(text.replace("#N/A", "closed"))), wide)


@pytest.mark.parametrize("marker", [".", "ND", "null", "#N/A", "-99.99", "-999", "N/A", "#DIV/0!", "-", " "])
def test_missing_markers(marker, prices, write, same):
    prices.iloc[[0, 7], 1] = np.nan
    same(read_prices(write(prices.to_csv(na_rep=marker))), prices)


def test_a_marker_of_the_users_own(prices, write, same):
    prices.iloc[4, 0] = np.nan
    same(read_prices(write(prices.to_csv(na_rep="0.00")), missing=0), prices)
    same(read_prices(write(prices.to_csv(na_rep="shut")), missing="shut"), prices)


@pytest.mark.parametrize("spelling", ["(1.50%)", "-1,50 %", "\u22121.50%", "1.50%-"])
def test_negative_percentages(spelling, write):
    rise = "2,25 %" if "," in spelling else "2.25%"
    rows = [f"2021-03-{day:02};{spelling if day % 2 else rise}" for day in range(1, 9)]
    panel = read_panel(write("\n".join(["date;X", *rows])))
    np.testing.assert_allclose(panel.returns["X"], [-0.015, 0.0225] * 4)


def test_grouping_that_could_be_a_decimal_mark_is_refused_until_settled(write):
    path = write("date;X\n2021-03-01;998\n2021-03-02;1.002\n")
    with pytest.raises(InputError, match=r"1\.002 fits both.*--decimal"):
        read_prices(path)
    assert list(read_prices(path, decimal=",")["X"]) == [998, 1002]
    assert list(read_prices(path, decimal=".")["X"]) == [998, 1.002]


def test_a_neighbour_settles_the_decimal_mark(write):
    table = read_prices(write("date;X;Y\n2021-03-01;1.001;2,5\n2021-03-02;1.002;2,6\n"))
    assert list(table["X"]) == [1001, 1002]


PATTERNS = (
    "%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%Y/%m/%d|%Y.%m.%d|%d-%b-%y|%d %B %Y|%b %d, %Y|%a, %d %b %Y|%d%b%Y|%m/%d/%y|%d.%m.%y"
    "|%y-%m-%d|%Y%m%d|%Y年%m月%d日|%Y-%m-%dT00:00:00Z|%Y-%m-%d 00:00:00+09:00|%m/%d/%Y 4:00:00 PM|%Y-%m-%d 16:00"
)


@pytest.mark.parametrize("pattern", PATTERNS.split("|"))
def test_date_forms_newest_first(pattern, prices, write, same):
    same(read_prices(write(prices[::-1].to_csv(date_format=pattern))), prices)


@pytest.mark.parametrize("heading", ["date", "time", ""])
@pytest.mark.parametrize("scale", [1, 10**3, 10**9, None])
def test_epoch_and_spreadsheet_dates(scale, heading, prices, write, same):
    seconds = prices.index.as_unit("s").asi8
    numbers = seconds * scale if scale else seconds // 86_400 + 25_569
    same(read_prices(write(prices.set_axis(pd.Index(numbers, name=heading)).to_csv())), prices)


def test_month_names_in_other_languages(prices, write, same):
    text = prices.to_csv(date_format="%d. %b %Y").replace("Mar", "März").replace("Feb", "févr.")
    same(read_prices(write(text)), prices)


def test_two_digit_years_run_across_the_century(write):
    dates = pd.date_range("1955-01-20", "2024-01-20", freq="100D")
    found = read_prices(
        write(pd.DataFrame({"X": 1.5}, dates).to_csv(date_format="%m/%d/%y")), date_order="mdy"
    )
    assert list(found.index) == list(dates)


def test_day_or_month_first_is_refused_until_settled(write):
    path = write("date,X\n03/04/2020,1.5\n04/04/2020,1.6\n05/04/2020,1.7\n")
    with pytest.raises(
        InputError, match=r"03/04/2020 fit both day-first and month-first. Pass --date-order dmy or"
    ):
        read_prices(path)
    assert list(read_prices(path, date_order="dmy").index.day) == [3, 4, 5]
    assert list(read_prices(path, date_order="mdy").index.month) == [3, 4, 5]


def test_dates_half_swapped_by_a_spreadsheet_are_refused(prices, write):
    mangled = [date.strftime("%Y-%d-%m" if date.day <= 12 else "%d/%m/%Y") for date in prices.index]
    with pytest.raises(InputError, match="swapped some days and months"):
        read_prices(write(prices.set_axis(mangled).to_csv()))


@pytest.mark.parametrize("pattern", ["%d%m%Y", "day %j of %Y"])
def test_an_unknown_form_of_date_is_refused_until_given(pattern, prices, write, same):
    path = write(prices.to_csv(date_format=pattern))
    with pytest.raises(InputError, match="--date-format"):
        read_prices(path)
    same(read_prices(path, date_format=pattern), prices)


def test_intraday_stamps_keep_their_zone_across_a_change_of_offset(prices, write, same):
    moments = pd.date_range("2021-11-06 12:00", periods=40, freq="h", name="date")
    local = moments.tz_localize("UTC").tz_convert("America/New_York")
    same(read_prices(write(prices.set_axis(local).to_csv())), prices.set_axis(moments.tz_localize("UTC")))


def test_daily_stamps_of_an_eastern_market_written_in_utc_keep_their_dates(prices, write, same):
    same(read_prices(write(prices.tz_localize("Asia/Tokyo").tz_convert("UTC").to_csv())), prices)


@pytest.mark.parametrize(("day", "clock"), [("%Y.%m.%d", "%H:%M"), ("%Y%m%d", "%H%M%S"), ("%F", "%I:%M %p")])
def test_date_and_time_in_two_columns(day, clock, prices, write, same):
    moments = pd.date_range("2021-03-15 09:00", periods=40, freq="30min")
    index = pd.MultiIndex.from_arrays(
        [moments.strftime(day), moments.strftime(clock)], names=["<DATE>", "<TIME>"]
    )
    same(read_prices(write(prices.set_axis(index).to_csv())), prices.set_axis(moments))


def test_another_encoding_is_named_as_the_cause(prices, write, same):
    prices = prices.rename(columns={"AAA": "Société"})
    path = write(prices.to_csv().encode("cp1252"))
    with pytest.raises(InputError, match=r"line 1 is not UTF-8 text. Pass its --encoding"):
        read_prices(path)
    same(read_prices(path, encoding="cp1252"), prices)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    number=st.sampled_from(list(NUMBERS)),
    pattern=st.sampled_from(PATTERNS.split("|")),
    separator=st.sampled_from(",;\t"),
    form=st.sampled_from(["crlf", "bom", "titles", "pasted twice", "fenced"]),
    rows=st.permutations(range(40)),
)
def test_forms_combine(number, pattern, separator, form, rows, prices, write, same):
    text = prices.iloc[rows].map(NUMBERS[number]).to_csv(sep=separator, date_format=pattern)
    same(read_prices(write(TEXTS[form](text))), prices)


@pytest.mark.parametrize("pattern", ["%d/%m/%y", "%d-%b-%y", "%y/%m/%d"])
def test_days_are_not_taken_for_years_in_a_long_history(pattern, write):
    dates = pd.date_range("2001-01-20", "2024-01-20", freq="7D")
    assert list(
        read_prices(write(pd.DataFrame({"X": 1.5}, dates).to_csv(date_format=pattern))).index
    ) == list(dates)
