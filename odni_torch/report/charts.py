"""A figure as plain data, prepared once for page and print."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, RED, GREEN, ORANGE, SKY, PINK = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"
INK, GREY, PALE = "#1F2933", "#7B8794", "#C3CAD3"
SHADES = ("#F7FAFD", "#9ECAE1", "#2B7BBA", "#08306B")
# Many series differ in shape as well as in colour.
COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, INK, GREY)
SYMBOLS = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x")
# The hue follows the source's tail, and a reversal is lighter and dashed.
CHANNEL_STYLES: dict[str, dict[str, Any]] = {
    "NEG->NEG": {"colour": RED, "dash": "solid", "name": "Fall → fall"},
    "POS->POS": {"colour": BLUE, "dash": "solid", "name": "Rise → rise"},
    "NEG->POS": {"colour": ORANGE, "dash": "dash", "name": "Fall → rise"},
    "POS->NEG": {"colour": SKY, "dash": "dash", "name": "Rise → fall"},
}
# The source's move and the target's.
MOVES = {label: look["name"].lower().split(" → ") for label, look in CHANNEL_STYLES.items()}
# Sizes are in points. A chart is this wide in print, and no narrower on a desktop screen.
WIDTH, FONT = 720, 8
# Between an arrow's tip and the centre of the mark that it points at.
HEAD_GAP = 4.5
# Sixty years of days, so that a reader who zooms in finds every date.
_MOST_POINTS = 15_000


@dataclass(frozen=True)
class Layer:
    """Marks of one kind and style. NaN separates the pieces of a line or an area.

    `name` enters the legend. `text` is what labels say, and what points say on hover. A label with an
    `angle` sits beside its point in that direction, and may be `turned` to run along it. Cells have the values
    `z[y, x]`, shaded from 0 to `size`. Spans shade the whole height between each two successive `x`. Heads are
    arrowheads of one `size` at any width of the plot, which point along `angle` and stop just short of their point.

    Names are labels that find their own places at whatever width the plot has. `text` gives the first points,
    the most important first, each a few texts in order of preference. Both axes need limits.
    """

    kind: Literal["line", "points", "area", "heads", "labels", "names", "cells", "spans"]
    x: Any
    y: Any
    _: KW_ONLY
    name: str = ""
    colour: str = INK
    size: Any = 1.2
    opacity: float = 1.0
    dash: Literal["solid", "dash", "dot"] = "solid"
    symbol: str = "circle"
    hollow: bool = False
    text: Any = None
    angle: Any = None
    turned: bool = False
    z: Any = None


@dataclass(frozen=True)
class Axis:
    """`names` label the positions 0, 1, ..., and may be `turned` upright; `whole` keeps ticks at whole numbers.

    The `time` axes of a chart zoom together.
    """

    label: str = ""
    limits: Sequence[Any] | None = None
    _: KW_ONLY
    names: Sequence[str] | None = None
    turned: bool = False
    percent: bool = False
    whole: bool = False
    log: bool = False
    time: bool = False


@dataclass(frozen=True)
class Subplot:
    """One pair of axes. A drawing has equal scales and shows no axes. A page leaves out an `empty` one."""

    title: str
    layers: list[Layer]
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    drawing: bool = False
    empty: bool = False


@dataclass(frozen=True)
class Chart:
    """Subplots in a grid, each `height` points high. A page shows one that `holds_returns` only if asked to."""

    title: str
    caption: str
    subplots: list[Subplot]
    columns: int = 1
    height: float = 260
    _: KW_ONLY
    holds_returns: bool = False

    @property
    def empty(self) -> bool:
        """Such a chart is drawn only for a caller who names it."""
        return all(subplot.empty for subplot in self.subplots)

    def bare(self) -> tuple["Chart", str]:
        """The chart without its title and caption, and those words. Several subplots keep their own titles."""
        subplots, words = self.subplots, [self.title, self.caption]
        if len(subplots) == 1:
            words.insert(1, subplots[0].title)
            subplots = [replace(subplots[0], title="")]
        return replace(self, title="", caption="", subplots=subplots), "\n".join(filter(None, words))

    def without_empty(self) -> "Chart":
        return replace(self, subplots=[subplot for subplot in self.subplots if not subplot.empty])

    @property
    def layers(self) -> list[Layer]:
        """Those that have something to draw."""
        return [layer for subplot in self.subplots for layer in subplot.layers if len(layer.x)]

    @property
    def legend(self) -> list[Layer]:
        named = {layer.name: layer for layer in self.layers if layer.name and layer.kind != "cells"}
        return list(named.values())


@dataclass(frozen=True)
class NoChart:
    """Why a figure has nothing to show, for a caller who asks for it by name. It counts as false."""

    reason: str

    def __bool__(self) -> Literal[False]:
        return False


def style(number: int) -> dict[str, Any]:
    return {"colour": COLOURS[number % len(COLOURS)], "symbol": SYMBOLS[number % len(SYMBOLS)]}


def short(name: Any, most: int = 20) -> str:
    """A name that fits a figure. It loses its middle, since similar names mostly differ at an end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def rows(names: Sequence[Any], label: str = "", most: int = 28) -> Axis:
    """An axis with a row per name, the first on top."""
    return Axis(label, (len(names) - 0.5, -0.5), names=[short(name, most) for name in names])


def segments(x0: Any, y0: Any, x1: Any, y1: Any, **look: Any) -> Layer:
    x0, y0, x1, y1 = np.broadcast_arrays(*map(np.atleast_1d, (x0, y0, x1, y1)))
    return Layer("line", np.c_[x0, x1, x1].ravel(), np.c_[y0, y1, np.full(len(y0), np.nan)].ravel(), **look)


def band(x: Any, low: Any, high: Any, **look: Any) -> Layer:
    x, low, high = (np.asarray(each)[np.isfinite(np.asarray(low + high, float))] for each in (x, low, high))
    return Layer("area", np.r_[x, x[::-1]], np.r_[low, high[::-1]], **look)


def dots(
    values: Any, y: Any, low: Any = None, high: Any = None, *, size: float = 7, **look: Any
) -> list[Layer]:
    """Values along rows, each with its interval if there is one."""
    bars = [] if low is None else [segments(low, y, high, y, colour=look["colour"], size=1.6)]
    return [*bars, Layer("points", values, y, size=size, **look)]


def shade(x: np.ndarray, on: Any, colour: str = GREY, opacity: float = 0.18, **look: Any) -> Layer:
    """Shade each stretch of `x` where `on` is true, up to the next position."""
    edges = np.flatnonzero(np.diff(np.asarray(on, bool), prepend=False, append=False))
    return Layer("spans", x[edges.clip(max=len(x) - 1)], (), colour=colour, opacity=opacity, **look)


def upright(x: float, count: int) -> Layer:
    """A reference line across `count` rows."""
    return segments(x, -0.5, x, count - 0.5, colour=GREY, size=0.8, dash="dot")


def times(dates: Any) -> tuple[np.ndarray, Axis]:
    """Row labels as positions that both renderers take, and their axis."""
    index = pd.Index(dates)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        x, label = index.tz_localize(None).to_numpy(), "Date"
    else:
        x, label = index.to_numpy() if index.dtype.kind in "if" else np.arange(len(index)), "Row"
    return x, Axis(label, (x[0], x[-1]) if len(x) > 1 else None, time=True)


def series(x: np.ndarray, y: Any, size: float = 0.9, **look: Any) -> Layer:
    """A line through time. A long one keeps the low and the high of each stretch, so that no spike is lost."""
    y = np.asarray(y, float)
    if len(y) == 1:
        return Layer("points", x, y, size=5, **look)
    if len(y) > _MOST_POINTS:
        step = -(-2 * len(y) // _MOST_POINTS)
        blocks = np.pad(y, (0, -len(y) % step), constant_values=np.nan).reshape(-1, step)
        ends = [np.nan_to_num(sign * blocks, nan=np.inf).argmin(1) for sign in (1, -1)]
        kept = np.unique(ends + step * np.arange(len(blocks)))
        x, y = x[kept], y[kept]
    return Layer("line", x, y, size=size, **look)
