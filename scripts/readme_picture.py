"""Draw docs/pictures/links.png from the built-in stock indices: python scripts/readme_picture.py [FILE]"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import odni_torch as odni

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "pictures" / "links.png"


def draw(path):
    network = odni.infer(odni.load_indices())
    best = network.edges().iloc[0]
    figure = Figure((11, 4.4), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 6))
    network.plot("network", ax=left.subplots())
    network.plot("link", ax=right.subplots(2))
    left.suptitle("Whose big moves are followed by whose", weight="bold", size=11)
    right.suptitle(f"The evidence for {best['source']} → {best['target']}", weight="bold", size=11)
    figure.savefig(path, dpi=120)
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    draw(sys.argv[1] if sys.argv[1:] else PICTURE)
