"""The page in headless Chromium, with networking off."""

import odni_torch as odni
from odni_torch.report import explorer


def shown(page):
    """The explorer's table as (source, target) pairs; the picture must hold as many arrows."""
    while (more := page.locator("#shown button", has_text="Show more")).is_visible():
        more.click()
    rows = page.eval_on_selector_all(
        "#shown tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )
    return [tuple(row[:2]) for row in rows]


def ends(table):
    return list(zip(table["source"], table["target"], strict=True))


def test_channel_switch_cut_and_search_show_the_networks_own_links(demo, visit, tmp_path):
    network, returns, planted = demo
    page = visit(network.report(tmp_path / "report.html", returns=returns, planted=planted))
    arrows, heading = page.locator("#picture .link"), page.locator("#in-force")
    assert shown(page) == ends(network.edges())
    assert arrows.count() == len(network.edges())
    assert "q ≤ 0.05" in heading.text_content()
    assert "from source to target" in page.text_content("#picture")
    assert "Planted links found at this cut: 8 of 8" in page.text_content("#left-out")

    for channel in ("NEG->NEG", "POS->POS", "NEG->POS", "POS->NEG"):
        page.click(f"#channels button[value='{channel}']")
        links = network.channel_edges().query("channel == @channel")
        assert (shown(page), arrows.count()) == (ends(links), len(links))

    page.click("#channels button[value=all]")
    for step, cut in (("8", 1), ("0", 1e-6), ("7", 0.5)):
        page.fill("#cut", step)
        assert shown(page) == ends(network.edges(fdr=cut))
        assert arrows.count() == len(network.edges(fdr=cut))
    assert "q ≤ 0.5" in heading.text_content()

    page.fill("#find", "east ban")
    name = "Sim East Banks"
    into, out = network.edges(target=name, fdr=0.5), network.edges(source=name, fdr=0.5)
    assert set(shown(page)) == {*ends(into), *ends(out)}
    assert f"Receives from {len(into)}" in page.text_content("#picture")
    assert f"Sends to {len(out)}" in page.text_content("#picture")
    page.fill("#find", "absent")
    assert "No asset matches" in page.text_content("#left-out")

    page.fill("#find", "")
    page.click("#shown th button:text-is('lift')")
    assert shown(page) == ends(network.edges(fdr=0.5).sort_values("lift"))
    page.fill("#shown input", "south energy")
    assert set(shown(page)) == {pair for pair in ends(network.edges(fdr=0.5)) if "Sim South Energy" in pair}
    assert page.locator(".js-plotly-plot").count() == page.locator("[data-chart] > div").count() > 10


def test_evidence_gives_lag_depth_profile_and_overlap(market, visit, tmp_path):
    returns = market(["A", "B", "C", "D"], 1, lag=2)
    returns["D"] += returns["C"]
    closes = {"A": "16:00", "B": "16:00", "C": "09:00-15:00", "D": "09:00-17:00"}
    network = odni.infer(returns, lag=[1, 2, 3], tail=[0.1, 0.3], closes=closes)
    page = visit(network.report(tmp_path / "report.html"))
    assert ends(network.edges()) == [("C", "D"), ("A", "B")]
    assert "Trading hours overlap" in page.text_content("#evidence")

    # Arrows are drawn weakest first, so that the best lies on top.
    page.locator("#picture .link").first.locator("path").last.hover()
    link, text = network.edges().iloc[1], page.text_content("#evidence")
    assert "A → B" in text
    assert "overlap" not in text
    assert f"Lag2 rowsDepth{100 * link['tail']:g}% of rows" in text
    assert f"{link['lift']:#.3g} ({link['lift_low']:#.3g} to {link['lift_high']:#.3g})" in text
    assert f"Adjusted lift{link['adjusted_lift']:#.3g}" in text
    # A closes with B, so lag 0 was no candidate.
    assert page.locator("#evidence .profile dt").all_text_contents() == ["Lag 1", "Lag 2", "Lag 3"]


def test_hostile_names_stay_text(hostile, visit, tmp_path):
    network, returns = hostile
    names = list(returns)
    inputs = [{"path": "/home/someone/<img src=x onerror=window.hacked=1>.csv", "sha256": "0"}]
    network = network.with_provenance({"inputs": inputs, "reading_notes": [f"{inputs[0]['path']}: prices."]})
    page = visit(
        network.report(tmp_path / "report.html", returns=returns, groups=dict(zip(names, names, strict=True)))
    )
    assert shown(page) == ends(network.edges())
    page.fill("#find", names[0])
    assert names[0] in page.text_content("#evidence")
    assert names[1] in page.locator("#figure-weights .ytick").all_text_contents()
    assert "<img src=x onerror=window.hacked=1>.csv" in page.title()
    assert "someone" not in page.content()
    assert page.locator("img, main b:text-is('x')").count() == 0
    assert page.evaluate("window.hacked") is None


def test_a_large_network_says_what_it_leaves_out(market, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_ROWS", 60)
    network = odni.infer(market(90, 89, rows=700), top=80)
    page = visit(network.report(tmp_path / "report.html"))
    drawn, note = page.locator("#picture .link").count(), page.text_content("#left-out")
    assert f"{drawn} of 80 links by weight" in page.text_content("#in-force")
    assert f"leaves out {80 - drawn} links" in note
    assert "the 60 best supported of the 80 links" in note
    assert page.locator("#picture .node").count() <= 60
    page.fill("#cut", "3")
    assert f"of {len(network.edges(fdr=0.01))} links at q ≤ 0.01" in page.text_content("#in-force")


def test_an_empty_network(market, visit, tmp_path):
    page = visit(odni.infer(market(3, 0)).report(tmp_path / "report.html"))
    assert page.text_content("h1").startswith("No links")
    assert "No links at this cut" in page.text_content("#picture")
    assert page.locator("#tables table").first.locator("tbody tr").count() == 6
    page.fill("#cut", "8")
    assert len(shown(page)) == 6
