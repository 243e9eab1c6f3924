"""What the headings and cells of brokers' and funds' files of positions mean."""

import re
from collections.abc import Iterable
from typing import Literal

from odni_torch.data.names import plain_words
from odni_torch.reading import words

Role = Literal[
    "reference", "weight", "value", "share of book", "notional", "count", "amount", "position", "price", "multiplier",
    "side", "short", "currency", "local currency", "rate", "description", "class", "strike", "detail", "date", "other",
]  # fmt: skip

_IN_CURRENCY = "(in)?(base|usd|eur|gbp|chf|jpy|cad|aud|hkd|local)?(currency|ccy)?"
# Each pattern must fit the whole of a heading's key, so that "Weighted Avg Cost" is no weight. The first to fit counts.
_ROLES: dict[Role, str] = {
    # These may weight an index, but say little of what is held.
    "reference": "(total)?(market|mkt)?(cap|capitali[sz]ation)"
    + _IN_CURRENCY
    + "|(bench|benchmark|bm|index|sector|active|relative|target|model|risk|prior|previous|max|min)(weights?|wt|wgt).*",
    "short": "(is|sold)?short(s|ed|flag|indicator|sale|positions?|quantity|qty|shares|amount|(market)?value)?",
    "weight": "([a-z]*(weights?|weighting)|(port|fund)?(wt|wgt)|gewicht(ung)?|poids|peso)"
    "(in)?(pct|percent(age)?|[0-9]*)",
    "value": "(total|current|net|position|ending|base|usd|eur|gbp|aktueller)?"
    f"((market|mkt|fair|position)?(value|val|valuation)|mv|(kurs|markt)?wert|waarde|valeur|valore?|valorisation){_IN_CURRENCY}",
    "share of book": "(percent(age)?|pct)?(of)?(total|net)?(account|acct|portfolio|funds?|nav|assets|holdings)"
    "(percent(age)?|pct)|(percent(age)?|pct)(of)?(total|net)?(account|acct|portfolio|funds?|nav|assets|holdings)?"
    "|allocation|anteil",
    "notional": f"(net|delta)?(notional|exposure)(value|amount)?{_IN_CURRENCY}",
    "amount": f"(amount|amt|dollars|money|betrag|montant){_IN_CURRENCY}|usd|eur|gbp",
    "position": "(net)?(positions?|pos|holdings?|size|balance|bestand)",
    "price": "(last|current|market|mkt|mark|share|close|closing|unit)?price|last|close|closing|kurs|cours",
    "multiplier": "(contract)?(mult|multiplier)|contractsize|pointvalue",
    "side": "(position)?(side|direction|sign)|long(or)?short(flag|indicator)?|ls|buysell|bs",
    "currency": "(position|value)?(currency|ccy|curr|cur|crncy)(primary|code)?|wahrung|devise|moneda|valuta",
    "local currency": "(local|market|trading|price|quote)(currency|ccy)",
    "rate": "(fx|exchange)?ratetobase",
    "description": "(security|investment|holding|fund|issuer|product)?(name|description)"
    "|company|produ[ck]t|nameofissuer",
    "class": "(asset|security|instrument|investment|product)(class|category|type)",
    "strike": "strike(price)?",
    "detail": "datadiscriminator|levelofdetail",
    "date": "(report|position|valuation|holdings?|asof|filing)?date|asof|quarter|month|year",
    "other": ".*(cost|price|gain|loss|change|chng|pnl|profit|yield|return|dividend|volume|beta|cusip|sedol|account).*"
    "|.*(outstanding|available|pledged|loan|prior|previous).*|.*(pl|id)|no|nr|rank|row",
    # A count that passed for money would understate the risk a hundredfold, so any mention of one is enough.
    "count": ".*(quantity|qty|shares|units|contracts|stuck|anzahl).*"
    "|share|(share)?count|shs|shrs.*|sshprnamt|lots|stk|nominale?|quantite|cantidad|aantal|antal",
}
_ASSET_HEADING = re.compile(
    "(holding|stock|security|instrument)?(ticker|symboo?l)(symbol|cusip|isin)?|financialinstrument"
)
_ERROR = re.compile(r"(?i)#(n/a.*|[a-z/0]+[!?]|nv|#+)")

_OPTION = re.compile(r"(?i)(put|call|opt|options?)\b.*|.*\b(put|call|opt|options?)")

_CURRENCIES = frozenset(
    {"USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "NZD", "HKD", "SGD", "SEK", "NOK", "DKK", "CNY", "CNH"}
)
_TOTAL = re.compile(r"\b(sub ?)?totals?\b|\b(sum|summe|gesamt)\b")
_ONLY_TOTAL = re.compile(
    r"((grand|account|accounts|portfolio|positions|fund|net|overall) )?((sub ?)?totals?|summe|gesamt)"
    r"( (account|portfolio|positions|holdings|net|market|value|assets))*"
)


def role_of(heading: str) -> Role | None:
    """What a column holds, if its heading says."""
    # "% of Account" and "Market Value (%)" hold shares of the book, and "Weight (%)" is still a weight.
    key = words.key(heading)
    if "%" in heading:
        is_share = re.fullmatch(_ROLES["value"], key) or re.fullmatch(
            _ROLES["share of book"], "pct" + key.removeprefix("percent")
        )
        if is_share:
            return "share of book"
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, key)), None)


def names_assets(heading: str) -> bool:
    """Whether a heading is that of the tickers."""
    key = words.key(heading)
    return key in words.TICKERS or bool(_ASSET_HEADING.fullmatch(key))


def names_one_currency(heading: str) -> bool:
    """Whether a column's heading says that all its amounts are in one currency, as "Value (USD)" does."""
    return any(word == "base" or word.upper() in _CURRENCIES for word in plain_words(heading).split()) or any(
        sign in heading for sign in "$€£¥"
    )


def are_currencies(cells: Iterable[str]) -> bool:
    """Whether a column holds nothing but codes of currencies, whatever its heading."""
    codes = set(cells) - {""}
    return bool(codes & _CURRENCIES) and all(re.fullmatch("[A-Z]{3}|GBp", code) for code in codes)


def says_option(text: str) -> bool:
    return bool(_OPTION.fullmatch(text))


def is_error(cell: str) -> bool:
    """Whether a cell holds a spreadsheet's error, such as #REF! or #N/A."""
    return bool(_ERROR.fullmatch(cell))


def mentions_total(text: str) -> bool:
    return bool(_TOTAL.search(plain_words(text)))


def is_only_total(text: str) -> bool:
    """Whether a name can be nothing but a total. "Total SA" can."""
    return bool(_ONLY_TOTAL.fullmatch(plain_words(text)))
