"""Users' names for assets, and the side files that hold them."""

import pandas as pd
import pytest

from odni_torch.data.names import by_asset, match_holdings, positions_of
from odni_torch.errors import InputError
from odni_torch.market.book import asset_weights
from odni_torch.reading import read_asset_table

ASSETS = pd.Index(["SPX", "New York", "000731"])


def test_names_match_exactly_and_else_loosely():
    assert list(positions_of(["spx ", "NEWYORK", 731, 731.0, "DAX"], ASSETS)) == [0, 1, 2, 2, -1]
    assert list(positions_of(["a", "A", " a", "7"], ["A", "a", 7])) == [1, 0, -1, 2]


def test_holdings_match_as_brokers_spell_them():
    spellings = ["BRK.B", "BRK_B", "BRK/B", "BRK B", "BRKB", "BRK/B US Equity", "brk-b.us"]
    assert set(match_holdings(spellings, ["BRK-A", "BRK-B"])) == {1}
    assert list(match_holdings(["BHP.AX", "BRK", "", "ABC"], ["BHP", "BRK-B", "AB-C", "AB.C"])) == [-1] * 4


def test_what_is_unmatched_is_named():
    matched = by_asset({"new york": "US", "DAX": "EU", "SPX": "US", "spx": "other"}, ASSETS, "groups")
    assert list(matched.values.items()) == [("SPX", "US"), ("New York", "US")]
    assert (matched.unknown, matched.absent) == (["DAX", "spx"], ["000731"])
    with pytest.raises(InputError, match="names none of the assets"):
        by_asset({"DAX": "EU"}, ASSETS, "groups")


@pytest.mark.parametrize("assets", [(), ASSETS])
@pytest.mark.parametrize("first", ["Banks", "Index", "Currency"])
def test_a_groups_file_with_no_heading_keeps_its_first_row(first, assets, write):
    table = read_asset_table(write(f"spx,{first}\nNew York,Energy\n"), assets)
    assert table["1"].to_dict() == {"spx": first, "New York": "Energy"}


@pytest.mark.parametrize(
    "text",
    [
        "SPX,0.6\nNew York,0.4\n",
        "asset,weight\nspx,60%\nnew york,40 %\nTotal,100%\n",
        "Titel;Anteil\nSPX;0,6\nNew York;0,4\n",
        "My fund\n\nName,Ticker,Price,Weight (%)\nS&P,SPX,4000,60\nNYSE,New York,15000,40\n",
        "Fund,Mine\nAs of,May\nTicker,Weight\nSPX,0.6\nNew York,0.4\nSource: made up\n",
        "asset,shares\nSPX,0.6\nNew York,0.4\n",
        "asset,Units,Target weight\nSPX,3,0.6\nNew York,5,0.4\n",
        ",0\nSPX,0.6\nNew York,0.4\n",
    ],
)
def test_weights_from_a_file(text, write):
    assert asset_weights(write(text), ASSETS, "portfolio").values.to_dict() == {"SPX": 0.6, "New York": 0.4}


@pytest.mark.parametrize("weights", [{"spx": "60%", 731: -0.4}, "SPX=0.6, 731=-40%"])
def test_weights_from_memory(weights):
    assert asset_weights(weights, ASSETS, "portfolio").values.to_dict() == {"SPX": 0.6, "000731": -0.4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SPX,0.6\nDAX,0.4\n", "no asset is called DAX"),
        ("SPX,0.6\nNew York,lots\n", "the position in New York is 'lots'"),
        ("SPX,0\n", "every weight is 0"),
        ("asset,shares,price\nSPX,1,2\n", "shares holds counts"),
    ],
)
def test_bad_weights_are_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        asset_weights(write(text), ASSETS, "portfolio")


def test_an_unknown_ticker_in_the_first_row_is_no_heading(write):
    assets = pd.Index(["AAPL", "BRK-B"])
    groups = read_asset_table(write("ZZZ,Utilities\naapl,Tech\nBRK.B,Finance\n"), assets)
    matched = by_asset(groups["1"], assets, "groups")
    assert matched.unknown == ["ZZZ"] and matched.values.tolist() == ["Tech", "Finance"]
