"""What column headings and month names mean, in the languages that price files come in."""

import re
from functools import lru_cache

from odni_torch.data.names import plain


@lru_cache(maxsize=2**17)
def key(heading: str) -> str:
    """A heading without case, accents, punctuation or a unit in brackets: "Adj. Close (USD)" is "adjclose"."""
    if heading.isascii() and heading.isalnum():
        return heading.lower()
    text = heading.lower() if heading.isascii() else plain(heading)
    return re.sub(r"(?<=\S)\s*[(\[].*[)\]]|[\W_]", "", text)


def _keys(words: str) -> frozenset[str]:
    return frozenset(map(key, words.split()))


def _months() -> dict[str, int]:
    """Every month name and each abbreviation of one that has a single meaning."""
    names = (
        "january januar janvier enero gennaio janeiro januari jänner styczeń stycznia",
        "february februar février febrero febbraio fevereiro februari luty lutego",
        "march märz maerz mrz mars marzo março maart mrt marzec marca",
        "april avril abril aprile kwiecień kwietnia",
        "may mai mayo maggio maio mei maj maja",
        "june juni juin junio giugno junho czerwiec czerwca",
        "july juli juillet julio luglio julho lipiec lipca",
        "august août agosto augustus augusti sierpień sierpnia",
        "september septembre septiembre settembre setembro wrzesień września",
        "october oktober octobre octubre ottobre outubro październik października",
        "november novembre noviembre novembro listopad listopada",
        "december dezember décembre diciembre dicembre dezembro grudzień grudnia",
    )
    meanings: dict[str, set[int]] = {}
    for number, spellings in enumerate(names, 1):
        for name in plain(spellings).split():
            for length in range(3, len(name) + 1):
                meanings.setdefault(name[:length], set()).add(number)
    return {word: min(numbers) for word, numbers in meanings.items() if len(numbers) == 1}


MONTHS = _months()

DATES = _keys(
    "date dates datetime timestamp datum data fecha tarih dato datadate caldt timeperiod opentime "
    "dlycaldt mthcaldt дата 日期 交易日期 日付 날짜 일자"
)
# These may also head a count of steps, or an asset.
TIMES = _keys("time t ts dt ds day period month week year unix epoch step tick zeit")
CLOCKS = _keys("time zeit uhrzeit heure hora czas время 时间")
COUNTERS = _keys("index idx id no nr n row rownames obs unnamed0 level0") | {""}
TOTALS = _keys("total totals subtotal grandtotal sum summe average mean median min max count stdev")
TICKERS = _keys(
    "ticker tickers symbol symbols sym symroot tic asset instrument security stock ric permno tscode stkcd "
    "代码 股票代码 证券代码"
)
# These name the asset only where they tell rows of one date apart.
LABELS = _keys(
    "code name isin cusip sedol gvkey id secid assetid stockid series seriesid variable pair currency"
)

FIELDS = {
    "adjusted": _keys(
        "adjclose adjustedclose adjusted closeadj closeadjusted adjclosingprice adjustedclosingprice adjprice "
        "adjustedprice adjcloseprice adjustedcloseprice totalreturnindex cierreajustado"
    ),
    "close": _keys(
        "close closelast closeprice closingprice closing priceclose pxlast prccd prccm settle settlement clsprc "
        "schluss schlusskurs zamknięcie clôture cierre chiusura fechamento slotkoers slutkurs kapan\u0131ş закрытие "
        "收盘 收盘价 收盤價 終値 종가"
    ),
    "price": _keys(
        "price prices last lastprice tradeprice px value obsvalue nav rate level mid kurs zuletzt letzter "
        "dernier último cours prix precio prezzo preço şimdi цена"
    ),
    "return": _keys("return returns ret logreturn logreturns logret dailyreturn dlyret mthret rendite"),
    "price return": _keys("retx dlyretx mthretx"),
    # CRSP's price is unadjusted and signed, so its return comes first.
    "quote": _keys("prc dlyprc mthprc altprc"),
    "open": _keys(
        "open openprice adjopen pxopen eröffnung erster otwarcie ouverture ouv apertura abertura aç\u0131l\u0131ş "
        "opnprc открытие 开盘 开盘价 始値 시가"
    ),
    "high": _keys(
        "high highprice adjhigh pxhigh hoch najwyższy haut plushaut máximo máxima massimo максимум "
        "最高 最高价 高値 고가"
    ),
    "low": _keys(
        "low lowprice adjlow pxlow tief najniższy bas plusbas mínimo mínima минимум 最低 最低价 安値 저가"
    ),
    "volume": _keys(
        "volume vol tickvol totalvolume adjvolume pxvolume volumen wolumen umsatz turnover объём 成交量 出来高 거래량"
    ),
    "other": _keys("bid ask change dividends stocksplits capitalgains openinterest openint vwap"),
}
# Columns that explain a price's or a return's moves, as Compustat, CRSP, Tushare, Tiingo and others head them.
ADJUSTMENTS = {
    word: role
    for role, headings in {
        "divisor": "ajexdi ajexm cfacpr dlycumfacpr mthcumfacpr",
        "multiplier": "adjfactor",
        "split": "split splits stocksplit stocksplits splitratio splitfactor splitcoefficient 8splitcoefficient",
        "contract": "contract pricecontract contractcode contractid contractname contractsymbol contractmonth "
        "activecontract frontcontract frontmonth deliverymonth expiry expiration expirydate expirationdate",
        "next": "next forward",
        "delisting return": "dlret",
        "delisting price return": "dlretx",
    }.items()
    for word in headings.split()
}
# These stay with a security for life, where a ticker is used again.
PERMANENT_KEYS = _keys("permno lpermno gvkey")
BAD_TRADES = _keys("suspicious cancelled canceled")
RETURNS = ("return", "price return")
PRICE_FIELDS = ("adjusted", "close", "price", *RETURNS, "quote")
_FIELD_OF = {word: field for field, words in FIELDS.items() for word in words}


def field_of(heading: str) -> str | None:
    """Which of an asset's figures a heading names, if it names one."""
    # Without the numbering in "4. close" and "Close.1".
    word = key(heading).strip("0123456789") if "." in heading else key(heading)
    return _FIELD_OF.get(word) or (_FIELD_OF.get(word[:-3]) if word.endswith(("usd", "eur", "gbp")) else None)


def names_dates(heading: str) -> bool:
    word = key(heading)
    return word in DATES or word.endswith(("date", "timestamp", "datetime"))
