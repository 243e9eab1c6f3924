"""Exchange rates quoted both ways round."""

import re
from collections.abc import Collection, Iterable, Mapping

from odni_torch.data.notes import Notes, listing

_CODES = (
    "(AUD|BRL|CAD|CHF|CNH|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|MYR|NOK|NZD|PHP|PLN|RUB|SEK|SGD"
    "|THB|TRY|TWD|ZAR)"
)
# As H.10's headings, FRED's codes and market pairs show it.
_PER_DOLLAR = re.compile(rf"_PER_USD|(^|/)RXI_|^D?EX[A-Z]{{2}}US\b|^USD[/_]?{_CODES}\b|^{_CODES}=X")
_IN_DOLLARS = re.compile(rf"_PER_{_CODES}|(^|/)RXI\$US|^D?EXUS[A-Z]{{2}}\b|^{_CODES}[/_]?USD\b")


def report_quoting(
    names: Iterable[str], captions: Mapping[str, str], inverted: Collection[str], notes: Notes
) -> None:
    """Warn where a rise is a stronger dollar in some series and a weaker one in others."""
    sides: dict[bool, list[str]] = {True: [], False: []}
    for name in names:
        text = f"{name}|{captions.get(name, '')}".upper()
        if "US" not in text and "=X" not in text and "_" not in text:
            continue
        per_dollar, in_dollars = bool(_PER_DOLLAR.search(text)), bool(_IN_DOLLARS.search(text))
        if per_dollar != in_dollars:
            sides[per_dollar != (name in inverted)].append(name)
    if all(sides.values()):
        notes.warn(
            f"Rates are quoted both ways round: {listing(sides[False])} in dollars per unit, and "
            f"{listing(sides[True])} in units per dollar. That swaps POS and NEG between them. "
            "Pass --invert with one group to make them agree."
        )
