"""What the headings and cells of brokers' and funds' files of positions mean."""

import re
from collections.abc import Sequence
from typing import Literal

from odni_torch.reading import words

Role = Literal[
    "reference", "weight", "value", "share of book", "notional", "count", "amount", "position", "price", "multiplier",
    "side", "short", "currency", "local currency", "rate", "description", "class", "right", "detail", "date", "other",
]  # fmt: skip

_IN_CURRENCY = "(in)?(base|usd|eur|gbp|chf|jpy|cad|aud|hkd|local)?(currency|ccy)?"
# Each pattern must fit the whole of a heading's key, so that "Weighted Avg Cost" is no weight. The first to fit counts.
_ROLES: dict[Role, str] = {
    # These may weight an index, but say little of what is held.
    "reference": "(total)?(market|mkt)?(cap|capitali[sz]ation)"
    + _IN_CURRENCY
    + "|(bench|benchmark|bm|active|relative|target|model|risk|prior|previous)(weights?|wt|wgt).*",
    "short": "(is|sold)?short(s|ed|flag|indicator|sale|positions?|quantity|qty|shares|amount|(market)?value)?",
    "weight": "([a-z]*(weights?|weighting)|(port|fund|index)?(wt|wgt)|gewicht(ung)?|poids|peso)"
    "(in)?(pct|percent(age)?|[0-9]*)",
    "value": "(total|current|net|position|ending|base|usd|eur|gbp|aktueller)?"
    f"((market|mkt|fair|position)?(value|val|valuation)|mv|(kurs|markt)?wert|valeur|valor|valorisation){_IN_CURRENCY}",
    "share of book": "(percent(age)?|pct)?(of)?(total|net)?(account|acct|portfolio|funds?|nav|assets|holdings)"
    "(percent(age)?|pct)|(percent(age)?|pct)(of)?(total|net)?(account|acct|portfolio|funds?|nav|assets|holdings)?"
    "|allocation|share|anteil",
    "notional": f"(net|delta)?(notional|exposure)(value|amount)?{_IN_CURRENCY}",
    "amount": f"(amount|amt|dollars|money|betrag|montant){_IN_CURRENCY}",
    "position": "(net)?(positions?|pos|holdings?|size|balance|bestand)",
    "price": "(last|current|market|mkt|mark|share|close|closing|unit)?price|last|close|kurs|cours",
    "multiplier": "(contract)?(mult|multiplier)|contractsize|pointvalue",
    "side": "(position)?(side|direction|sign)|long(or)?short(flag|indicator)?|ls|buysell|bs",
    "currency": "(position|value)?(currency|ccy|curr|cur|crncy)(primary|code)?|wahrung|devise|moneda|valuta",
    "local currency": "(local|market|trading|price|quote)(currency|ccy)",
    "rate": "(fx|exchange)?ratetobase",
    "description": "(security|investment|holding|fund|issuer|product)?(name|description)|company|product",
    "class": "(asset|security|instrument|investment|product)(class|category|type)",
    "right": "putcall|callput|optiontype",
    "detail": "datadiscriminator|levelofdetail",
    "date": "(report|position|valuation|holdings?|asof)?date|asof",
    "other": ".*(cost|price|gain|loss|change|chng|pnl|profit|yield|return|dividend|volume|beta|cusip|sedol|account).*"
    "|.*(outstanding|available|pledged|loan|prior|previous).*|.*(pl|id)|no|nr|rank|row",
    # A count that passed for money would understate the risk a hundredfold, so any mention of one is enough.
    "count": ".*(quantity|qty|shares|units|contracts|stuck|anzahl).*"
    "|sharecount|shs|lots|stk|nominale?|quantite|cantidad|aantal|antal",
}
_ASSET_HEADING = re.compile(
    "(holding|stock|security|instrument)?(ticker|symbol)(symbol|cusip)?|financialinstrument"
)
# Tax lots are held for the long or the short term, and analysts say buy or sell. Neither is a side.
_NO_SIDE = re.compile(
    "term|period|duration|maturity|tax|gain|rating|recommend|analyst|consensus|signal|action|view|cap"
)
_ERROR = re.compile(r"(?i)#(n/a.*|[a-z/0]+[!?]|nv|#+)")

_LONG = re.compile(r"long( (equity|stock|position)s?)?|l|buy|b|bought|kauf|achat")
_SHORT = re.compile(r"short( (equity|stock|position|sale|sell)s?)?|s|sell( short)?|sold|verkauf|vente")
_SIGNS = {"1": 1, "+1": 1, "+": 1, "-1": -1}
_YES, _NO = ("true", "yes", "y", "x", "1"), ("false", "no", "n", "0", "")

_CASH = re.compile(
    r"((us|[a-z]{3}|net|total|free|core|settled|other|cad|eur) )?"
    r"(cash|sweep|unsettled|pending activity|margin balance|money market|liquidity|u ?s dollars?)"
    r"((( (and|or))+| ) ?(cash|equivalents?|investments?|balance|sweep|money market|other|derivatives|funds?"
    r"|collateral|margins?|account|usd|eur|gbp|activity|trades?))*"
    r"|.*\b(money market|bank sweep|deposit sweep|cash sweep)\b.*"
)
# Nasdaq gives five letters that end in XX to money-market funds alone. Fidelity stars its cash accounts.
_CASH_TICKER = re.compile(r"[A-Z]{3}XX|\w+\*\*")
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
    return any(word == "base" or word.upper() in _CURRENCIES for word in _plain(heading).split()) or any(
        sign in heading for sign in "$€£¥"
    )


def sides_in(heading: str, cells: Sequence[str]) -> list[int | None] | None:
    """If a column gives sides: 1 for each long row, -1 for each short one, 0 where it is silent, and None for a slip.

    Either its heading says so, or its cells do: some are short, and all others are long.
    """
    role, texts = role_of(heading), [cell.lower() for cell in cells]
    if role == "short":
        return [-1 if text in _YES else 0 if text in _NO else _side(text) for text in texts]
    sides = [_side(text) for text in texts]
    if role == "side":
        return [_SIGNS.get(text, side) for text, side in zip(texts, sides, strict=True)]
    if -1 not in sides or None in sides or _NO_SIDE.search(words.key(heading)):
        return None
    # A lone S may be a size or a sector's code, so it needs an L beside it.
    return sides if 1 in sides or "s" not in texts else None


def _side(text: str) -> int | None:
    # Fidelity's types of position are Cash, Margin and Short.
    if text in ("", "cash", "margin"):
        return 0
    return 1 if _LONG.fullmatch(text) else -1 if _SHORT.fullmatch(text) else None


def is_error(cell: str) -> bool:
    """Whether a cell holds a spreadsheet's error, such as #REF! or #N/A."""
    return bool(_ERROR.fullmatch(cell))


def says_cash(text: str) -> bool:
    """Whether a description is that of cash, as "USD CASH" is and "US Cash Cows ETF" is not."""
    return bool(_CASH.fullmatch(_plain(text)))


def names_cash(name: str) -> bool:
    """Whether a name in the column of tickers stands for cash. Another currency's code may be a bet on it."""
    return says_cash(name) or name == "USD" or bool(_CASH_TICKER.fullmatch(name))


def titles_shorts(text: str) -> bool:
    """Whether a title is that of short positions, as "Shorts" is and "Short-term bonds" is not."""
    return bool(re.fullmatch("shorts?( (positions?|book|holdings|stocks|equities))?", _plain(text)))


def mentions_total(text: str) -> bool:
    return bool(_TOTAL.search(_plain(text)))


def is_only_total(text: str) -> bool:
    """Whether a name can be nothing but a total. "Total SA" can."""
    return bool(_ONLY_TOTAL.fullmatch(_plain(text)))


def _plain(text: str) -> str:
    """Lower-case words between single spaces."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("&", " and ")
    return " ".join(re.findall(r"[a-z0-9]+", words.plain(spaced)))
