"""Portfolios as brokers, funds and people write them."""

import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.errors import InputError
from odni_torch.market.book import read_book
from odni_torch.market.groups import UNGROUPED, group_of
from odni_torch.options.book import BookOptions


def book_of(portfolio, panel, **options):
    return read_book(portfolio, panel, BookOptions(**options))


@pytest.mark.parametrize(
    ("name", "options", "amounts", "cash", "column"),
    [
        ("02_quantity", {}, {"ASH": 25671, "FIR": 204}, 0, "Quantity"),
        ("03_side", {}, {"ASH": 50000, "ELM": -50000}, 0, "Value"),
        ("04_currency", {"exchange_rates": {"JPY": 1 / 150}}, {"ASH": 10000, "ELM": 10000}, 0, "Value"),
        ("04_currency_signs", {"exchange_rates": "JPY=1/150"}, {"ASH": 10000, "ELM": 10000}, 0, "Value"),
        ("05_weighted_cost", {}, {"ASH": 10000, "ELM": 30000}, 0, "Market Value"),
        ("06_two_lots", {}, {"ASH": 20000, "ELM": 20000}, 0, "Value"),
        ("07_broker", {}, {"ASH": 14000, "OAK-B": 9000}, 6000, "Current Value"),
    ],
)
def test_books_of_money(name, options, amounts, cash, column, books, panel):
    book = book_of(books / f"{name}.csv", panel, **options)
    assert book.amounts.to_dict() == pytest.approx(amounts, abs=0.5)
    assert (book.cash, book.column, book.is_money) == (cash, column, True)
    assert (
        f"column {column}: {book.gross:,.0f}" in book.notes()[0] and f"{book.net:,.0f} net" in book.notes()[0]
    )


@pytest.mark.parametrize("name", ["04_currency", "04_currency_signs"])
def test_currencies_are_not_added(name, books, panel):
    with pytest.raises(InputError, match=r"in USD and JPY.*--exchange-rates"):
        book_of(books / f"{name}.csv", panel)


def test_a_column_of_cash_has_no_risk(books):
    book = book_of("ASH=0.5,ELM=0.3,CASH=0.2", odni.read_panel(books / "08_cash_column.csv"))
    assert book.amounts.to_dict() == {"ASH": 0.5, "ELM": 0.3}
    assert (book.cash, book.net, book.text(0.021)) == (0.2, 1, "2.10%")


def test_a_stock_called_cash_is_no_cash(books, write):
    prices = write((books / "prices.csv").read_text().replace("FIR", "CASH", 1), "prices.csv")
    book = book_of({"CASH": 100, "Cash": 50}, odni.read_panel(prices))
    assert (book.amounts.to_dict(), book.cash) == ({"CASH": 100}, 50)


def test_a_holding_without_prices_needs_a_choice(books, panel):
    fund = books / "17_fund_holdings.csv"
    with pytest.raises(
        InputError, match=r"TINY, 0.1% of the book.*--proxy.*--leave-out 'TINY'\) omits its risk"
    ):
        book_of(fund, panel)
    for names in ("tiny", "unpriced"):
        book = book_of(fund, panel, leave_out=names)
        assert book.amounts.to_dict() == pytest.approx({"ASH": 0.4, "ELM": 0.3, "FIR": 0.099, "OAK-B": 0.2})
        assert book.problems() == (
            "Left out: TINY, 0.1% of the book's gross value. The figures omit that risk.",
        )
    book = book_of(fund, panel, proxy={"TINY": "fir"})
    assert book.amounts["FIR"] == pytest.approx(0.1) and "FIR for TINY" in book.problems()[0]
    assert book_of(fund, panel, proxy="TINY=cash").cash == pytest.approx(0.001)


def test_unpriced_covers_what_has_stopped_trading(panel):
    returns = panel.returns.copy()
    returns.iloc[-30:, 1] = float("nan")
    book = book_of({"ASH": 1, "ELM": 2, "NEW": 4}, odni.data.as_dataset(returns), proxy="unpriced=FIR")
    assert book.amounts.to_dict() == {"ASH": 1, "FIR": 6}


def test_fractions_stay_fractions_under_a_heading_of_percent(panel):
    frame = pd.DataFrame(
        {"Ticker": ["ASH", "ELM"], "Weight (%)": [0.6, 0.4], "Local Currency": ["USD", "JPY"]}
    )
    assert book_of(frame, panel).amounts.to_dict() == {"ASH": 0.6, "ELM": 0.4}


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Ticker,Weight\nASH,4.5\nELM,3.5\n", [0.045, 0.035]),
        ("Ticker,Weight\nASH,130\nELM,-50\n", [1.3, -0.5]),
        ("Ticker,Weight\nASH,1.5\nELM,-0.5\n", [1.5, -0.5]),
        ("Ticker,Weight %\nASH,0.6\nELM,-0.4\n", [0.6, -0.4]),
        ("Ticker,Weight\nASH,6000\nELM,4000\n", [6000, 4000]),
        ("Ticker,Weight,Market Value\nASH,80%,12000\nELM,20%,-3000\n", [0.8, -0.2]),
    ],
)
def test_the_sizes_show_what_weights_are(text, amounts, panel, write):
    assert book_of(write(text), panel).amounts.tolist() == pytest.approx(amounts)


def test_a_dash_is_no_sector(books, panel):
    assert set(group_of(books / "17_fund_holdings.csv", panel.returns.columns)) == {UNGROUPED}


# The layouts are the publishers'. The names and figures are made up.
@pytest.mark.parametrize(
    ("name", "cash"), [("fidelity", 500), ("schwab", 500), ("interactive", 0), ("vanguard", 500)]
)
def test_brokers_exports(name, cash, books, panel):
    book = book_of(books / f"{name}.csv", panel)
    assert (book.amounts.to_dict(), book.cash) == ({"ASH": 12000, "ELM": -3000}, cash)
    assert (book.gross, book.net) == (15000, 9000 + cash)


@pytest.mark.parametrize("name", ["ishares", "spdr"])
def test_funds_holdings(name, books, panel):
    book = book_of(books / f"{name}.csv", panel)
    assert book.amounts.to_dict() == pytest.approx({"ASH": 0.6, "OAK-B": 0.39})
    assert book.cash == pytest.approx(0.01) and not book.is_money


def test_a_future_counts_at_its_notional_value(books, panel, write):
    future = "ESM6,INDEX JUN 26,Cash and/or Derivatives,Futures,0.00,0.00,-2000,-1,2000,USD,1,USD"
    fund = write((books / "ishares.csv").read_text().replace('"XTSLA"', f'{future}\n"XTSLA"'))
    assert book_of(fund, panel, proxy="ESM6=ELM").amounts["ELM"] == pytest.approx(-0.2)


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Value\nASH,12000\nELM,(999)\n,11001\n",
        "Symbol,Value\nASH,12000\nELM,-999\nEquities total,11001\nNumber of holdings,two\n".replace(
            "Num", "\nNum"
        ),
        "#,Symbol,Quantity,Market Value\n1,ASH US Equity,30,12000\n2,NYSE:ELM,-50,999\n",
        "Ticker,L/S,Term,Exposure\nASH,L,Short,12000\nELM,S,Long,999\n",
        "Ticker,Book,Holding period,Value\nASH,Long,Short,12000\nELM,Short,Long,999\n",
        "Titel;Kurs;Wert\nASH;400,00;12.000\nELM;19,98;-999\n",
        "Symbol,Currency,Value,Value (USD)\nASH,EUR,10000,12000\nELM,USD,-999,-999\n",
        "Symbol,CurrencyPrimary,FXRateToBase,PositionValue\nASH,EUR,1.2,10000\nELM,USD,1,-999\n",
        "Fund Ticker,Holding Ticker,MarketValue\nFIR,ASH ,12000\nFIR,ELM ,-999\n",
        "Symbol,Security type(s),Sort by\n,All,Symbol\n\nSymbol,Price Paid $,Value $\nASH UW,3,12000\nELM,4,-999\n",
        "Account,Symbol,Weight,Value\na,ASH,100,12000\nb,ELM,-100,-999\n",
        "Symbol,Value\nShort-term bonds\nASH,12000\nShort positions\nELM,-999\n",
        "Book,Ticker,Value\nLongs,ASH,12000\nShorts,ELM,999\n",
        "Symbol,Value,Sector Weight\nASH,12000,30%\nELM,-999,20%\n",
        "Symbol,Market Value,Notional\nASH,12000,12000\nELM,15,-999\n",
        'Symbol,Value\nASH," $ 12,000 "\nELM," $ (999)"\nFIR, $ -  \n',
        "Product,Symbool/ISIN,Aantal,Slotkoers,Lokale waarde,,Waarde in EUR\n"
        'CASH & CASH FUND & FTX CASH (EUR),,,,EUR,"1,50","1,50"\n'
        'ASH INC,ASH,25,"520,00",USD,"13000,00","12000,00"\nELM NV,ELM,-50,"19,98",EUR,"-999,00","-999,00"\n',
        'ASH,"$12,000"\nELM,-$999\nGONE,0\n',
    ],
)
def test_other_ways_to_write_a_book(text, panel, write):
    assert book_of(write(text), panel).amounts.to_dict() == {"ASH": 12000, "ELM": -999}


def test_tables_in_memory_and_workbooks(panel, tmp_path):
    frame = pd.DataFrame({"Symbol": ["ASH", "ELM"], "Side": ["long", "short"], "Value": [1.234, 5000.0]})
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    for portfolio in (frame, frame.set_index("Symbol"), tmp_path / "book.xlsx", "ASH=1.234, ELM=-5,000"):
        assert book_of(portfolio, panel).amounts.to_dict() == {"ASH": 1.234, "ELM": -5000}


def test_positions_on_a_second_sheet_are_not_passed_over(panel, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        for account, name in (("Pension", "ASH"), ("Trading", "ELM")):
            pd.DataFrame({"Symbol": [name], "Shares": 10}).to_excel(workbook, sheet_name=account, index=False)
    with pytest.raises(InputError, match="a second table of positions"):
        book_of(tmp_path / "book.xlsx", panel)


def test_the_users_encoding_and_decimal_mark_apply(books, write):
    prices = odni.read_panel(books / "prices.csv", encoding="cp1252", decimal=".")
    book = book_of(write("Symbol;Société;Value\nASH;é;12,000\n".encode("cp1252")), prices)
    assert book.amounts.to_dict() == {"ASH": 12000}


def test_counts_take_the_last_price_and_the_multiplier(books, panel, write):
    last = pd.read_csv(books / "prices.csv")["ASH"].iloc[-1]
    assert book_of({"ASH": 3}, panel, position_kind="counts").net == pytest.approx(3 * last)
    assert book_of(write("Symbol,Qty,Mult\nASH,-2,50\n"), panel).net == pytest.approx(-100 * last)
    with pytest.raises(InputError, match="Quantity holds counts of shares, and there is no price"):
        book_of(books / "02_quantity.csv", odni.data.as_dataset(panel.returns))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Symbol,Jan,Feb\nASH,1,2\n", {}, "Jan, Feb could each be the positions.*--position-column"),
        ("Symbol,Avg Cost\nASH,380\n", {}, "Avg Cost holds no weights.*--position-column"),
        ("Symbol,Position\nASH,100\n", {}, "money or counts.*--position-kind"),
        ("Symbol,Value\nASH,1\n", {"position_column": "MV"}, "no column of numbers is headed MV"),
        ("Symbol;Value\nASH;12.000\n", {}, "12.000 fits both.*--decimal"),
        ("Symbol,Side,Value\nASH,Flat,1\n", {}, "holds flat"),
        ("Symbol,Side,Value\nASH,Long,-1\n", {}, "ASH is long.*negative"),
        (
            "Date,Symbol,Value\n2026-01-02,ASH,1\n2026-01-05,ASH,1\n",
            {},
            "rows of ASH differ in the column Date",
        ),
        ("Symbol,Asset Class,Value\nASH,Equity,1\nASH,Bond,1\n", {}, "differ in the column Asset Class"),
        ("Stock,Held\nASH,30\n", {}, "Held may hold money or counts"),
        ("Symbol,Quantity,Value\nASH,30,12000\nELM,150,#REF!\n", {}, "the position in ELM is '#REF!'"),
        ("Symbol,Quantity,Value\nASH,30,12000\nELM,150,3k\n", {}, "the position in ELM is '3k'"),
        ("Symbol,Quantity,Value\nASH,30,12000\nELM,150,\n", {}, "the position in ELM is missing"),
        ("Symbol,Quantity,Value\nASH,30,12000\nELM,150,0\n", {}, "the position in ELM is missing"),
        ("Symbol,Value\nASH,12,000\n", {}, "12,000 may be one number"),
        ("Symbol,Value\nASH,€12.000\n", {}, "12.000 fits both"),
        ("Symbol,Value,\nASH,1,USD\nELM,1,JPY\n", {}, "in USD and JPY"),
        ("Symbol,Value\nASH,100\nELM,¥100\n", {}, "ELM is in JPY, but ASH has no currency"),
        ("Symbol,Type,Value\nASH,Equity,1\nELM,Short,1\n", {}, "Type seems to give sides"),
        ("Symbol,Action,Quantity\nASH,Buy,3\nASH,Sell,1\n", {}, "Action seems to give sides"),
        ("Book,Symbol,Value\nLong,ASH,1\nShort,ELM,1\n,FIR,1\n", {}, "holds nothing for FIR"),
        ("Shorts\nSymbol,Value\nASH,1\n", {}, "says 'Shorts', but no position is negative"),
        ("Symbol,Value\nASH,1\nSecurities sold short\nELM,1\n", {}, "no position is negative"),
        ("Symbol,Shares,,Symbol,Value\nASH,3,,ELM,100\n", {}, "a second table of positions"),
        ("Symbol,Qty,Value\nASH,1,9\nSymbol,Qty,Notional\nELM,1,9\n", {}, "a second table of positions"),
        ("Symbol,Type,Quantity\nASH,Stock,30\nASH,Put,5\n", {}, "no asset is called ASH option"),
        ("ACCESSION,NAMEOFISSUER,VALUE,SSHPRNAMT\n1-2,ASH INC,9,1\n", {}, "no asset is called ASH INC"),
        ("Symbol,Put/Call,Value\nASH,,100\nASH,Put,50\n", {}, "no asset is called ASH option"),
        ("Symbol,Name,Value\nASH,Ash,100\nCOWZ,US Cash Cows ETF,50\n", {}, "no asset is called COWZ"),
        ("Name,Value\nASH,100\nTotal SA,50\n", {}, "no asset is called Total SA"),
        ("Symbol,Value\nASH,100\nELM,\n", {}, "the position in ELM is missing"),
        ("Symbol,Value\nASH,100\n,70\n", {}, "70 has no name"),
        ("Symbol,Weight\nASH,60%\nELM,40\n", {}, "ELM has no % sign"),
        ("Symbol,Value\nASH,100\nCHF,50\n", {}, "no asset is called CHF"),
        ("Fund,Ticker,Weight\nASH,AAA,60\nASH,BBB,40\n", {}, "no asset is called AAA, BBB"),
        ("Symbol,Weight,Shares\nASH,0.6,10\nELM,,10\n", {}, "the position in ELM is missing"),
        ("Symbol,Value\nCash,100\n", {}, "nothing is at risk"),
        ("Symbol,Value\nASH,100\n", {"leave_out": "ELM"}, "no holding is called ELM"),
        ("Symbol,Value\nASH,100\nNEW,1\n", {"proxy": "NEW=DAX"}, "proxy: no asset is called DAX"),
        ("Symbol,Value\nASH,100\n", {"exchange_rates": "JPY=0.01"}, "no position in JPY"),
    ],
)
def test_what_is_unclear_is_refused(text, options, message, panel, write):
    with pytest.raises(InputError, match=message):
        book_of(write(text), panel, **options)
