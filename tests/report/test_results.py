"""Each kind of result's page in headless Chromium, against the tables that were saved beside it."""

import re

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.report import views
from odni_torch.results.columns import NAMES, cells

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")
TICKERS = ["C", "CAT", "BAC", "JPM", "MS", "MSFT", "CVX"]
BOOK = {"C": 600_000, "CAT": -200_000, "JPM": 300_000}


def sectors():
    """Two sectors of 24 that crash on days of their own, and a new listing with the largest losses."""
    rng = np.random.default_rng(0)
    own = rng.standard_normal((900, 48)) + rng.standard_normal((900, 1))
    own -= 7 * (rng.random((900, 2)) < 0.04).repeat(24, axis=1)
    names = [f"C{number:02}" for number in range(46)] + ["JPM", "C"]
    table = pd.DataFrame(own / 100, pd.bdate_range("2015-01-01", periods=900), names)
    return table.assign(NEW=(3 * table["C00"] + table["C01"]).tail(150))


def led_through_a_bystander():
    """C follows B a day later, and B moves a little with A on the same day."""
    own = np.random.default_rng(0).standard_normal((2000, 7))
    own[:, 1] += 0.4 * own[:, 0]
    own[1:, 2] += 0.7 * own[:-1, 1]
    return pd.DataFrame(own / 100, pd.bdate_range("2015-01-01", periods=2000), list("ABCDEFG"))


VERBS = {
    "infer": odni.infer,
    "compare": lambda data: odni.compare(data, before=("2015", "2016"), during=("2017", "2019")),
    "validate": lambda data: odni.validate(data, surrogates=3, retests=1, bootstrap=2),
    "systemic": lambda _: odni.systemic(sectors(), resamples=40),
    "connectedness": lambda data: odni.connectedness(data, lags=1),
    "what_if": lambda _: odni.predict(led_through_a_bystander(), crash="A", paths=1000),
    "stress": lambda data: odni.stress(data, portfolio=BOOK),
    "walk_forward": lambda data: odni.walk_forward(data, portfolio=BOOK, first=700),
}


@pytest.fixture(scope="module")
def saved(market, tmp_path_factory):
    """Gives the folder of a verb's result, with a page that has no figures: those take most of the time."""
    folders = {}

    def folder_of(verb):
        if verb not in folders:
            result = VERBS[verb](market(TICKERS, 6))
            result.save(folders.setdefault(verb, tmp_path_factory.mktemp(verb)))
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(views._view(result), "FIGURES", {})
                result.report(folders[verb] / "report.html")
        return folders[verb]

    return folder_of


def found(card, query=""):
    """Every row that a table shows for a query, under its headings."""
    card.locator("input").evaluate(
        "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')); }", query
    )
    while (more := card.get_by_text("Show more")).is_visible():
        more.click()
    rows = card.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(c => c.textContent))"
    )
    return pd.DataFrame(rows, columns=card.locator("th").all_text_contents() or None)


def with_heading(page, heading):
    """The first table that has this column."""
    return page.locator("#tables .table", has=page.locator(f"th :text-is({heading!r})")).first


def as_shown(rows, columns):
    """As a set of rows. A page writes a missing value and an exponent in its own way."""
    texts = cells(rows, columns).replace({"^-?$": "\N{EN DASH}", "e-0": "e-"}, regex=True)
    return sorted(texts.to_numpy().tolist())


@pytest.mark.parametrize("verb", VERBS)
def test_a_filtered_table_shows_the_saved_rows_of_that_name(verb, saved, visit):
    folder, compared = saved(verb), 0
    page, described = visit(folder / "report.html"), views.page_of(odni.load(folder), {})
    files = [pd.read_csv(path, dtype=dict.fromkeys(NAMES, str)) for path in folder.rglob("*.csv")]
    for table in described.tables:
        names, columns = table.rows.columns.intersection(NAMES), table.described(described.columns)
        # A table that the page puts together from several files has no one file to agree with.
        whole = [file for file in files if len(file) == len(table.rows) and names.isin(file.columns).all()]
        if names.empty or table.rows.empty or table.title in described.unseen or not whole:
            continue
        name = str(table.rows[names[-1]].iloc[-1])
        card = page.locator("#tables .card").filter(
            has=page.get_by_role("heading", name=table.title, exact=True)
        )
        shown = found(card, name).set_axis(list(columns), axis=1).replace("", "\N{EN DASH}")
        agreeing = []
        for file in whole:
            shared = shown.columns.intersection(file.columns)
            rows = file.loc[(file[names] == name).any(axis=1), shared]
            if len(shared) > len(names):
                agreeing.append(sorted(shown[shared].to_numpy().tolist()) == as_shown(rows, columns))
        assert any(agreeing) or not agreeing, table.title
        compared += any(agreeing)
    assert compared


@pytest.mark.parametrize("verb", VERBS)
def test_a_page_opens_with_no_flag_and_no_code_name(verb, saved):
    page = views.page_of(odni.load(saved(verb)), {})
    words = " ".join([*page.lead, *page.details, *page.figures, *page.cautions])
    assert not re.findall(r"--[a-z]+|\w+_\w+|\w+\(\)|NEG|POS", words), words


def test_a_screen_finds_every_partner_and_member_and_marks_a_shared_rank(saved, visit):
    folder = saved("systemic")
    page, edges = visit(folder / "report.html"), pd.read_csv(folder / "edges.csv")
    assert len(edges) > 300
    for name in ("C", "JPM"):
        pairs = edges.loc[(edges[["asset_a", "asset_b"]] == name).any(axis=1), ["asset_a", "asset_b"]]
        assert len(pairs) > 12
        assert (
            found(with_heading(page, "With"), name).iloc[:, :2].to_numpy().tolist()
            == pairs.to_numpy().tolist()
        )
        (members,) = found(with_heading(page, "Members"), name)["Members"]
        assert members in set(pd.read_csv(folder / "clusters.csv")["members"])
        assert name in members.split(", ")

    first = pd.read_csv(folder / "nodes.csv").query("mes_rank == 1")["asset"]
    history = found(with_heading(page, "History")).set_index("Asset")["History"]
    assert len(first) == 2 and [name for name in first if history[name] == "short"] == ["NEW"]


def test_a_what_if_shows_a_driver_that_is_in_no_tail_and_the_history_of_every_asset(saved, visit):
    folder = saved("what_if")
    page, largest = (
        visit(folder / "report.html"),
        pd.read_csv(folder / "sources.csv").nlargest(1, "lower_added"),
    )
    assert largest[["source", "target", "state"]].to_numpy().tolist() == [["B", "C", "quiet"]]
    assert found(with_heading(page, "Source")).iloc[0, :2].tolist() == ["B", "C"]
    assert "B to C" in page.text_content("header .lead")

    history = pd.read_csv(folder / "history.csv").set_index("asset")["lower"]
    shown = found(with_heading(page, "Crash, in history")).set_index("Asset")["Crash, in history"]
    assert shown.str.rstrip("%").astype(float).to_dict() == pytest.approx(dict(100 * history), abs=0.051)


def test_a_backtest_dates_its_breaches_and_heads_each_test_by_its_own_name(saved, visit):
    folder = saved("walk_forward")
    page, risk = visit(folder / "report.html"), pd.read_parquet(folder / "risk.parquet")
    breaches = risk.query("asset == 'portfolio' and level == 0.01 and realised < -`var`")["date"]
    shown = found(with_heading(page, "Date"), "portfolio")
    if "Level" in shown:
        shown = shown[shown["Level"] == "1%"]
    assert len(breaches) and sorted(shown["Date"]) == breaches.dt.strftime("%Y-%m-%d").tolist()

    coverage = pd.read_csv(folder / "coverage.csv")
    shown = found(with_heading(page, "Kupiec's p-value"))
    for name in ("kupiec", "christoffersen"):
        np.testing.assert_allclose(
            shown[f"{name.capitalize()}'s p-value"].astype(float), coverage[f"{name}_p_value"], rtol=0.05
        )


def test_who_leads_is_drawn_on_its_own_dates_and_a_span_with_no_leader_says_nobody(visit, tmp_path):
    own = np.random.default_rng(0).standard_normal((1149, 6))
    own[601:, 1:] += own[600:-1, [0]]
    returns = pd.DataFrame(own / 100, pd.bdate_range("2015-01-01", periods=1149), list("ABCDEF"))
    odni.monitor(returns, window=400).save(tmp_path)
    result = odni.load(tmp_path)
    page, dates = visit(result.report(tmp_path / "report.html")), result.indicators["date"]
    led = dates.isin(result.leaders.query("asset == 'A'")["date"])
    assert led.iloc[-1] and not led[:200].any()

    # Each column is centred on the dates that it counts, which are its own and one on either side.
    x, (z,) = page.evaluate("(({x, z}) => [x, z])(document.querySelector('#figure-orders .plot').data[0])")
    centred = led.set_axis(dates).rolling(3, center=True).mean()
    assert len(x) == 250
    np.testing.assert_allclose(z[1:], centred[pd.to_datetime(x[1:])], atol=1e-4)

    tile = page.locator("#span-measures div", has_text="Leader").locator("dd")
    page.fill("#span-to", f"{dates[199]:%Y-%m-%d}")
    assert tile.text_content() == "nobody"
    page.select_option("#span-shortcuts", label="Last 3 months")
    assert tile.text_content() == "A"
