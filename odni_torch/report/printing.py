"""Charts drawn with matplotlib."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib as mpl
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import IdentityTransform, ScaledTranslation

from odni_torch.errors import OdniWarning, listed, require
from odni_torch.report.charts import (
    FONT,
    GREY,
    HEAD_GAP,
    INK,
    PALE,
    SHADES,
    SYMBOLS,
    WIDTH,
    Axis,
    Chart,
    Layer,
    Subplot,
)
from odni_torch.report.fonts import fonts_for
from odni_torch.report.labels import place_labels, text_width
from odni_torch.report.widths import fitted, wrapped

_MARKERS = dict(zip(SYMBOLS, "os^DvPX", strict=True))
_DASHES: dict[str, Any] = {"solid": "-", "dash": (0, (4, 2)), "dot": (0, (1, 1.8))}
_ROOM_FOR_A_DATE = 36
_LOOK: dict[Any, Any] = {
    "font.size": FONT + 1,
    "text.usetex": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.titlesize": FONT + 2,
    "axes.titley": 1.0,  # else every drawing measures the axes again to place their title
    "legend.frameon": False,
}
# Users' names are text: a dollar sign starts no formula, and TeX never sees them.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
# Text stays selectable, and the same chart gives the same bytes.
_FILES: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "odni"}
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def plot(chart: Chart, ax: Any) -> Any:
    """Draw into `ax`, or into a new pyplot figure."""
    with _styled(chart):
        if ax is None:
            from matplotlib import pyplot

            axes = _compose(chart, pyplot.figure())
            return axes[0] if len(axes) == 1 else np.array(axes)
        axes, count = list(np.ravel(ax)), len(chart.subplots)
        require(
            len(axes) == count, f"this figure has {count} panels, and ax holds {len(axes)}. Give one each."
        )
        for each, subplot in zip(axes, chart.subplots, strict=True):
            points = 72 / each.figure.dpi
            _draw(subplot, each, (each.bbox.width * points, each.bbox.height * points))
        if chart.legend:
            drop = ScaledTranslation(
                0, 0 if chart.subplots[-1].drawing else -0.45, axes[-1].figure.dpi_scale_trans
            )
            below = {"bbox_to_anchor": (0.5, 0), "bbox_transform": axes[-1].transAxes + drop}
            _legend(chart, axes[-1], loc="upper center", ncols=4 // chart.columns, **below)
        return ax


def save(chart: Chart, files: dict[str, Path | BinaryIO], dpi: int, width: float = WIDTH) -> None:
    """Write the chart in each format, `width` points wide. pyplot, and so the user's own figures, take no part."""
    with _styled(chart), mpl.rc_context(_FILES):
        figure = Figure(dpi=dpi)
        _compose(chart, figure, width)
        # One layout serves every format.
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        for suffix, file in files.items():
            figure.savefig(file, format=suffix, dpi=dpi, **_FORMATS[suffix])


def png(chart: Chart) -> bytes:
    save(chart, {"png": (buffer := io.BytesIO())}, dpi=100)
    return buffer.getvalue()


@contextmanager
def _styled(chart: Chart) -> Iterator[None]:
    """Our look, in fonts that hold the chart's letters. One warning names those that no font holds."""
    fonts = fonts_for("".join(_texts(chart)))
    if fonts.missing:
        warnings.warn(
            f"No installed font holds the letters {listed(fonts.missing, 6)}, so PNG and PDF figures show boxes. "
            "Install one that does, such as Noto Sans CJK.",
            OdniWarning,
            stacklevel=2,
        )
    with mpl.rc_context(_LOOK | fonts.settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _texts(chart: Chart) -> Iterator[str]:
    yield from (chart.title, chart.caption)
    for subplot in chart.subplots:
        yield from (subplot.title, subplot.x.label, subplot.y.label)
        yield from (*(subplot.x.names or ()), *(subplot.y.names or ()))
        for layer in subplot.layers:
            yield layer.name
            yield from map(str, layer.text if layer.kind in ("labels", "names") else ())


def _compose(chart: Chart, figure: Figure, width: float = WIDTH) -> list[Axes]:
    """From the top: the title, the panels, the legend and the caption. Heights are in points."""
    chart = fitted(chart, width)
    title, caption = wrapped(chart.title, width - 10, 14), wrapped(chart.caption, width - 10)
    lines = -(-len(chart.subplots) // chart.columns)
    widths = [1.1 * text_width(key.name) + 45 for key in chart.legend] or [1]
    keys = len(widths) if sum(widths) < width else min(5, max(int(width / max(widths)), 1))
    head = 17 * len(title.splitlines()) + 9 if title else 0
    words = 11 * len(caption.splitlines()) + 8 if caption else 2
    foot = words + (15 * -(-len(chart.legend) // keys) + 8 if chart.legend else 0)
    height = head + lines * chart.height + 4 + foot
    figure.set_size_inches(width / 72, height / 72)
    figure.set_layout_engine(
        "constrained", rect=(0.005, foot / height, 0.985, 1 - (foot + head) / height), h_pad=0.06
    )
    grid = figure.add_gridspec(lines, chart.columns)
    axes, first_in_time = [], None
    for number, subplot in enumerate(chart.subplots):
        axes.append(figure.add_subplot(grid[number], sharex=first_in_time if subplot.x.time else None))
        first_in_time = first_in_time or (axes[-1] if subplot.x.time else None)
        _draw(subplot, axes[-1], (width / chart.columns - 60, chart.height - 70))
    # Not bold: each further font adds a tenth of a second to a PDF file.
    figure.text(0.01, 1 - 7 / height, title, va="top", size=14, **_PLAIN)
    figure.text(0.01, 6 / height, caption, va="bottom", size=FONT, color="#52606D", **_PLAIN)
    if chart.legend:
        _legend(
            chart,
            figure,
            loc="lower center",
            ncols=keys,
            bbox_to_anchor=(0.5, words / height),
            borderaxespad=0,
        )
    return axes


def _legend(chart: Chart, owner: Any, **place: Any) -> None:
    handles = [
        Patch(color=layer.colour, alpha=layer.opacity, linewidth=0)
        if layer.kind in ("area", "spans")
        else Line2D([], [], **_stroke(replace(layer, size=1.6 if layer.kind == "line" else 6)))
        for layer in chart.legend
    ]
    legend = owner.legend(handles, ["name"] * len(handles), **place)
    for text, layer in zip(legend.get_texts(), chart.legend, strict=True):
        text.set(text=layer.name, **_PLAIN)


def _stroke(layer: Layer) -> dict[str, Any]:
    look = {"color": layer.colour, "alpha": layer.opacity}
    if layer.kind == "line":
        return look | {"linewidth": layer.size, "linestyle": _DASHES[layer.dash]}
    face = {"markerfacecolor": "white", "markeredgewidth": 1.2} if layer.hollow else {"markeredgewidth": 0}
    return look | face | {"linestyle": "", "marker": _MARKERS[layer.symbol], "markersize": layer.size}


def _draw(subplot: Subplot, ax: Axes, size: tuple[float, float]) -> None:
    """`size` is about that which the axes will have, in points."""
    for order, layer in enumerate(subplot.layers, 3):
        if layer.kind == "names":
            layer = place_labels(
                layer.x, layer.y, layer.text, np.c_[subplot.x.limits, subplot.y.limits], size
            )
        x, y = np.asarray(layer.x), np.asarray(layer.y, float)
        if x.dtype.kind == "M":
            ax.xaxis_date()
            x = dates.date2num(x)
        if layer.kind == "spans":
            ends = x.reshape(-1, 2)
            look: dict[str, Any] = {"fc": layer.colour, "ec": layer.colour, "alpha": layer.opacity, "lw": 0.6}
            boxes = [[(start, 0), (stop, 0), (stop, 1), (start, 1)] for start, stop in ends]
            ax.add_collection(
                PolyCollection(boxes, transform=ax.get_xaxis_transform(), **look), autolim=False
            )
        elif layer.kind == "area":
            pieces = np.split(np.c_[x, y], np.flatnonzero(np.isnan(y)))
            shapes = [piece[~np.isnan(piece[:, 1])] for piece in pieces]
            ax.add_collection(
                PolyCollection(shapes, fc=layer.colour, alpha=layer.opacity, lw=0, zorder=order)
            )
        elif layer.kind == "heads":
            ax.add_collection(_heads(layer, ax), autolim=False).set_zorder(order)
        elif layer.kind == "labels":
            for number, spot in enumerate(zip(x, y, strict=True)):
                _label(ax, spot, layer, number).set_zorder(order)
        elif layer.kind == "cells":
            shades = LinearSegmentedColormap.from_list("shades", SHADES)
            mesh = ax.pcolormesh(x, y, layer.z, cmap=shades, vmin=0, vmax=layer.size, rasterized=True)
            bar = ax.figure.colorbar(mesh, ax=ax, label=layer.name, fraction=0.04, pad=0.02, aspect=30)
            bar.ax.spines[:].set_visible(False)
            bar.ax.tick_params(labelsize=FONT)
        else:
            crowded = layer.kind == "points" and len(x) > 2000
            ax.plot(x, y, zorder=order, rasterized=crowded, **_stroke(layer))
    ax.set_title(subplot.title, loc="center" if subplot.drawing else "left", **_PLAIN)
    if subplot.drawing:
        ax.set(xlim=subplot.x.limits, ylim=subplot.y.limits, aspect="equal")
        ax.set_axis_off()
        return
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(PALE)
    ax.tick_params(color=PALE, labelcolor=INK, labelsize=FONT)
    if all(layer.kind != "cells" for layer in subplot.layers):
        ax.grid(color=GREY, alpha=0.15, linewidth=0.6)
    _axis(ax, "x", subplot.x, size[0])
    _axis(ax, "y", subplot.y, size[1])


def _heads(layer: Layer, ax: Axes) -> PolyCollection:
    """Triangles that are measured in points, so that they keep their size on a small ring."""
    pointing_right = layer.size * np.array([0, -1 + 0.36j, -1 - 0.36j]) - HEAD_GAP
    corners = np.outer(np.exp(1j * np.radians(layer.angle)), pointing_right)
    place: dict[str, Any] = {"offsets": np.c_[layer.x, layer.y], "offset_transform": ax.transData}
    shapes = list(np.dstack([corners.real, corners.imag]))
    return PolyCollection(shapes, [1], transform=IdentityTransform(), fc=layer.colour, lw=0, **place)


def _label(ax: Axes, spot: tuple, layer: Layer, number: int) -> Any:
    text, angle = str(layer.text[number]), None if layer.angle is None else layer.angle[number]
    across, up = (0, 0) if angle is None else (np.cos(np.radians(angle)), np.sin(np.radians(angle)))
    if layer.turned:
        side: dict[str, Any] = {
            "ha": "left" if across > 0 else "right",
            "va": "center",
            "rotation": layer.angle[number] + 180 * (across <= 0),
        }
    else:
        side = {
            "ha": "left" if across > 0.2 else "right" if across < -0.2 else "center",
            "va": "bottom" if up > 0.5 else "top" if up < -0.5 else "center",
        }
    look: dict[str, Any] = {
        "size": layer.size,
        "color": layer.colour,
        "rotation_mode": "anchor",
    }
    return ax.annotate(text, spot, (6 * across, 6 * up), textcoords="offset points", **side, **look, **_PLAIN)


def _axis(ax: Axes, which: str, spec: Axis, length: float) -> None:
    axis = getattr(ax, f"{which}axis")
    axis.set_label_text(spec.label, **_PLAIN)
    if spec.log:
        ax.set(**{f"{which}scale": "log"})
        low, high = spec.limits or axis.get_view_interval()
        steps = ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
        axis.set_major_locator(steps if high > 5 * low else ticker.MaxNLocator(5))
        axis.set_minor_locator(ticker.NullLocator())
        axis.set_major_formatter("{x:,.10g}")
    if spec.names is not None:
        look = {"size": FONT - (len(spec.names) > 30), "rotation": 90 * spec.turned}
        axis.set_ticks(range(len(spec.names)), spec.names, **look, **_PLAIN)
    elif spec.percent:
        axis.set_major_formatter(
            lambda value, _: f"{100 * round(value, 10):g}%".replace("-", "\N{MINUS SIGN}")
        )
    elif spec.whole:
        axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=(1, 2, 5, 10), min_n_ticks=1))
    elif isinstance(axis.get_major_locator(), dates.AutoDateLocator):
        most = int(np.clip(length // _ROOM_FOR_A_DATE, 5, 11))
        axis.set_major_locator(locator := dates.AutoDateLocator(minticks=most // 2, maxticks=most))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        axis.set_tick_params(rotation=90 * (length < 3 * _ROOM_FOR_A_DATE))
    elif not spec.log and (largest := max(map(abs, axis.get_view_interval()))) >= 10_000:
        # Amounts of money are long, so fewer fit across.
        room = text_width(f"-{largest:,.0f}") + 10 if which == "x" else 30
        axis.set_major_locator(ticker.MaxNLocator(int(np.clip(length // room, 2, 9)), steps=(1, 2, 5, 10)))
        axis.set_major_formatter("{x:,.15g}")
    if spec.limits is not None:
        ax.set(**{f"{which}lim": spec.limits})
