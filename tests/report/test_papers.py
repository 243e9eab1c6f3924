"""Figures for a paper: bare, as wide as a journal's column, and with any names that a font can draw."""

import io
import json
import warnings
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager, get_data_path, image
from matplotlib.figure import Figure
from matplotlib.text import Text

import odni_torch as odni
from odni_torch.report import charts, fonts, printing, rings, views

FORMAT_2 = Path(__file__).parents[1] / "released" / "format_2"
COLUMN = 90 * 72 / 25.4
NAMES = ["上证指数", "日経平均", "トヨタ", "삼성전자"]


def test_bare_figures_are_a_column_wide_and_keep_their_words_apart(tmp_path):
    result = odni.load(FORMAT_2 / "connectedness")
    drawn, files = dict(views.charts(result, {})), result.save_figures(tmp_path, "svg", bare=True)
    assert {path.stem for path in files} == set(drawn)
    for path in files:
        root, chart = ElementTree.parse(path).getroot(), drawn[path.stem]
        assert float(root.get("width").removesuffix("pt")) == pytest.approx(COLUMN, abs=0.01)
        baked = " ".join(" ".join(root.itertext()).split())
        for words in (chart.title, chart.caption):
            assert words[:40] not in baked
            assert words in (tmp_path / "captions.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["network", "lifts", "degrees", "weights"])
def test_no_text_leaves_a_figure_of_a_columns_width(long_names, name):
    figure = Figure()
    printing._compose(dict(views.charts(long_names, {}))[name], figure, COLUMN)
    figure.draw_without_rendering()
    hidden = {tick.label1 for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) for tick in axis.majorTicks}
    hidden -= {
        tick.label1
        for ax in figure.axes
        if ax.axison
        for axis in (ax.xaxis, ax.yaxis)
        for tick in axis._update_ticks()
    }
    texts = [
        text for text in figure.findobj(Text) if text.get_text() and text.get_visible() and text not in hidden
    ]
    assert any("name" in text.get_text() or "…" in text.get_text() for text in texts)
    frame = figure.bbox.padded(1)
    assert [
        text.get_text() for text in texts if frame.count_contains(text.get_window_extent().corners()) < 4
    ] == []


@pytest.mark.parametrize("width", [COLUMN, charts.WIDTH])
def test_an_arrowhead_keeps_its_size_on_a_small_ring(width, tmp_path):
    link = pd.DataFrame({"source": ["Long name of a source"], "target": ["B"]})
    chart = rings.chart("", "", pd.Index(link.iloc[0]), {"": [(link, {"colour": "#FF0000"})]}, 1)
    (ring,) = chart.subplots
    ring.layers[:] = [layer for layer in ring.layers if layer.kind != "line"]
    printing.save(chart, {"png": tmp_path / "a.png"}, 288, width)
    red, green = image.imread(tmp_path / "a.png").T[:2]
    # A triangle that is 0.72 times as wide as it is long, at 4 pixels to a point.
    assert np.count_nonzero(red - green > 0.5) == pytest.approx(
        0.36 * (4 * ring.layers[0].size) ** 2, rel=0.1
    )


def test_at_a_columns_width_a_link_keeps_both_names_and_many_panels_fit_a_page(market):
    network = odni.infer(market(["Frankfurt", "Hong Kong"], 1))
    (ax,) = printing._compose(dict(views.charts(network, {}))["pass_through"], Figure(), COLUMN)
    assert " ".join(ax.get_yticklabels()[0].get_text().split()).startswith("Frankfurt → Hong Kong")

    rolling, figure = odni.connectedness(market(11, 3), lags=1, window=300, step=50, bootstrap=0), Figure()
    axes = printing._compose(dict(views.charts(rolling, {}))["to"].bare()[0], figure, COLUMN)
    figure.draw_without_rendering()
    assert len(axes) == 11 and figure.get_figheight() * 25.4 < 240
    boxes = [label.get_window_extent() for label in axes[0].get_xticklabels()]
    assert len(boxes) > 1 and not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_amounts_of_money_do_not_collide_at_a_columns_width():
    dots = charts.Subplot(
        "", charts.dots([-6e6, 4e5], [0, 1], colour="k"), charts.Axis("Profit"), charts.rows("AB")
    )
    figure = Figure()
    (ax,) = printing._compose(charts.Chart("", "", [dots]), figure, COLUMN)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert "-5,000,000" in [label.get_text().replace("\N{MINUS SIGN}", "-") for label in ax.get_xticklabels()]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_a_command_writes_latex_and_bare_figures_that_a_rerun_removes(odni_command, tmp_path):
    command = ["connectedness", FORMAT_2 / "data" / "prices.csv", "--out", tmp_path]
    assert odni_command(*command, "--latex", "--bare", "--width", 76.2)[0] == 0
    listed = json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))["files"]
    assert {"latex/nodes.tex", "figures/net.pdf", "figures/captions.txt"} <= set(listed)
    assert image.imread(tmp_path / "figures" / "net.png").shape[1] == 3 * 600
    assert odni_command(*command)[0] == 0
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
    status, _, message = odni_command(*command, "--width", 5)
    assert status == 2 and "width" in message


def solid_font(path, letters):
    """A font with an unheard-of name, whose letters are filled squares."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 900), (900, 900), (900, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(letter): "square" for letter in letters})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "square"], (1000, 0)))
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Solid", "styleName": "Regular", "psName": "Solid"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return path


def test_a_name_is_drawn_in_whichever_font_holds_it_or_else_one_warning_says_so(tmp_path, monkeypatch):
    # Only the fonts that come with matplotlib, so that the machine's own play no part.
    shipped = [font for font in font_manager.fontManager.ttflist if font.fname.startswith(get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", shipped)
    monkeypatch.setattr(fonts, "_add_new_fonts", lambda: None)
    layer, limits = charts.Layer("labels", [0], [0], text=["上证"], size=72), charts.Axis(limits=(-1, 1))
    chart = charts.Chart("", "", [charts.Subplot("", [layer], limits, limits, drawing=True)])
    with pytest.warns(odni.OdniWarning, match="No installed font holds") as raised:
        printing.png(chart)
    assert len(raised) == 1

    font_manager.fontManager.addfont(solid_font(tmp_path / "solid.ttf", "上证"))
    with warnings.catch_warnings(action="error"):
        printing.save(chart, {"png": tmp_path / "a.png"}, dpi=100)
    # Two squares, each 0.9 inches across.
    assert np.count_nonzero(image.imread(tmp_path / "a.png")[..., 0] < 0.5) == pytest.approx(
        2 * 90**2, rel=0.05
    )


def test_east_asian_names_draw_in_the_machines_own_fonts(market):
    if not any("CJK" in file for file in font_manager.findSystemFonts()):
        pytest.skip("no CJK font is installed")
    with warnings.catch_warnings(action="error"):
        axes = odni.infer(market(NAMES, 3)).plot("network")
        # matplotlib warns of each letter that it draws as a box.
        for suffix in ("png", "pdf"):
            axes.figure.savefig(io.BytesIO(), format=suffix)
    assert set(NAMES) <= {text.get_text() for text in axes.texts}
