"""Columns of text to numbers: decimal marks, grouping, currency and percent signs, missing markers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from odni_torch.data.notes import label
from odni_torch.errors import InputError
from odni_torch.options.reading import ReadOptions

# In lower case: blanks and words, then spreadsheets' errors in several languages, then Bloomberg's.
MISSING = frozenset(
    marker
    for markers in (
        r"|.|..|...|-|--|---|?|na|n/a|n.a.|n.a|<na>|nd|n/d|n.d.|nc|nan|-nan|nat|null|none|nil|missing|\n",
        "\u2013|\u2014|#n/a|#na|#value!|#div/0!|#ref!|#num!|#name?|#null!|#nv|#n/d|#n/b|#wert!|#valeur!",
        "#n/a n/a|#n/a invalid security|#n/a field not applicable|#n/a requesting data...",
    )
    for marker in markers.split("|")
)
SENTINELS = (-99.99, -999.0, -999.99, -9999.0)
CURRENCY = "[A-Z]{0,3}[$€£¥₹₩₽₺₪฿₫₱¢円元]|[A-Z]{3}|zł|Kč|kr\\.?|Fr\\.|Ft|Rs\\.?"

MARKERS = pa.array(sorted(MISSING))
_NOTHING = pa.scalar(None, pa.string())
_EXPONENT = r"([eE][-+]?\d+)?"
_SPELLINGS = {
    # Groups of two are the Indian lakh and crore.
    ".": rf"^[-+]?((\d+\.?\d*|\.\d+){_EXPONENT}|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}(\.\d*)?|(?i:inf|infinity))$",
    ",": rf"^[-+]?((\d+,?\d*|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?|(?i:inf|infinity))$",
}
_TIDYING = (
    (r"[\x{2212}\x{2013}]", "-"),
    (rf"^([-+( ]*)(?:{CURRENCY}) ?([-+( ]*[\d.,])", r"\1\2"),
    (rf"([\d.,)]) ?(?:%|{CURRENCY})([-)]?)$", r"\1\2"),
    (r"[ '\x{2019}](\d{3})\b", r"\1"),
    (r"^(?:\( ?(.*?) ?\)|(.*)-|- (.*))$", r"-\1\2\3"),
)
_GLANCE = 50


@dataclass(frozen=True)
class Numbers:
    """`values` is [column, row]. `unread` gives, by column, the rows that hold something else."""

    values: np.ndarray
    unread: dict[int, np.ndarray]
    percent: np.ndarray
    decimal_comma: bool


@dataclass(frozen=True)
class _Text:
    """A tidied column, and which of its cells each decimal mark can read."""

    cells: pa.ChunkedArray
    fits: dict[str, np.ndarray]
    percent: np.ndarray | None

    def votes(self, mark: str) -> np.ndarray:
        """The cells that only `mark` can read."""
        return self.fits[mark] & ~self.fits["," if mark == "." else "."]


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The mark that `cells` prove, if they prove one and only one."""
    text = _spell(pa.chunked_array([pa.array(cells, pa.string())]))
    marks = [mark for mark in _SPELLINGS if text.votes(mark).any()]
    return marks[0] if len(marks) == 1 else None


def parse_numbers(
    columns: Sequence[pa.ChunkedArray],
    typed: Sequence[np.ndarray | None],
    names: Sequence[str],
    separator: str,
    where: str,
    options: ReadOptions,
    matrix: np.ndarray | None = None,
    *,
    sentinels: bool = True,
) -> Numbers:
    """Read each column with the decimal mark that its cells prove, else with its neighbours'.

    `typed` gives the true numbers that a workbook holds among a column's text, with NaN for the other cells.
    A `matrix` already holds the columns that are not text, and becomes the result. Without `sentinels`, -999
    and its kin are numbers.
    """
    values = np.empty((len(columns), len(columns[0]))) if matrix is None else matrix
    percent = np.zeros(len(columns), bool)
    texts, marks = {}, {}
    proven = set()
    for place, (column, known) in enumerate(zip(columns, typed, strict=True)):
        if known is not None:
            column = pc.if_else(np.isnan(known), column, _NOTHING)
        if not pa.types.is_string(column.type):
            if matrix is None:
                values[place] = column.to_numpy()
        elif (plain := _plain(column, options)) is not None:
            values[place] = plain
            proven.add(".")
        else:
            texts[place] = _tidy(column, options)
            marks[place] = options.decimal or _proven_mark(texts[place], names[place], where)
    proven |= {mark for mark in marks.values() if mark}
    unread = {}
    for place, text in texts.items():
        mark = marks[place] or (min(proven) if len(proven) == 1 else None)
        mark = marks[place] = mark or _customary_mark(text, separator, names[place], where)
        values[place], unread[place] = _convert(text, mark)
        percent[place] = text.percent is not None
    for place, known in enumerate(typed):
        if known is not None:
            np.fmax(values[place], known, out=values[place])
    if sentinels:
        _blank_sentinels(values, options)
    unread = {place: rows for place, rows in unread.items() if len(rows)}
    return Numbers(values, unread, percent, "," in marks.values())


def _plain(column: pa.ChunkedArray, options: ReadOptions) -> np.ndarray | None:
    """The quick way, for a column of bare numbers whose first cells show a decimal point."""
    if options.decimal == ",":
        return None
    glance = [cell for cell in column[:_GLANCE].to_pylist() if cell and "." in cell]
    if all(len(cell.rpartition(".")[2]) == 3 for cell in glance):
        return None
    try:
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _tidy(column: pa.ChunkedArray, options: ReadOptions) -> _Text:
    cells = pc.utf8_trim_whitespace(column)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    marked = pc.is_in(pc.ascii_lower(cells), MARKERS)
    if options.missing:
        marked = pc.or_(marked, pc.is_in(cells, pa.array(options.missing)))
    cells = pc.if_else(marked, _NOTHING, cells)
    text = _spell(cells)
    if not (_flags(cells.is_valid()) & ~text.fits["."] & ~text.fits[","]).any():
        return text
    percent = _flags(pc.match_substring(cells, "%"))
    for pattern, replacement in _TIDYING:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    text = _spell(cells)
    percent = percent & (text.fits["."] | text.fits[","])
    return _Text(cells, text.fits, percent if percent.any() else None)


def _spell(cells: pa.ChunkedArray) -> _Text:
    fits = {mark: _flags(pc.match_substring_regex(cells, pattern)) for mark, pattern in _SPELLINGS.items()}
    return _Text(cells, fits, None)


def _flags(mask: pa.ChunkedArray) -> np.ndarray:
    return mask.fill_null(False).to_numpy()


def _proven_mark(text: _Text, name: str, where: str) -> str | None:
    points, commas = text.votes("."), text.votes(",")
    if min(points.sum(), commas.sum()) > 0.1 * max(points.sum(), commas.sum()):
        first, second = (text.cells[int(votes.argmax())].as_py() for votes in (points, commas))
        raise InputError(
            f"{where}: column {label(name)} mixes decimal marks, as in {first} and {second}. "
            "Correct the file, or pass --decimal . or --decimal , to treat the other sort as missing."
        )
    return None if not (points.any() or commas.any()) else "." if points.sum() > commas.sum() else ","


def _customary_mark(text: _Text, separator: str, name: str, where: str) -> str:
    """Settle cells such as 1.234 by the separator's custom, or refuse."""
    either = text.fits["."] & text.fits[","]
    points, commas = (either & _flags(pc.match_substring(text.cells, mark)) for mark in ".,")
    if not commas.any() and (separator == "," or not points.any()):
        return "."
    # 987 beside 1.002 suggests grouping, whatever the custom.
    if (points == either).all() and separator != ";":
        return "."
    if (commas == either).all() and separator == ";":
        return ","
    example = text.cells[int((commas if commas.any() else points).argmax())].as_py()
    raise InputError(
        f"{where}: in column {label(name)}, {example} fits both a decimal mark and a thousands separator. "
        "Pass --decimal . or --decimal , to name the decimal mark."
    )


def _convert(text: _Text, mark: str) -> tuple[np.ndarray, np.ndarray]:
    cells = pc.replace_substring(text.cells, "," if mark == "." else ".", "")
    fits = text.fits[mark]
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    values = pc.if_else(fits, cells, _NOTHING).cast(pa.float64()).to_numpy()
    if text.percent is not None:
        values = np.where(text.percent & ~np.isin(values, SENTINELS), values / 100, values)
    return values, np.flatnonzero(_flags(text.cells.is_valid()) & ~fits)


def _blank_sentinels(values: np.ndarray, options: ReadOptions) -> None:
    if np.fmin.reduce(values, axis=None, initial=0) <= max(SENTINELS):
        values[np.isin(values, SENTINELS)] = np.nan
    for marker in options.missing:
        try:
            values[values == float(marker)] = np.nan
        except ValueError:
            continue
