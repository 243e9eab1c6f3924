"""Figures hold the results' numbers, keep their labels apart, and take names as text."""

import importlib
import inspect
import pkgutil
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import odni_torch as odni
from odni_torch.report import charts, printing, views
from odni_torch.report import results as pages


def layers(result, figure, **choices):
    """Each panel's named layers."""
    chart = dict(views.charts(result, choices))[figure]
    return [{layer.name: layer for layer in panel.layers} for panel in chart.subplots]


def test_plot_returns_axes_and_draws_into_the_users_own(demo):
    network = demo[0]
    assert network.plot().get_title() == f"{len(network.edges())} links at a 5% false discovery rate"
    axes = Figure().subplots(2, 2)
    assert network.plot("channels", ax=axes) is axes
    places = [
        sorted((text.get_text(), text.xy) for text in ax.texts if "Sim" in text.get_text())
        for ax in axes.flat
    ]
    assert len(places[0]) == 12
    assert all(each == places[0] for each in places)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net, _: net.plot("pie"), "Use network, "),
        (lambda net, _: net.plot("channels", ax=Figure().subplots()), "4 panels"),
        (lambda net, _: net.plot("returns"), "needs returns="),
        (lambda net, _: net.plot("returns", returns=np.ones((3, 3))), "lacks dates or assets"),
        (lambda net, _: net.plot("link", source="Z"), "no asset is called Z"),
        (lambda net, _: net.plot("weights", colour=1), "unknown option colour"),
        (lambda net, folder: net.report(folder / "edges.csv"), "End its name in .html"),
        (lambda net, folder: net.save_figures(folder, "gif"), "Use png, svg, pdf"),
    ],
)
def test_bad_requests_name_the_remedy(demo, tmp_path, call, message):
    with pytest.raises(odni.InputError, match=message):
        call(demo[0], tmp_path)
    assert not list(tmp_path.iterdir())


def test_arrows_point_at_targets(market):
    panel = dict(views.charts(odni.infer(market(["A", "B", "C"], 1)), {}))["network"].subplots[0]
    spots = {
        name: complex(x, y)
        for layer in panel.layers
        if layer.kind == "labels"
        for name, x, y in zip(layer.text, layer.x, layer.y, strict=True)
    }
    line, head = panel.layers[:2]
    assert complex(line.x[0], line.y[0]) == pytest.approx(spots["A"])
    assert complex(head.x[0], head.y[0]) == pytest.approx(spots["B"])
    last_step = complex(line.x[-2] - line.x[-3], line.y[-2] - line.y[-3])
    assert head.angle[0] == pytest.approx(np.angle(last_step, deg=True), abs=5)


def test_lift_by_lag_and_event_pairs_match_a_plain_count(market):
    returns = market(["A", "B"], 1, lag=3)
    network = odni.infer(returns, lag=3)
    link = network.edges().iloc[0]
    tails = link["channel"].split("->")
    source, target = (network.events[tail, name].to_numpy() for tail, name in zip(tails, "AB", strict=True))
    pairs, lifts = dict(views.charts(network, {}))["link"].subplots
    counted = [target[lag:][source[:-lag] & ~target[:-lag]].mean() / target.mean() for lag in range(1, 11)]
    np.testing.assert_allclose(lifts.layers[2].y, counted)
    assert counted[2] == pytest.approx(link["lift"])
    days = np.flatnonzero(source[:-3] & ~target[:-3] & target[3:])
    assert pairs.title.endswith(f"of {len(days)} times")
    assert list(pairs.layers[2].x[-3:-1]) == list(returns.index[[days[-1], days[-1] + 3]])


def test_marked_events_and_the_heatmap_are_the_networks(demo):
    network, returns, _ = demo
    falls = layers(network, "returns", returns=returns, assets="Sim East Tech")[0]["Big fall"]
    assert sorted(falls.y) == sorted(returns["Sim East Tech"].nsmallest(250))
    cells = layers(network, "weights")[0]["Weight"]
    np.testing.assert_array_equal(np.nan_to_num(cells.z), network.weights)


def test_links_between_groups_are_drawn_and_listed(market, page_data, tmp_path):
    returns = market(12, 0, rows=1500)
    returns.iloc[1:, 4:8] += 0.6 * returns.iloc[:-1, :4].mean(axis=1).to_numpy()[:, None]
    network = odni.infer(
        returns, groups=dict(zip(returns, np.repeat(["Banks", "Oil", "Tech"], 4), strict=True))
    )
    found = network.group_links().query("selected")
    assert network.plot("group_links").get_yticklabels()[0].get_text() == "Banks → Oil"
    tables = page_data(network.report(tmp_path / "report.html"))["tables"]
    listed = next(each["rows"] for each in tables if "Banks" in each["rows"].get("source", ()))
    np.testing.assert_allclose(listed["lift"], found["lift"], rtol=1e-4)


def test_an_empty_network_is_drawn_only_when_asked(market, tmp_path):
    network = odni.infer(market(3, 0))
    assert not network.save_figures(tmp_path, "svg")
    assert "No links" in [text.get_text() for text in network.plot().texts]
    assert "<img" not in network._repr_html_()


def test_a_page_holds_raw_returns_only_when_asked(demo, tmp_path):
    network, returns, _ = demo
    value = f"{returns[network.edges()['source'].iloc[0]].min():.5g}"

    def holds(**choices):
        return value in network.report(tmp_path / "report.html", **choices).read_text("utf-8")

    assert holds(returns=returns)
    assert not holds(returns=returns, show_returns=False)
    assert not holds()


def test_time_plots_share_their_dates_shade_spans_and_take_logs():
    x, axis = charts.times(pd.date_range("2020-01-01", periods=6))
    layers = [charts.shade(x, [0, 1, 1, 0, 0, 1]), charts.series(x, [0.1, 0.2, 0.5, 1, 2, 5])]
    subplot = charts.Subplot("", layers, axis, charts.Axis(log=True))
    top, bottom = printing.plot(charts.Chart("", "", [subplot, subplot]), None)
    assert list(layers[0].x) == list(x[[1, 3, 5, 5]])
    assert len(top.collections[0].get_paths()) == 2
    assert {"0.2", "1", "5"} <= {label.get_text() for label in top.get_yticklabels()}
    top.set_xlim(x[1], x[2])
    assert bottom.get_xlim() == top.get_xlim()


@pytest.mark.parametrize("kind", [module.name for module in pkgutil.iter_modules(pages.__path__)])
def test_the_reference_lists_every_figure_and_choice(kind):
    reference = (Path(__file__).parents[2] / "docs" / "reference" / "figures.md").read_text("utf-8")
    for name, make in importlib.import_module(f"odni_torch.report.results.{kind}").FIGURES.items():
        for word in (name, *list(inspect.signature(make).parameters)[1:]):
            assert f"`{word}`" in reference


@pytest.mark.parametrize("bootstrap", [0, 10])
def test_the_total_by_quantile_speaks_of_an_interval_only_if_it_draws_one(market, bootstrap):
    result = odni.connectedness(market(2, 1, rows=300), lags=1, quantile=[0.1, 0.5], bootstrap=bootstrap)
    chart = dict(views.charts(result, {}))["quantiles"]
    has_band = any(layer.kind == "area" for layer in chart.layers)
    assert has_band == ("interval" in chart.caption) == bool(bootstrap)


def test_a_thinned_series_keeps_its_extremes_and_gaps():
    y = np.random.default_rng(0).standard_normal(100_001)
    y[40_000:50_000] = np.nan
    line = charts.series(np.arange(len(y)), y)
    assert len(line.x) <= 15_000
    assert (np.nanmin(line.y), np.nanmax(line.y)) == (np.nanmin(y), np.nanmax(y))
    assert np.isnan(line.y[(line.x > 41_000) & (line.x < 49_000)]).all()


@pytest.mark.parametrize("assets", [[f"Quite long name {number}" for number in range(11)], 60])
def test_level_labels_do_not_overlap_or_leave_the_figure(market, assets):
    network = odni.infer(market(assets, 10, rows=700))
    for name in ("channels", "channel_degrees", "weights"):
        axes = np.ravel(network.plot(name))
        (figure := axes[0].figure).draw_without_rendering()
        ticks = [*axes[0].get_xticklabels(), *axes[0].get_yticklabels()] * (name == "weights")
        texts = [*(text for ax in axes for text in ax.texts), *ticks]
        assert all(figure.bbox.count_contains(text.get_window_extent().corners()) == 4 for text in texts)
        boxes = [text.get_window_extent().padded(-0.5) for text in texts if text.get_rotation() % 90 == 0]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name


def test_hostile_names_stay_text_in_files_and_notebooks(hostile, tmp_path):
    network, returns = hostile
    name = returns.columns[1]
    for path in network.save_figures(tmp_path, "svg", returns=returns):
        texts = ElementTree.parse(path).getroot().itertext()
        assert "degrees" in path.name or any(name in text for text in texts), path.name
    html = network._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "<script" not in html
    assert html.count("<img") == 1
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.to_numpy(),
        lambda table: table.set_axis([7, "B", 2.5], axis=1),
        lambda table: table.tz_localize("Asia/Tokyo"),
        lambda table: table.set_axis(table.index.to_period("D")),
    ],
)
def test_any_labels_give_a_report(market, change, page_data, tmp_path):
    returns = change(market(3, 1, rows=600))
    data = page_data(odni.infer(returns).report(tmp_path / "report.html", returns=returns))
    assert data["explorer"]["assets"] == [str(name) for name in pd.DataFrame(returns).columns]
    assert data["explorer"]["counts"]["all"][data["explorer"]["start"]] == 1


def test_a_loaded_network_of_chosen_ends_gives_the_same_report(market, tmp_path):
    network = odni.infer(market(list("ABCDE"), 4), sources=["A", "B"], targets=["B", "C", "E"])
    network.save(tmp_path)
    assert layers(network, "weights")[0]["Weight"].z.shape == (3, 2)
    first, second = (each.report(tmp_path / "a.html").read_bytes() for each in (network, odni.load(tmp_path)))
    assert first == second
