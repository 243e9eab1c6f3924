"""The network's explorer in headless Chromium, with networking off."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.network import words
from odni_torch.report import explorer
from odni_torch.report.charts import CHANNEL_STYLES
from odni_torch.report.link_tables import TRANSMISSION_STYLES
from odni_torch.report.results import network as network_view
from odni_torch.results import Column, Provenance


@pytest.fixture(autouse=True)
def few_figures(request, monkeypatch):
    """Drawing the figures takes most of a page's time, so only the tests that look at them do."""
    if not any(word in request.node.name for word in ("hostile", "empty")):
        monkeypatch.setattr(network_view, "FIGURES", {})


def rows(page):
    """Every row of the explorer's table, by heading."""
    while (more := page.locator("#shown button", has_text="Show more")).is_visible():
        more.click()
    heads = page.locator("#shown th").all_text_contents()
    cells = page.eval_on_selector_all(
        "#shown tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )
    return [dict(zip(heads, row, strict=True)) for row in cells]


def shown(page):
    """The table's (source, target) pairs. The picture must hold as many arrows."""
    pairs = [(row["Source"], row["Target"]) for row in rows(page)]
    assert page.locator("#picture .link").count() == len(pairs)
    return pairs


def ends(table):
    return list(zip(table["source"], table["target"], strict=True))


def as_shown(number):
    """JavaScript writes an exponent with no leading zero."""
    return Column("").text(number).replace("e-0", "e-")


def in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"] + 1


def test_cut_search_and_filter_show_the_networks_own_links(demo, visit, tmp_path):
    network, _, planted = demo
    page, links = visit(network.report(tmp_path / "report.html", planted=planted)), network.edges()
    assert shown(page) == ends(links)
    assert page.text_content("#in-force") == f"All channels: {len(links)} links at a 5% false discovery rate"
    assert "Planted links found at this cut: 8 of 8" in page.text_content("#left-out")

    for step, cut in (("0", 1e-4), ("7", 1)):
        page.fill("#cut", step)
        assert shown(page) == ends(network.edges(fdr=cut))
    assert "looser than the report's own" in page.text_content("#left-out")

    page.fill("#find", "east ban")
    assert set(shown(page)) == {pair for pair in ends(network.pairs()) if "Sim East Banks" in pair}
    assert "Receives from 11" in page.text_content("#picture")
    page.fill("#find", "absent")
    assert "No asset matches" in page.text_content("#left-out")
    assert not shown(page)

    page.fill("#find", "")
    page.fill("#cut", "3")
    page.click("#shown th button:text-is('Lift')")
    assert shown(page) == ends(links.sort_values("lift"))
    # The page shows "yes" where the data hold true.
    page.fill("#shown input", "yes")
    assert set(shown(page)) == set(ends(planted))
    page.fill("#shown input", "true")
    assert not shown(page)


def test_each_channel_at_each_cut_shows_the_saved_table_with_its_own_figures(market, visit, tmp_path):
    # So short that each cut selects other channels.
    returns = market(6, 5, rows=450)
    odni.infer(returns).save(tmp_path)
    network, saved = odni.load(tmp_path), pd.read_csv(tmp_path / "channels.csv")
    page, sizes = visit(network.report(tmp_path / "report.html")), set()
    for step, tests in (
        ("3", saved),
        ("0", network.channel_edges(fdr=0.0001)),
        ("6", network.channel_edges(fdr=0.5)),
    ):
        page.fill("#cut", step)
        sizes.add(len(tests))
        for channel in CHANNEL_STYLES:
            own = tests[tests["channel"] == channel]
            page.click(button := f"#channels button[value='{channel}']")
            assert page.text_content(f"{button} small") == f" {len(own)}"
            assert shown(page) == ends(own)
            assert [
                (row["Followed"], row["Occasions"], row["Lift"], row["q-value"]) for row in rows(page)
            ] == [
                tuple(map(as_shown, row))
                for row in own[["events", "exposures", "lift", "q_value"]].to_numpy()
            ]
            assert own.empty or f" {own['events'].iloc[0]} times" in page.text_content("#evidence")
    assert len(sizes) == 3


def test_the_filter_finds_a_channel_by_its_whole_name(demo, visit, tmp_path):
    page, links = visit(demo[0].report(tmp_path / "report.html")), demo[0].edges()
    assert {"NEG->NEG", "POS->POS"} <= set(links["channel"])
    for channel, look in CHANNEL_STYLES.items():
        page.fill("#shown input", look["name"].lower())
        assert shown(page) == ends(links[links["channel"] == channel])


def test_the_filter_finds_one_link_by_its_ends(demo, visit, tmp_path):
    page, link = visit(demo[0].report(tmp_path / "report.html")), ends(demo[0].edges())[2]
    page.fill("#shown input", "->".join(link))
    assert shown(page) == [link]


@pytest.mark.parametrize("phone", [False, True])
def test_the_keyboard_reaches_the_evidence_and_a_click_pins_it_in_view(market, visit, tmp_path, phone):
    network = odni.infer(market(14, 13))
    page, links = visit(network.report(tmp_path / "report.html"), phone), ends(network.edges())
    heading = page.locator("#evidence h3")
    page.focus("#find")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert heading.is_visible()
    assert heading.text_content() == " → ".join(links[1])
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    assert heading.text_content() == " → ".join(links[1])
    page.keyboard.press("Escape")
    # The filter, the table, each heading, and then the rows.
    for _ in range(2 + page.locator("#shown :is(th, .bar) button:visible").count() + 3):
        page.keyboard.press("Tab")
    assert heading.text_content() == " → ".join(links[2])

    page.locator("#shown tbody tr").nth(11).locator("td").first.click()
    page.locator("#shown tbody tr").nth(0).dispatch_event("mouseenter")
    assert heading.text_content() == " → ".join(links[11])
    assert in_view(page, "#evidence")
    page.click("#evidence button")
    assert not page.locator("[aria-current=true]").count()


def test_back_and_reload_restore_one_whole_view(demo, visit, tmp_path):
    page = visit(demo[0].report(tmp_path / "report.html"))

    def view():
        controls = [page.input_value(each) for each in ("#cut", "#find", "#shown input")]
        pressed = page.get_attribute("#channels [aria-pressed=true]", "value")
        return *controls, pressed, page.text_content("#in-force"), page.inner_text("#shown tbody")

    page.fill("#cut", "7")
    page.fill("#shown input", "east")
    page.click("#channels button[value='NEG->NEG']")
    ring = view()
    page.locator("#picture .node:not(.idle) circle").first.click()
    star = view()
    assert star != ring
    page.click("nav a[href='#tables']")
    page.goto("about:blank")
    for expected in (star, star, ring):
        page.go_back()
        page.wait_for_selector("body[data-drawn]")
        assert view() == expected
    page.reload()
    assert view() == ring


def test_evidence_gives_counts_channels_depth_and_lags(market, visit, tmp_path):
    returns = market(["A", "B", "C", "D"], 1, lag=2)
    returns["D"] += returns["C"]
    closes = {"A": "16:00", "B": "16:00", "C": "09:00-15:00", "D": "09:00-17:00"}
    network = odni.infer(returns, lag=[1, 2, 3], tail=[0.1, 0.3], closes=closes)
    page = visit(network.report(tmp_path / "report.html"))
    assert shown(page) == [("A", "B")]
    assert (
        page.inner_text("#styles").strip() == TRANSMISSION_STYLES[network.edges()["transmission"][0]]["name"]
    )
    assert words.reading(network.edges().iloc[0], network.meaning) in page.text_content("#evidence")

    link, text = network.edges().iloc[0], page.text_content("#evidence")
    assert f"After {link['exposures']} big" in text
    assert f"2 trading days later {link['events']} times" in text
    assert "leaves out the times when B had just had" in text
    assert f"lowest {50 * link['tail']:g}% of returns" in text
    assert f"{link['lift']:#.3g} ({link['lift_low']:#.3g} to {link['lift_high']:#.3g})" in text
    assert "Channels that pass at this cut" in text
    # A closes with B, so lag 0 was no candidate.
    assert page.locator("#evidence .profile dt").all_text_contents() == ["Lag 1", "Lag 2", "Lag 3"]
    same_date = page.locator("#tables .card", has_text="on the same date").locator("tbody td")
    assert same_date.all_text_contents()[:2] == ["C", "D"]


def test_a_link_names_its_near_twins(market, visit, tmp_path):
    returns = market(["A", "B", "C"], 1)
    returns["C"] = returns["A"] + returns["C"] / 50
    network = odni.infer(returns)
    page, link = visit(network.report(tmp_path / "report.html")), network.edges().iloc[0]
    assert {link["source"], rows(page)[0]["Near twins"]} == {"A", "C"}
    assert f"would have done as well: {link['twins']}." in page.text_content("#evidence")
    # An asset's own links come before those that only name it as a twin.
    page.fill("#cut", "7")
    page.fill("#shown input", link["twins"])
    assert set(shown(page)) == {pair for pair in ends(network.pairs()) if link["twins"] in pair}


def test_hostile_names_stay_text(hostile, visit, tmp_path):
    network, returns = hostile
    names, file = list(returns), "<img src=x onerror=window.hacked=1>.csv"
    provenance = Provenance(inputs=({"name": file, "sha256": "0"},), reading_notes=(f"{file}: prices.",))
    network = dataclasses.replace(network, provenance=provenance)
    groups = dict(zip(names, names, strict=True))
    page = visit(network.report(tmp_path / "report.html", returns=returns, groups=groups))
    assert shown(page) == ends(network.edges())
    page.fill("#find", names[0])
    assert names[0] in page.text_content("#evidence")
    assert names[1] in page.locator("#figure-weights .ytick").all_text_contents()
    assert file in page.title()
    assert page.locator("img, main b:text-is('x')").count() == 0
    assert page.evaluate("window.hacked") is None


def test_a_large_network_says_what_it_leaves_out(market, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_ROWS", 70)
    network = odni.infer(market(90, 89, rows=700), top=80)
    page = visit(network.report(tmp_path / "report.html"))
    drawn, note = page.locator("#picture .link").count(), page.text_content("#left-out")
    assert "80 links by weight" in page.text_content("#in-force")
    assert f"The picture shows {drawn} of" in note
    assert "the 70 best supported of the 80 links" in note
    assert page.locator("#picture .node").count() <= 60
    page.fill("#cut", "2")
    assert f"{len(network.edges(fdr=0.01))} links at a 1% false" in page.text_content("#in-force")


def test_an_empty_result_has_no_pictures_and_names_what_was_set_aside(market, visit, tmp_path):
    returns = market(["A", "B", "C", 7203], 0)
    returns.iloc[20:, 3] = np.nan
    with pytest.warns(odni.OdniWarning):
        network = odni.infer(returns)
    page = visit(network.report(tmp_path / "report.html"))
    assert page.text_content("h1").startswith("No links")
    assert not page.locator("figure, main svg:visible, nav a[href='#figures']").count()
    assert page.locator("#tables table").first.locator("tbody tr").count() == 6
    page.fill("#find", "7203")
    assert page.text_content("#left-out").startswith("7203 was set aside")
    assert page.locator("#tables td :text-is('7203')").count() == 1
    page.fill("#find", "")
    page.fill("#cut", "7")
    assert len(shown(page)) == 6
    assert "not one of the report's links" in page.text_content("#evidence")
