"""What one cell of text looks like. These are first looks; `numbers` and `dates` do the reading."""

import re
import unicodedata
from enum import Enum

from odni_torch.options.reading import ReadOptions
from odni_torch.reading.dates import is_date
from odni_torch.reading.numbers import CURRENCY, MISSING

_NUMBER = re.compile(
    rf"[-+\u2212\u2013( ]*(?:{CURRENCY})?[-+\u2212( ]*"
    r"(?:\d{1,3}(?:[ '\u2019.,]\d{2,3}(?=[ '\u2019.,]))*[ '\u2019.,]\d{3}|\d+|(?=[.,]\d))(?:[.,]\d*)?(?:[eE][-+]?\d+)?"
    rf" ?(?:%|{CURRENCY})?[-)]?%?|[-+]?(?i:inf|infinity)"
)
_BARE = re.compile(r"-?\d+\.?\d*").fullmatch
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?")
_GUARDED = re.compile(r"""'( *[-=+@].*)|="(.*)\"""", re.DOTALL)
_NO_OPTIONS = ReadOptions()


class Cell(Enum):
    EMPTY = "empty"
    NUMBER = "number"
    DATE = "date"
    CLOCK = "time of day"
    TEXT = "text"


def classify(text: str, options: ReadOptions) -> Cell:
    if _BARE(text) and not options.missing:
        return Cell.NUMBER
    text = unicodedata.normalize("NFKC", text).strip()
    if text.lower() in MISSING or text in options.missing:
        return Cell.EMPTY
    if _NUMBER.fullmatch(text):
        return Cell.NUMBER
    if _CLOCK.fullmatch(text):
        return Cell.CLOCK
    return Cell.DATE if is_date(text, options) else Cell.TEXT


def is_number(text: str) -> bool:
    """Whether a cell looks like a number, in a file to which the user's reading options do not apply."""
    return classify(text, _NO_OPTIONS) is Cell.NUMBER


def prevailing(cells: list[Cell]) -> Cell:
    """The commonest sort of filled cell. Text loses a tie, since titles and notes are text too."""
    best = max((Cell.DATE, Cell.NUMBER, Cell.CLOCK, Cell.TEXT), key=cells.count)
    return best if best in cells else Cell.EMPTY


def as_name(text: str) -> str:
    """An asset's name, without the padding and the guards that keep it text in a spreadsheet."""
    if text.isascii() and text.isalnum():
        return text
    text = re.sub("[\xa0\u2007\u202f]", " ", unicodedata.normalize("NFC", text)).strip().strip("\ufeff")
    guarded = _GUARDED.fullmatch(text)
    return (guarded[1] or guarded[2]).strip() if guarded else text
