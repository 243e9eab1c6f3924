"""A table of numbers as shaded cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from odni_torch.report.charts import WIDTH, Axis, Chart, Layer, Subplot, rows, short
from odni_torch.report.labels import text_width

_LONGEST_NAME = 28


def matrix(
    title: str,
    caption: str,
    table: pd.DataFrame,
    measure: str,
    marks: Sequence[Layer] = (),
    empty: bool = False,
) -> Chart:
    """The names of the table's index and columns label the axes. `marks` are drawn over the cells."""
    (down, across), z = table.shape, table.to_numpy(float)
    cells = Layer(
        "cells", np.arange(across), np.arange(down), z=z, name=measure, size=np.nanmax(z, initial=0) or 1
    )
    y_label, x_label = (str(side.name or "").capitalize() for side in table.axes)
    names = [short(name, _LONGEST_NAME) for name in table.columns]
    widest = max(map(text_width, names))
    turned = (widest + 6) * across > WIDTH - widest - 130
    x = Axis(x_label, (-0.5, across - 0.5), names=names, turned=turned)
    subplot = Subplot("", [cells, *marks], x, rows(table.index, y_label, _LONGEST_NAME), empty=empty)
    return Chart(
        title, caption, [subplot], height=max(min(28 * down, 300), 9.5 * down) + 60 + widest * turned
    )
