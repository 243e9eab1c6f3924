"""Networks drawn on a ring, where an asset keeps its place from one subplot to the next."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.notes import count
from odni_torch.report.charts import (
    BLUE,
    FONT,
    GREY,
    HEAD_GAP,
    INK,
    PALE,
    RED,
    WIDTH,
    Axis,
    Chart,
    Layer,
    Subplot,
    short,
)
from odni_torch.report.labels import text_width

# What a ring holds before its labels touch or its arrows merge. The explorer keeps to the same limits.
MOST_ASSETS, MOST_LINKS = 60, 150
ARROWS = "An arrow runs from source to target: the source's move comes first."
_LEVEL_LABELS = 12
Styled = Iterable[tuple[pd.DataFrame, dict[str, Any]]]


def members(assets: pd.Index, links: pd.DataFrame, most: int = MOST_ASSETS) -> pd.Index:
    """All the assets if they fit, or else the ends of the first links; in the order of `assets`."""
    if len(assets) <= MOST_ASSETS:
        return assets
    chosen: set = set()
    for ends in zip(*_ends(links), strict=True):
        if len(chosen.union(ends)) > most:
            break
        chosen.update(ends)
    return assets[assets.isin(chosen)]


def among(links: pd.DataFrame, assets: pd.Index) -> pd.DataFrame:
    first, second = _ends(links)
    return links[first.isin(assets) & second.isin(assets)].head(MOST_LINKS)


def _ends(links: pd.DataFrame) -> list[pd.Series]:
    return [links[end] for end in (("source", "target") if "source" in links else ("asset_a", "asset_b"))]


def tally(drawn: int, total: int, noun: str = "link") -> str:
    return count(total, noun) if drawn == total else f"{drawn:,} of {count(total, noun)}"


def _sizes(assets: pd.Index, columns: int) -> tuple[float, float, float, float]:
    """In points: the font, the radius, and half the height and width, for rings side by side in `columns`."""
    turned = len(assets) > _LEVEL_LABELS
    font = FONT - 1 if turned else FONT + (columns == 1)
    room = max((text_width(short(name)) for name in assets), default=0) * font / FONT + 8
    radius = max(min(WIDTH / columns / 2 - 8 - room, (190 if turned else 155) / columns**0.5), 45)
    return font, radius, radius + (room if turned else 22), radius + room


def chart(title: str, caption: str, assets: pd.Index, subplots: dict[str, Styled], columns: int) -> Chart:
    """A ring for each title, all with the same assets in the same places."""
    drawn = [_ring(heading, assets, styled, columns) for heading, styled in subplots.items()]
    return Chart(title, caption, drawn, columns, 2 * _sizes(assets, columns)[2] + 26)


def _ring(title: str, assets: pd.Index, styled: Styled, columns: int) -> Subplot:
    """Arrows from source to target, for each table of links in its style. Column `width` is optional.

    A table with the columns asset_a and asset_b holds pairs with no direction, which are drawn as plain curves.
    """
    names, turned = [short(name) for name in assets], len(assets) > _LEVEL_LABELS
    angle = 90 - 360 * (np.arange(len(assets)) + 0.5) / max(len(assets), 1)
    places = np.exp(1j * np.radians(angle))
    font, radius, up, across = _sizes(assets, columns)
    layers, linked = [], np.zeros(len(assets), bool)
    for links, look in styled:
        source, target = map(assets.get_indexer, _ends(links))
        linked[source] = linked[target] = True
        widths = np.broadcast_to(links.get("width", 1.2), len(links))
        for width in np.unique(widths)[::-1]:
            same = widths == width
            start, end = places[source[same]], places[target[same]]
            if "source" in links:
                layers += _arrows(start, end, width, radius, look)
            else:
                layers.append(_curves(start, _inward(start, end), end, width, look))
    for on, colour in ((~linked, PALE), (linked, INK)):
        x, y = places[on].real, places[on].imag
        layers += [
            Layer("points", x, y, colour=colour, size=5 if turned else 8, text=assets[on].map(str)),
            Layer("labels", x, y, text=np.array(names)[on], angle=angle[on], turned=turned, size=font,
                  colour=INK if colour == INK else GREY),
        ]  # fmt: skip
    if not linked.any():
        layers.append(Layer("labels", [0], [0], text=["No links"], size=11, colour=GREY))
    x_axis, y_axis = (Axis(limits=(-half / radius, half / radius)) for half in (across, up))
    return Subplot(title, layers, x_axis, y_axis, drawing=True, empty=not linked.any())


def _arrows(
    start: np.ndarray, end: np.ndarray, width: float, radius: float, look: dict[str, Any]
) -> list[Layer]:
    """Curves that bend towards the centre and to their own left, so that a link and its reverse stay apart."""
    bend = _inward(start, end) + 0.09j * (end - start)
    way, size = (end - bend) / abs(end - bend), 5.5 + 1.8 * width
    neck = end - way * (HEAD_GAP + size) / radius
    heads = Layer(
        "heads", end.real, end.imag, angle=np.angle(way, deg=True), size=size, colour=look["colour"]
    )
    return [_curves(start, bend, neck, width, look), heads]


def _inward(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The point that a curve bends towards: the longer the curve, the nearer the centre."""
    return (start + end) / 2 * (0.8 - 0.3 * abs(end - start))


def _curves(
    start: np.ndarray, bend: np.ndarray, end: np.ndarray, width: float, look: dict[str, Any]
) -> Layer:
    t = np.linspace(0, 1, 16)[:, None]
    points = (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end
    with_gaps = np.c_[points.T, np.full(len(start), complex(np.nan, np.nan))].ravel()
    return Layer("line", with_gaps.real, with_gaps.imag, size=width, opacity=0.85, **look)


def recovery(assets: pd.Index, true: pd.DataFrame, found: dict[str, pd.DataFrame], caption: str) -> Chart:
    """The true network, then each found one with its right, false and missed links."""
    ends = ["source", "target"]
    shown = members(assets, pd.concat([true[ends], *(links[ends] for links in found.values())]), 40)
    drawn = among(true, shown)
    subplots: dict[str, Styled] = {f"True: {tally(len(drawn), len(true))}": [(drawn, {"colour": INK})]}
    looks = {
        "right_only": {"name": "Missed", "colour": GREY, "dash": "dot"},
        "both": {"name": "Found", "colour": BLUE},
        "left_only": {"name": "False", "colour": RED, "dash": "dash"},
    }
    for name, links in found.items():
        merged = links[ends].astype(object).merge(true[ends].astype(object), how="outer", indicator=True)
        parts = [merged[merged["_merge"] == side] for side in looks]
        title = "{0}: {2} found, {1} missed, {3} false".format(name, *map(len, parts))
        subplots[title] = zip([among(part, shown) for part in parts], looks.values(), strict=True)
    if len(shown) < len(assets):
        caption += f" The counts cover all {len(assets):,} assets, of which {len(shown)} are drawn."
    return chart(
        "True against recovered links", f"{caption} {ARROWS}", shown, subplots, 3 if len(found) == 2 else 2
    )
