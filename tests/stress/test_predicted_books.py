"""What `predict` says of a book, and its what-if beside `stress`."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.cli.app import main
from odni_torch.report.views import page_of

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.errors.OdniWarning")


@pytest.fixture(scope="module")
def model(panel):
    return odni.fit_risk(panel)


def var_of(result):
    return result.risk.query("asset == 'portfolio' and level == 0.01")["var"].item()


@pytest.mark.parametrize(
    ("name", "options", "amounts"),
    [
        ("02_quantity", {}, {"ASH": 25671, "FIR": 204}),
        ("03_side", {}, {"ASH": 50000, "ELM": -50000}),
        ("04_currency", {"exchange_rates": "JPY=1/150"}, {"ASH": 10000, "ELM": 10000}),
        ("05_weighted_cost", {}, {"ASH": 10000, "ELM": 30000}),
        ("06_two_lots", {}, {"ASH": 20000, "ELM": 20000}),
        ("07_broker", {}, {"ASH": 14000, "OAK-B": 9000}),
        ("17_fund_holdings", {"leave_out": "TINY"}, {"ASH": 0.4, "ELM": 0.3, "OAK-B": 0.2, "FIR": 0.099}),
    ],
)
def test_a_file_has_the_risk_of_its_right_amounts(name, options, amounts, books, panel, model):
    result = odni.predict(panel, model=model, portfolio=books / f"{name}.csv", **options)
    scenarios = result.scenarios()[list(amounts)]
    assert var_of(result) == pytest.approx(-(scenarios @ pd.Series(amounts)).quantile(0.01), rel=0.01)
    assert result.finding().startswith(
        f"The book has a 1 in 100 chance of losing more than {result.book.text(var_of(result))} "
    )
    assert f"read from the column {result.book.column}" in str(result)


def test_a_hedged_book_has_the_risk_that_its_own_past_shows(books, panel, model):
    """These returns are close to normal and steady, so the right figure is near 2.33 deviations of the profit."""
    profit = np.expm1(panel.returns) @ pd.Series({"ASH": 5e4, "ELM": -5e4}).reindex(
        panel.returns.columns, fill_value=0
    )
    result = odni.predict(panel, model=model, portfolio=books / "03_side.csv")
    assert 2.326 * profit.std() < var_of(result) < 1.25 * 2.326 * profit.std()


def test_a_long_loses_less_than_it_holds_and_a_short_is_hurt_by_a_rise(panel, model):
    long, short = (
        odni.predict(panel, model=model, portfolio={"WILD": size}, horizon=20) for size in (1e4, -1e4)
    )
    wild = long.risk.query("asset == 'WILD' and level == 0.01")["var"].item()
    assert var_of(long) == pytest.approx(-1e4 * np.expm1(-wild), rel=0.001) and var_of(short) > var_of(long)
    assert f"has a 1 in 100 chance of rising by more than {var_of(short) / 1e4:.1%}" in short.finding()


def test_cash_has_no_risk_and_weights_give_a_percentage(books):
    data = odni.read_panel(books / "08_cash_column.csv")
    result = odni.predict(data, portfolio="ASH=0.5,ELM=0.3,CASH=0.2")
    assert var_of(result) == pytest.approx(var_of(odni.predict(data, portfolio="ASH=0.5,ELM=0.3")))
    assert f"more than {var_of(result):.2%} " in result.finding()


def test_a_new_listing_is_estimated_and_not_left_out(books, panel, model):
    book = {"ASH": 5000, "WILD": 5000}
    result = odni.predict(odni.read_panel(books / "09_new_listing.csv"), portfolio=book)
    assert var_of(result) == pytest.approx(var_of(odni.predict(panel, model=model, portfolio=book)), rel=0.2)
    assert result.estimated == ("WILD",) and "WILD (an estimate)" in result.finding()
    assert "WILD (69 returns), 50.0% of the book" in result.problems[0]


def test_one_asset_gets_a_forecast(books):
    result = odni.predict(odni.read_panel(books / "18_one_asset.csv"))
    assert 0.022 < result.risk["var"][0] < 0.036 and "likeliest" not in result.finding()


@pytest.mark.parametrize("verb", [odni.predict, odni.stress])
def test_a_holding_without_sound_losses_is_refused_by_name(verb, panel):
    with pytest.raises(odni.InputError, match="ELM is in pence"):
        verb(dataclasses.replace(panel, loss_doubts={"ELM": "ELM is in pence."}), portfolio={"ELM": 1})
    frozen = dataclasses.replace(panel, returns=panel.returns.assign(ELM=0.0))
    with pytest.raises(odni.InputError, match=r"ELM \(constant\), 50.0% of the book.*--proxy") as refusal:
        verb(frozen, portfolio={"ASH": 1, "ELM": 1})
    assert "leave" not in str(refusal.value).lower()


def test_a_saved_model_gives_no_forecast_of_a_series_in_doubt(panel, model):
    result = odni.predict(dataclasses.replace(panel, loss_doubts={"ELM": "ELM is in pence."}), model=model)
    assert set(result.risk.loc[result.risk["var"].isna(), "asset"]) == {"ELM"} and "ELM" in result.problems[0]


def test_an_asset_that_is_not_held_comes_last_and_is_no_warning(panel, model):
    data = dataclasses.replace(panel, loss_doubts={"ELM": "ELM is in pence."})
    result = odni.predict(data, model=model, portfolio={"ASH": 1})
    assert "ELM" in result.notes()[-1] and "ELM" not in " ".join(result.problems)


def test_the_last_days_profit_stands_beside_the_forecast_from_the_day_before(panel, model):
    book, returns = {"ASH": 60_000, "ELM": -20_000}, panel.returns.copy()
    before = var_of(odni.predict(returns[:-1], model=model, portfolio=book))
    for move, is_breach in ((-0.001, False), (-0.2, True)):
        returns.iloc[-1, 0] = move
        result = odni.predict(
            dataclasses.replace(panel, returns=returns), model=model, portfolio=book, horizon=3
        )
        profit = np.expm1(returns.iloc[-1][list(book)]) @ pd.Series(book)
        assert result.last_row[["pnl", "var"]].iloc[0].tolist() == pytest.approx([profit, before], rel=1e-4)
        assert ("broke the value at risk" in result.finding()) == is_breach


def test_a_what_if_leads_with_the_loss_that_stress_gives(panel, model):
    asked = {"portfolio": {"ASH": 60_000, "ELM": -20_000}, "shock": {"OAK-B": "-10%"}, "model": model}
    what_if, stressed = odni.predict(panel, **asked), odni.stress(panel, **asked)
    assert what_if.on_the_day["pnl"].sum() == pytest.approx(stressed.pnl)
    assert var_of(what_if) == pytest.approx(stressed.summary()["next_var"].item(), rel=1e-4)
    assert f"the book would have lost {-stressed.pnl:,.0f} " in what_if.finding().split(". ")[0]


def test_a_what_if_on_a_book_speaks_of_its_holdings_beside_the_real_forecast(panel, model):
    asked = {"portfolio": {"ASH": 60_000, "ELM": -20_000}, "model": model}
    what_if, plain = odni.predict(panel, shock={"OAK-B": "-10%"}, **asked), odni.predict(panel, **asked)
    assert not re.search("FIR|WILD", " ".join([what_if.finding(), *what_if.notes()]))
    pd.testing.assert_frame_equal(what_if.risk_actual, plain.risk, rtol=1e-12)
    np.testing.assert_allclose(what_if.probabilities["lower_actual"], plain.probabilities["lower"])


@pytest.mark.parametrize("verb", [odni.predict, odni.stress])
def test_a_page_repeats_no_table_that_its_front_shows_whole(verb, panel, model):
    page = page_of(verb(panel, portfolio={"ASH": 6e4, "ELM": -2e4}, shock={"ASH": "-5%"}, model=model), {})
    assert len(page.front) == 2
    assert not {"Holdings", "Profit on the day", "Every scenario"} & {table.title for table in page.tables}


def test_a_what_if_names_a_driver_that_is_in_no_tail_and_the_asset_that_history_disputes():
    noise = np.random.default_rng(0).normal(0, 0.01, (1500, 3))
    noise[:, 1] += 0.4 * noise[:, 0]
    noise[1:, 2] += 0.8 * noise[:-1, 1]
    result = odni.predict(pd.DataFrame(noise, columns=["SPX", "DAX", "NKX"]), crash="SPX")
    assert result.sources.set_index("source")["state"]["DAX"] == "quiet"
    assert "DAX to NKX" in result.finding()

    history = result.history.assign(lower=[0.9, 0.05, result.probabilities["lower"][2]])
    assert "furthest off for SPX" in dataclasses.replace(result, history=history).finding()


def test_a_horizon_of_bars_is_told_in_minutes_and_says_when_it_omits_the_night(tmp_path):
    days = pd.bdate_range("2024-03-04", periods=12)
    stamps = [day + pd.Timedelta(minutes=570 + 5 * bar) for day in days for bar in range(78)]
    moves = np.random.default_rng(0).normal(0, 0.001, (len(stamps), 2))
    pd.DataFrame(100 * np.exp(moves.cumsum(0)), pd.Index(stamps, name="time"), ["A", "B"])[:-3].to_csv(
        tmp_path / "bars.csv"
    )
    data = odni.read_panel(tmp_path / "bars.csv")
    for horizon, span, is_cut in ((1, "5 minutes", False), (6, "30 minutes", True)):
        result = odni.predict(data, portfolio={"A": 1}, horizon=horizon, paths=1000)
        assert f"over the next {span}" in result.finding() and "next bar" not in str(result)
        assert ("leaves out the move over the night" in str(result)) == is_cut


def test_the_command_and_the_head_of_the_page_are_about_the_book(books, tmp_path, capsys):
    options = f"--portfolio {books / '17_fund_holdings.csv'} --proxy TINY=FIR --levels 0.025 --out {tmp_path}"
    main(f"predict {books / 'prices.csv'} {options}".split())
    printed, result = capsys.readouterr().out, odni.load(tmp_path)
    assert "1 in 40 chance" in printed and "VaR 2.5%" in printed and "FIR for TINY" in printed
    assert re.findall(r"^ *(ASH|WILD) ", printed, re.MULTILINE)[-1] == "WILD"
    head = (
        (tmp_path / "report.html")
        .read_text(encoding="utf-8")
        .partition("</header>")[0]
        .partition("<header")[2]
    )
    figures = [result.holdings()["es"][0], result.last_row["var"][0], result.last_row["pnl"][0]]
    assert all(f"{figure:.2%}" in head for figure in figures) and "WILD" not in head.partition("<aside")[0]
