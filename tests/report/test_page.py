"""Pages in headless Chromium: on a phone, on paper, and over a chosen span of dates."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.report import tables, views
from odni_torch.report.charts import Axis, Chart, Layer, Subplot
from odni_torch.report.page import Column, Page, Table, render_page, sentences
from odni_torch.report.plain import plain
from odni_torch.report.results import connectedness as connectedness_page
from odni_torch.results import Provenance
from odni_torch.results.columns import cells as terminal_cells

RELEASED = Path(__file__).parents[1] / "released" / "folders"
FORMAT_2 = RELEASED.with_name("format_2")
# Each label that is cut by its picture's edge, is too small to read, or lies on another level one.
ILLEGIBLE = """() => [...document.querySelectorAll(".plot, #picture")].flatMap((root) => {
  const frame = root.getBoundingClientRect(), level = [];
  return [...root.querySelectorAll("text")].filter((text) => {
    const box = text.getBoundingClientRect(), { a, b } = text.getScreenCTM();
    if (!box.width) return false;
    const cut = box.left < frame.left - 1 || box.right > Math.min(frame.right, 390) + 1
      || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
    const hits = (other) => box.left + 1 < other.right && other.left + 1 < box.right
      && box.top + 3 < other.bottom && other.top + 3 < box.bottom;
    const overlaps = Math.abs(a * b) < 0.01 && (level.some(hits) || !level.push(box));
    return cut || overlaps || parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b) < 9.9;
  }).map((text) => text.textContent);
})"""


@pytest.mark.parametrize("assets", [[f"Quite long name {number}" for number in range(11)], 70])
def test_at_390_pixels_nothing_is_cut_off_and_a_swipe_scrolls(market, visit, tmp_path, assets):
    returns = market(assets, 10, rows=700)
    network = odni.infer(returns)
    planted = pd.DataFrame({"source": returns.columns[:10], "target": returns.columns[1:11]})
    page = visit(network.report(tmp_path / "report.html", planted=planted), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".js-plotly-plot").count() == page.locator(".plot").count() > 5
    assert page.evaluate(ILLEGIBLE) == []
    page.fill("#find", returns.columns[1])
    assert page.evaluate(ILLEGIBLE) == []

    page.evaluate("document.querySelector('#figure-degrees .plot').scrollIntoView({block: 'center'})")
    before, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, heights in (
        ("touchStart", [450]),
        ("touchMove", [400]),
        ("touchMove", [300]),
        ("touchEnd", []),
    ):
        touch.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 220, "y": y} for y in heights]}
        )
    page.wait_for_function("before => scrollY > before + 80", arg=before)


@pytest.mark.parametrize("folder", ["validation", "monte_carlo"])
def test_stored_results_give_pages_that_fit_a_phone(visit, tmp_path, folder):
    page = visit(odni.load(RELEASED / folder).report(tmp_path / "report.html"), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".js-plotly-plot").count() == page.locator(".plot").count() > 2
    assert page.evaluate(ILLEGIBLE) == []


def written(folder, page, charts=None, health=None):
    html = render_page(page, charts or {}, Provenance(health=health))
    (folder / "report.html").write_text(html, encoding="utf-8")
    return folder / "report.html"


def cells(page, selector="tbody tr"):
    return page.eval_on_selector_all(
        selector, "rows => rows.map(row => [...row.cells].map(c => c.textContent))"
    )


@pytest.fixture
def wide_page(tmp_path):
    rows = pd.DataFrame(np.arange(90 * 30).reshape(90, 30) + 1000, columns=[f"figure {n}" for n in range(30)])
    rows.insert(0, "asset", range(7200, 7290))
    rows["chance"] = np.linspace(0, 0.89, 90)
    columns = {"chance": Column("Probability of a crash", "On the next trading day.", percent=True)}
    return written(tmp_path, Page("Kind", [Table("Wide", rows)], columns=columns))


def test_on_a4_no_row_or_column_is_lost_and_the_glossary_prints(wide_page, visit):
    page = visit(wide_page)
    assert page.locator("tbody tr").count() == 12
    # Three blocks of 90 rows need at least five sheets, so the browser printed what the scripts laid out.
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) >= 5
    assert page.locator("tbody tr").count() == 12

    page.emulate_media(media="print")
    page.wait_for_selector("table ~ table")
    cells = set(page.locator("td").all_text_contents())
    assert {f"{number:,}" for number in range(1000, 3700)} | {"7289", "89.0%"} <= cells
    for table in page.locator("table").all():
        assert table.locator("th").first.text_content() == "Asset"
        assert table.bounding_box()["width"] <= (210 - 2 * 14) / 25.4 * 96
    assert page.locator("#glossary dd", has_text="On the next trading day.").is_visible()


def test_filters_match_what_is_shown(wide_page, visit):
    page = visit(wide_page)
    for words, assets in (("1,030", ["7201"]), ("45.0%", ["7245"]), ("0.45", []), ("7203", ["7203"])):
        page.fill(".table input", words)
        assert page.locator("td:first-child").all_text_contents() == assets


def test_a_filter_takes_an_exact_name_first_and_sees_every_row(visit, tmp_path):
    others = [f"X{number}" for number in range(6000)]
    pairs = pd.DataFrame(
        {
            "asset_a": ["CAT", "BAC", *others, "C", "JPM"],
            "asset_b": ["CVX", "JPM", *["MSFT"] * 6000, "JPM", "CAT"],
            "channel": ["Rise → fall", "Fall → fall", *["Rise → rise"] * 6002],
        }
    )
    clusters = pd.DataFrame(
        {"members": [", ".join([*others[:200], "C"]), *(f"CAT, {name}" for name in "VWXYZ")]}
    )
    lone = pd.DataFrame({"asset": ["MS"]})
    page = visit(written(tmp_path, Page("Kind", [Table("", each) for each in (pairs, clusters, lone)])))
    for query, expected in {
        "C": ["C"],
        "jpm": ["BAC", "C", "JPM"],
        "JPM, CAT": ["JPM"],
        "MS": [],
        "fall → rise": [],
        "rise->fall": ["CAT"],
        "CV": ["CAT"],
        "X5999": ["X5999"],
    }.items():
        page.locator(".table input").first.fill(query)
        assert [row[0] for row in cells(page, "#tables .card:nth-of-type(1) tbody tr")] == expected, query
    page.locator(".table input").nth(1).fill("c")
    assert cells(page, "#tables .card:nth-of-type(2) tbody tr") == [[clusters["members"][0]]]
    assert page.locator("mark").all_text_contents() == ["C"]


def test_a_table_that_is_too_large_says_what_its_search_lacks(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_CELLS", 20)
    page = visit(written(tmp_path, Page("Kind", [Table("", pd.DataFrame({"asset": range(30)}))])))
    page.fill(".table input", "25")
    assert page.text_content(".bar span").endswith(
        "its search lack another 10, which the result's files hold."
    )


def test_the_columns_that_identify_a_row_stay_in_view_on_a_phone_and_on_every_block_of_paper(visit, tmp_path):
    keys = pd.MultiIndex.from_product([["A very long name of a source"], ["Tokyo", "Sydney"], [1, 2]])
    figures = pd.DataFrame(np.arange(120).reshape(4, 30) + 1000, keys).add_prefix("figure ")
    rows = figures.reset_index(names=["source", "target", "lag"])
    page = visit(written(tmp_path, Page("Kind", [Table("", rows)])), phone=True)
    page.eval_on_selector(".scroll", "box => box.scrollLeft = box.scrollWidth")
    boxes = [page.locator("tbody td").nth(place).bounding_box() for place in (0, 1, 2, 32)]
    edges = [round(edge) for box in boxes for edge in (box["x"], box["x"] + box["width"])]
    assert [0, *edges, 390] == sorted([0, *edges, 390])

    page.emulate_media(media="print")
    page.wait_for_selector("table ~ table")
    assert {tuple(row[:3]) for row in cells(page, "thead tr")} == {("Source", "Target", "Lag")}


def test_a_phone_breaks_no_word_of_a_key_that_has_room_and_no_date(visit, tmp_path):
    keys = pd.MultiIndex.from_product([["assets", "portfolio"], ["1%", "5%"], ["clustering", "simulation"]])
    rows = (
        pd.DataFrame(np.ones((8, 9)), keys)
        .add_prefix("figure ")
        .reset_index(names=["scored on", "level", "check"])
    )
    rows["from"] = "2008-09-26"
    page = visit(written(tmp_path, Page("Kind", [Table("", rows)], front=[Table("", rows)])), phone=True)
    heights = page.eval_on_selector_all("tbody tr", "rows => rows.map(row => row.offsetHeight)")
    assert len(heights) == 16 and max(heights) < 2 * 13 * 1.5
    page.emulate_media(media="print")
    assert page.locator(".front td").last.evaluate("cell => getComputedStyle(cell).whiteSpace") == "nowrap"


def test_paper_gets_the_health_of_only_the_series_with_findings(visit, tmp_path):
    health = pd.DataFrame({"asset": [f"S{number}" for number in range(600)], "values": 900, "findings": ""})
    health["suspected_splits"] = 0
    health.loc[7, "findings"] = "starts late"
    health.loc[500, ["findings", "suspected_splits"]] = "split?", 1
    page = visit(written(tmp_path, Page("Kind", []), health=health))
    assert len(cells(page)) == 12
    page.emulate_media(media="print")
    page.wait_for_function("() => document.querySelectorAll('tbody tr').length === 2")
    assert [row[0] for row in cells(page)] == ["S500", "S7"]
    assert page.text_content(".bar span") == "2 of 600 rows: only those with findings are printed"


def test_leading_points_keep_their_names_on_a_phone_and_on_paper(visit, tmp_path):
    x, y = [10, 9.6, 9.3, 0, 0.4, *np.linspace(1, 9, 30)], [0, 0.3, 0, 10, 9.7, *np.linspace(1, 2, 30)]
    names = [f"Leader {letter}" for letter in "ABCDE"]
    layers = [Layer("points", x, y, size=6), Layer("names", x, y, text=[[name] for name in names], size=8)]
    axis = Axis("Links", (-0.8, 11.5))
    charts = {"degrees": Chart("", "", [Subplot("", layers, axis, axis)] * 2, 2)}
    page = visit(written(tmp_path, Page("Kind", []), charts), phone=True)
    assert page.locator(".annotation-text").all_text_contents() == names * 2
    assert page.evaluate(ILLEGIBLE) == []
    page.emulate_media(media="print")
    page.wait_for_function("() => document.querySelector('.plot').layout.width === 340")
    assert page.locator(".annotation-text").all_text_contents() == names * 2


def test_three_sentences_lead_and_the_cautions_come_below(tmp_path):
    front = Table("Largest parts", pd.DataFrame({"asset": ["<b>"], "part": [1234.5]}))
    page = Page(
        "Kind",
        [],
        finding="One. Two.\nThree. Four. Five.\nSix.",
        figures={"assets": "7"},
        front=[front],
        notes=["Mind. Pass --splits keep."],
    )
    html = written(tmp_path, page).read_text("utf-8")
    assert "Mind. Pass --splits keep." in html.partition('id="settings"')[2]
    header = re.search("<header.*<noscript", html, re.DOTALL)[0]
    assert [text for text in map(str.strip, re.findall(">([^<]+)<", header)) if text] == [
        *("Kind", "One.", "Two. Three.", "assets", "7"),
        *("Largest parts", "Asset", "Part", "&lt;b&gt;", "1,234"),
        *("Four. Five.", "Six.", "Cautions and notes", "Mind."),
    ]


@pytest.mark.parametrize("name", sorted(path.parent.name for path in FORMAT_2.glob("*/run.json")))
def test_no_page_leads_with_a_flag_or_a_code_name(name):
    lead = " ".join(views.page_of(odni.load(FORMAT_2 / name), {}).lead)
    assert not re.findall(r"--[a-z]+|\w+_\w+|\w+\(\)|NEG|POS", lead), lead


def test_a_page_names_the_charts_of_raw_returns_that_it_leaves_out(tmp_path):
    result = odni.load(FORMAT_2 / "walk_forward")
    title = dict(views.charts(result, {}))["value_at_risk"].title
    for asked in (False, True):
        text = unescape(result.report(tmp_path / "report.html", show_returns=asked).read_text("utf-8"))
        assert (f"Left out: “{title}”" in text) != asked


def test_a_page_shows_each_value_as_a_terminal_does(visit, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(100) * 10.0 ** rng.integers(-6, 8, 100)
    values[:6] = 0, -1e-9, np.nan, 0.1234996, 99.96, 123456.789
    columns = {
        "plain": Column("Plain"),
        "money": Column("Money", decimals=2),
        "share": Column("Share", percent=True),
        "points": Column("Points", percent=True, decimals=0),
    }
    rows = pd.DataFrame(dict.fromkeys(columns, values))
    page = visit(written(tmp_path, Page("Kind", [Table("", rows)], columns=columns)))
    for _ in range(2):
        page.click("text=Show more")
    expected = terminal_cells(rows, columns).replace({"^-$": "\N{EN DASH}", "e-0": "e-"}, regex=True)
    assert cells(page) == expected.to_numpy().tolist()


def test_a_zoomed_plot_shows_the_saved_totals_of_its_dates(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(connectedness_page, "FIGURES", {"total": connectedness_page.FIGURES["total"]})
    stored = FORMAT_2 / "connectedness_rolling"
    saved = pd.read_csv(stored / "total.csv").set_index("date")["total"]
    page = visit(odni.load(stored).report(tmp_path / "report.html"))
    page.locator(".nsewdrag").scroll_into_view_if_needed()
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 20, steps=2)
    page.mouse.up()
    plot = "document.querySelector('.plot')"
    page.wait_for_function(f"first => {plot}.layout.xaxis.range[0].slice(0, 10) > first", arg=saved.index[0])
    page.wait_for_selector("body[data-drawn]")
    (start, end), (low, high) = page.evaluate(f"[{plot}.layout.xaxis.range, {plot}.layout.yaxis.range]")
    lines = [
        pd.Series(y, x, float)[start:end]
        for x, y in page.evaluate(f"{plot}.data.map(line => [line.x, line.y])")
    ]
    within = saved[start:end]
    assert 2 < len(within) < len(saved) and within.between(low, high).all()
    assert any(line.index.equals(within.index) and np.allclose(line, within, rtol=1e-4) for line in lines)


def test_a_monitor_with_alerts_answers_for_any_span(market, visit, tmp_path):
    returns = market(6, 0, rows=520)
    returns += returns.iloc[:, [0]].to_numpy()
    returns.iloc[400:430] *= 4
    result = odni.monitor(returns, window=250)
    table, level = result.indicators.set_index("date"), result.market()
    page = visit(result.report(tmp_path / "report.html"))
    plots = "[...document.querySelectorAll('#figure-indicators .plot')]"

    def tile(label):
        return page.locator("#span-measures div", has_text=label).locator("dd").text_content()

    def ranges():
        page.wait_for_selector("body[data-drawn]")
        found = page.evaluate(f"{plots}.map(plot => plot.layout.xaxis.range.map(end => end.slice(0, 10)))")
        return {tuple(each) for each in found}

    assert table["alert"].any()
    assert page.evaluate(f"{plots}[0].layout.yaxis.type") == "log"
    assert page.locator("#figure-indicators .shapelayer path").count()
    periods = page.locator("#tables .card", has_text="Periods on alert").locator("tbody tr")
    assert periods.count() == len(result.periods)

    first, last = (f"{date:%Y-%m-%d}" for date in returns.index[[390, 420]])
    page.fill("#span-from", first)
    page.fill("#span-to", last)
    assert ranges() == {(first, last)}
    assert tile("Dates on alert") == f"{table.loc[first:last, 'alert'].sum()} of 31"
    assert tile("Highest breadth") == f"{table.loc[first:last, 'breadth'].max():.1%}"
    fall = (level[first:last] / level[first:last].cummax() - 1).min()
    assert float(tile("Deepest fall").rstrip("%")) == pytest.approx(100 * fall, abs=0.06)

    # A drag in one plot moves them all, and the dates above them.
    plot = page.locator("#figure-indicators .nsewdrag").nth(1)
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20, steps=2)
    page.mouse.up()
    page.wait_for_function("last => document.getElementById('span-to').value < last", arg=last)
    assert ranges() == {(page.input_value("#span-from"), page.input_value("#span-to"))}
    assert (tile("Dates on alert")[:2], periods.count()) == ("0 ", 0)

    page.select_option("#span-shortcuts", label="All dates")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function(f"() => {plots}.every(plot => plot.layout.width < 390)")
    assert ranges() == {tuple(f"{date:%Y-%m-%d}" for date in table.index[[0, -1]])}
    assert page.evaluate(ILLEGIBLE) == []


def test_numbers_keep_five_digits_and_whole_units():
    values = np.array([1.234567e-200, -0.001234567, 0, 1234567.8, np.nan, np.inf])
    assert plain(values)[1:] == [-0.0012346, 0, 1234568, None, None]
    assert plain(values)[0] == pytest.approx(1.2346e-200, abs=0)


@pytest.mark.parametrize(
    "headline", ["Apple Inc. leads U.S. Steel.", "Fell 1.5% at St. pauls.", "It is 0.5."]
)
def test_a_headline_ends_with_its_sentence(headline):
    assert sentences(f"{headline} Then more. And more.\nLast.") == [
        headline,
        "Then more.",
        "And more.",
        "Last.",
    ]
