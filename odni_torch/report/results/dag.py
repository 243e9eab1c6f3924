"""The report of one Bayesian network."""

import numpy as np

from odni_torch.bayesnet import Dag
from odni_torch.report.charts import BLUE, RED, Axis, Chart, NoChart, Subplot, dots, rows
from odni_torch.report.page import Page, Table

_MOST_ASSETS = 40


def degrees_chart(result: Dag) -> Chart | NoChart:
    nodes = result.summary()
    if not nodes["parents"].any():
        return NoChart("The network has no arcs.")
    shown = nodes.loc[(nodes["parents"] + nodes["children"]).nlargest(_MOST_ASSETS).index]
    y = np.arange(len(shown))
    layers = [
        *dots(shown["children"], y - 0.12, name="Children", colour=RED),
        *dots(shown["parents"], y + 0.12, name="Parents", colour=BLUE, symbol="diamond"),
    ]
    subplot = Subplot("", layers, Axis("Arcs", whole=True), rows(list(shown["asset"]), "Asset"))
    caption = "The most connected assets come first."
    caption += f" Of {len(nodes):,}, {_MOST_ASSETS} are shown." * (len(nodes) > _MOST_ASSETS)
    return Chart("Each asset's arcs", caption, [subplot], height=90 + 14 * len(shown))


FIGURES = {"degrees": degrees_chart}


def page(result: Dag) -> Page:
    nodes, arcs = result.summary(), result.edges()
    figures = {
        "assets": f"{len(nodes):,}",
        "arcs": f"{len(arcs):,}",
        "log BDeu score": f"{result.score:,.1f}",
    }
    tables = [Table("Assets", nodes), Table("Arcs", arcs)]
    return Page("Bayesian network", tables, figures=figures)
