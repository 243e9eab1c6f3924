"""Draw the pictures of the README and the tutorial from the built-in stock indices: python scripts/pictures.py"""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import odni_torch as odni

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"


def save(figure, name):
    path = PICTURES / f"{name}.png"
    figure.savefig(path, dpi=120)
    # A palette makes the file a third of the size.
    palette = (
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    )
    palette.save(path, optimize=True)


def links(returns):
    network = odni.infer(returns)
    best = network.edges().iloc[0]
    figure = Figure((11, 4.4), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 6))
    network.plot("network", ax=left.subplots())
    network.plot("link", ax=right.subplots(2))
    left.suptitle("Whose moves are followed by whose", weight="bold", size=11)
    right.suptitle(f"The evidence for {best['source']} → {best['target']}", weight="bold", size=11)
    return figure


if __name__ == "__main__":
    returns = odni.load_indices()
    save(links(returns), "links")
    save(odni.systemic(returns).plot("ranks")[0].figure, "systemic")
    save(odni.predict(returns, crash="New York").plot("probabilities")[0].figure, "what-if")
    save(odni.monitor(returns, window=250).plot("indicators")[0].figure, "monitor")
