"""A chart fitted to a printed width, with its text at the same size. assets/marks.js does so for a screen."""

import textwrap
from dataclasses import replace

import numpy as np

from odni_torch.report.charts import FONT, WIDTH, Axis, Chart, Subplot, short
from odni_torch.report.labels import text_width

# In points. Names along rows or round a ring need more room than numbers do.
_ROOM_FOR_NUMBERS, _ROOM_FOR_NAMES = 170, 250
_LEAST_HEIGHT, _LEAST_HEIGHT_ALONE = 140, 190
# More panels than these would overrun a journal's page if stacked, so each takes less room.
_MOST_STACKED, _SMALL_ROOM, _SMALL_HEIGHT = 4, 120, 100


def fitted(chart: Chart, width: float) -> Chart:
    """Panels stack where they would be too narrow side by side. Titles and long names wrap."""
    if width >= WIDTH:
        return chart
    named = any(subplot.drawing or subplot.y.names for subplot in chart.subplots)
    if named:
        room, least = _ROOM_FOR_NAMES, chart.height  # rows of names need their height at any width
    elif len(chart.subplots) > _MOST_STACKED:
        room, least = _SMALL_ROOM, _SMALL_HEIGHT
    else:
        room, least = _ROOM_FOR_NUMBERS, _LEAST_HEIGHT if chart.subplots[1:] else _LEAST_HEIGHT_ALONE
    columns = int(np.clip(width // room, 1, min(chart.columns, len(chart.subplots))))
    cell = width / columns
    in_proportion = chart.height * cell / (WIDTH / chart.columns)
    height = min(max(in_proportion, least), chart.height)
    pairs = [
        _drawing(each, cell, height) if each.drawing else _axes(each, cell, height) for each in chart.subplots
    ]
    subplots = [_with_keys(subplot, width - 60) for subplot, _ in pairs]
    return replace(chart, subplots=subplots, columns=columns, height=max(height for _, height in pairs))


def wrapped(text: str, room: float, size: float = FONT) -> str:
    """`text` in lines that are about `room` points wide, at a font of `size`."""
    letters = len(text) * room / max(text_width(text) * size / FONT, 1)
    return textwrap.fill(text, max(int(letters), 1), break_on_hyphens=False)


def _axes(subplot: Subplot, width: float, height: float) -> tuple[Subplot, float]:
    x, y = subplot.x, subplot.y
    # A matrix has no height to spare for a second line.
    rows = [_lines(name, 0.38 * width, 1 if x.names else 2) for name in y.names or ()]
    if rows:
        y = replace(y, names=["\n".join(lines) for lines in rows])
        height = max(height, 50 + (FONT + 2) * len(rows) * max(map(len, rows)))
    across = width - 40 - max(text_width(line) for lines in rows or [["-0.00"]] for line in lines)
    if x.label == "Date":
        x = replace(x, label="")
    if x.names:
        names, step = [_within(name, 0.38 * width) for name in x.names], across / len(x.names)
        widest = max(map(text_width, names))
        height += widest * (widest + 4 > step and not x.turned)
        every = int(np.ceil((FONT - 1) / step))
        spaced = [name * (place % every == 0) for place, name in enumerate(names)]
        x = replace(x, names=spaced, turned=x.turned or widest + 4 > step)
    title, x_label = wrapped(subplot.title, across, FONT + 2), wrapped(x.label, across, FONT + 1)
    y = replace(y, label=wrapped(y.label, height - 30, FONT + 1))
    extra_lines = title.count("\n") + x_label.count("\n")
    return replace(subplot, title=title, x=replace(x, label=x_label), y=y), height + 12 * extra_lines


def _with_keys(subplot: Subplot, room: float) -> Subplot:
    """With names that fit the legend."""
    return replace(
        subplot, layers=[replace(layer, name=_within(layer.name, room)) for layer in subplot.layers]
    )


def _lines(name: str, room: float, most: int) -> list[str]:
    """A name on at most so many lines. The last takes what is left, and may lose its middle."""
    lines = wrapped(name, room).splitlines() if most > 1 and text_width(name) > room else [name]
    return [_within(line, room) for line in (*lines[: most - 1], " ".join(lines[most - 1 :])) if line] or [""]


def _within(name: str, room: float) -> str:
    most = len(name)
    while most > 4 and text_width(short(name, most)) > room:
        most -= 1
    return short(name, most)


def _drawing(subplot: Subplot, width: float, height: float) -> tuple[Subplot, float]:
    """A drawing of radius 1 shrinks until its labels fit beside it."""
    layers, room, turned = [], 8.0, False
    for layer in subplot.layers:
        if layer.kind == "labels" and layer.angle is not None and len(layer.x):
            names = [_within(str(name), 0.24 * width * FONT / layer.size) for name in layer.text]
            room = max(room, max(map(text_width, names)) * layer.size / FONT + 8)
            layer, turned = replace(layer, text=names), layer.turned
        layers.append(layer)
    above = room if turned else 22
    radius = min(width / 2 - 4 - room, height / 2 - above)
    x, y = (Axis(limits=(-1 - side / radius, 1 + side / radius)) for side in (room, above))
    title = wrapped(subplot.title, width - 10, FONT + 2)
    fits = replace(subplot, title=title, layers=layers, x=x, y=y)
    return fits, 2 * (radius + above) + 26 + 12 * title.count("\n")
