"""Fonts for names that matplotlib's own font cannot draw, such as Chinese and Japanese ones."""

import re
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_OWN = "DejaVu Sans"


class Fonts(NamedTuple):
    """matplotlib's `settings` for a text, and the letters of it that no installed font holds."""

    settings: dict[Any, Any]
    missing: list[str]


def fonts_for(text: str) -> Fonts:
    """matplotlib's own font, then the fewest installed ones that hold the other letters of `text`.

    They are chosen by the letters that they hold, since fonts have other names on every system.
    """
    lacking = _lacking(_files_of([_OWN])[0], {letter for letter in text if letter.isprintable()})
    # Some letters have a Japanese and a Chinese form, and only Japanese has kana.
    families, region = [_OWN], "JP" if re.search("[\u3040-\u30ff]", text) else "SC"
    while lacking:
        left = {name: _lacking(file, lacking) for name, file in _installed().items()}
        best = min(
            left,
            key=lambda name: (len(left[name]), "Sans" not in name, "Mono" in name, region not in name, name),
        )
        if left[best] == lacking:
            break
        families.append(best)
        lacking = left[best]
    # Type 42 keeps a PDF file's text editable, but can hold only TrueType outlines.
    pdf_type = 42 if all(map(_is_truetype, _files_of(families))) else 3
    return Fonts({"font.family": [*families, "sans-serif"], "pdf.fonttype": pdf_type}, sorted(lacking))


def _files_of(families: list[str]) -> list[str]:
    return [font_manager.findfont(font_manager.FontProperties(family=[name])) for name in families]


def _lacking(file: str, letters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # the font was removed, or is damaged
        font = FT2Font(file)
        return {letter for letter in letters if not font.get_char_index(ord(letter))}
    return letters


def _is_truetype(file: str) -> bool:
    """Version 1 of a font's `maxp` table goes with TrueType outlines, and 0.5 with PostScript ones."""
    profile = FT2Font(file).get_sfnt_table("maxp")
    return profile is not None and profile["version"][0] == 1


def _installed() -> dict[str, str]:
    """A file of each family. matplotlib's Last Resort font is left out: it draws every letter as a box."""
    _add_new_fonts()
    fonts = font_manager.fontManager.ttflist
    return {
        font.name: font.fname for font in fonts if not font.name.replace(" ", "").startswith("LastResort")
    }


@cache
def _add_new_fonts() -> None:
    """matplotlib lists the system's fonts once, so it misses any that a user installs on our advice."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for file in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError):
            font_manager.fontManager.addfont(file)
