"""Draw docs/demo.png from the built-in market: python scripts/readme_picture.py [FILE]"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import odni_torch as odni


def draw(path):
    returns, _ = odni.demo_market()
    network = odni.infer(returns)
    figure = Figure((12, 4.8), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(1, 1))
    network.plot("network", ax=left.subplots())
    network.plot("link", ax=right.subplots(2))
    best = network.edges().iloc[0]
    left.suptitle("Whose tail events trigger whose, in a simulated market", weight="bold", size=11)
    right.suptitle(f"The evidence for {best['source']} → {best['target']}", weight="bold", size=11)
    figure.savefig(path, dpi=120)
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    draw(sys.argv[1] if sys.argv[1:] else Path(__file__).resolve().parents[1] / "docs" / "demo.png")
