"""Tables as LaTeX, for the booktabs package. Names stay text."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from odni_torch.results.columns import MISSING, Column, cells, described, holds_numbers

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After the end of a row, these would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
        # Our own headings hold these, and pdfLaTeX does not know them.
        "\N{GREEK CAPITAL LETTER DELTA}": r"$\Delta$",
        "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
        "\N{MINUS SIGN}": "$-$",
    }
    | dict.fromkeys(map(chr, range(32)), " ")
)
# A tabular never breaks across pages, and one page holds about this many rows.
_ROWS_A_PAGE = 50


def escaped(value: object) -> str:
    """A name or other text as LaTeX prints it, and never runs it. A missing value is a dash."""
    return "--" if pd.isna(value) is True else str(value).translate(_ESCAPES).replace("--", "-{}-")


def tabular(
    columns: Iterable[tuple[str, Iterable[str]]],
    alignment: str,
    notes: Sequence[str] = (),
    long: bool = False,
) -> str:
    """A table of `columns`, each a heading and its cells, which are LaTeX already.

    `alignment` has an l or an r for each column, and `notes` become comments. A `long` table breaks across pages.
    """
    headings, values = zip(*columns, strict=True)
    heading, *rows = [" & ".join(row) + r" \\" for row in (headings, *zip(*values, strict=True))]
    environment, packages = ("longtable", "booktabs,longtable") if long else ("tabular", "booktabs")
    comments = [f"% {' '.join(note.split())}" for note in (f"Needs \\usepackage{{{packages}}}.", *notes)]
    head = [
        f"\\begin{{{environment}}}{{{alignment}}}",
        r"\toprule",
        heading,
        r"\midrule",
        *[r"\endhead"] * long,
    ]
    return "\n".join([*comments, *head, *rows, r"\bottomrule", f"\\end{{{environment}}}", ""])


def table(rows: pd.DataFrame, columns: Mapping[str, Column], digits: int) -> str:
    """A result's table, under the headings and in the formats of its `columns`."""
    columns, texts = described(rows.columns, columns), cells(rows, columns, digits)
    written, alignment = [], ""
    for place, (name, values) in enumerate(rows.items()):
        column = columns[str(name)]
        is_number = holds_numbers(values) and not column.words
        written.append((escaped(column.label), map(_number if is_number else _text, texts.iloc[:, place])))
        alignment += "r" if is_number else "l"
    notes = dict.fromkeys(f"{each.label}: {each.meaning}" for each in columns.values() if each.meaning)
    return tabular(written, alignment, list(notes), long=len(rows) > _ROWS_A_PAGE)


def _text(text: str) -> str:
    return "--" if text == MISSING else escaped(text)


def _number(text: str) -> str:
    """In mathematical type, which has a true minus sign."""
    if text == MISSING:
        return "--"
    text = re.sub(r"e-0*(\d+)", r"\\times10^{-\1}", text)
    return "$" + text.replace(",", "{,}").replace("%", r"\%") + "$"
