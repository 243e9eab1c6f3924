"""Shocks, replays and reverse tests, against plain arithmetic."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import odni_torch as odni
from odni_torch.cli.app import main
from odni_torch.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.errors.OdniWarning")

BOOK = {"ASH": 60_000, "ELM": -20_000, "WILD": 10_000}
AMOUNTS = pd.Series(BOOK)


@pytest.fixture(scope="module")
def prices(books):
    return pd.read_csv(books / "prices.csv", index_col=0, parse_dates=True)


@pytest.fixture(scope="module")
def model(panel):
    return odni.fit_risk(panel)


def past_only(data, portfolio=BOOK, **scenario):
    return odni.stress(data, portfolio=portfolio, next_day=False, **scenario)


def read(prices, tmp_path):
    prices.to_csv(tmp_path / "prices.csv")
    return odni.read_panel(tmp_path / "prices.csv")


def table_of(columns):
    table = pd.DataFrame(columns)
    return odni.to_returns(
        table.set_axis(pd.bdate_range("2010-01-04", periods=len(table))), kind="log_returns"
    )


@pytest.mark.parametrize(
    ("replay", "start", "end"),
    [
        (("2021-03-01", "2021-06-30"), "2021-03-01", "2021-06-30"),
        ("2021-01-04..2021-02-07", "2021-01-04", "2021-02-05"),
        ("2021-03-08", "2021-03-05", "2021-03-08"),
        ("2021-04", "2021-03-31", "2021-04-30"),
    ],
)
def test_a_replay_is_arithmetic_on_the_prices(replay, start, end, panel, prices):
    result = past_only(panel, replay=replay)
    changes = prices.loc[start:end, list(BOOK)] / prices.loc[start, list(BOOK)] - 1
    path, row = changes @ AMOUNTS, result.summary().iloc[0]
    assert result.pnl == pytest.approx(path.iloc[-1])
    assert (row["worst_pnl"], row["worst_date"]) == (pytest.approx(path.min()), path.idxmin())
    held = result.holdings.set_index("asset")
    assert held["move"].to_dict() == pytest.approx(changes.iloc[-1].to_dict())
    np.testing.assert_allclose(held["pnl"], held["amount"] * held["move"])


def test_simple_and_log_returns_replay_as_their_prices_do(panel, prices):
    dates = ("2021-03-01", "2021-06-30")
    for returns in (prices.pct_change().iloc[1:], odni.to_returns(prices)):
        assert past_only(returns, replay=dates).pnl == pytest.approx(past_only(panel, replay=dates).pnl)


def test_a_replay_keeps_the_moves_over_holidays_gaps_and_nights(prices, tmp_path):
    gappy = prices.copy()
    gappy.iloc[100:160, 0] = gappy.iloc[[50, 200], 1] = np.nan
    expected = (gappy.ffill().iloc[200] / gappy.ffill().iloc[50] - 1)[list(BOOK)] @ AMOUNTS
    assert past_only(read(gappy, tmp_path), replay=gappy.index[[50, 200]]).pnl == pytest.approx(expected)

    days = pd.bdate_range("2024-03-04", periods=10)
    bars = prices.set_axis([day + pd.Timedelta(minutes=570 + 5 * bar) for day in days for bar in range(40)])
    expected = (bars.loc["2024-03-12"].iloc[-1] / bars.loc["2024-03-05"].iloc[-1] - 1)[list(BOOK)] @ AMOUNTS
    assert past_only(read(bars, tmp_path), replay=("2024-03-05", "2024-03-12")).pnl == pytest.approx(expected)


@pytest.mark.parametrize(("absent", "ends"), [(slice(50, 110), [45, 115]), (slice(110), [110, 115])])
def test_an_empty_bar_within_an_absence_changes_no_replay(absent, ends, prices, tmp_path):
    """In a gap, and before a listing."""
    days = pd.bdate_range("2024-03-04", periods=10)
    bars = prices.set_axis([day + pd.Timedelta(minutes=570 + 5 * bar) for day in days for bar in range(40)])
    bars = bars.copy()
    bars.iloc[absent, 0] = np.nan
    bars.drop(bars.index[70]).to_csv(tmp_path / "bars.csv")
    panel, (start, end) = odni.read_panel(tmp_path / "bars.csv", frequency="5min"), bars.index[ends]
    expected = (bars.loc[end] / bars.loc[start] - 1)[list(BOOK)] @ AMOUNTS
    assert past_only(panel, replay=(start, end)).pnl == pytest.approx(expected)


def test_by_default_the_worst_day_week_and_month_are_replayed(panel, prices):
    result = past_only(panel)
    lengths = {"Worst day": 1, "Worst week": 5, "Worst month": 21}
    expected = {name: (prices[list(BOOK)].pct_change(rows) @ AMOUNTS).min() for name, rows in lengths.items()}
    assert result.pnl.to_dict() == pytest.approx(expected)
    assert f"lose {-min(expected.values()):,.0f}" in result.finding()


def test_a_deeper_trough_in_a_milder_scenario_is_named():
    returns = table_of({"A": np.r_[0.01, -0.3, 0.3, -0.1, np.tile([0.01, -0.01], 20)]})
    dates = returns.index
    scenarios = {"Dip": {"replay": dates[[0, 2]]}, "Fall": {"replay": dates[[2, 3]]}}
    result = past_only(returns, {"A": 10_000}, scenarios=scenarios)
    assert "is “Fall”" in result.finding() and "“Dip” ends better than the worst scenario" in str(result)


def test_a_holding_without_prices_then_is_estimated_and_named():
    rng = np.random.default_rng(0)
    sector, others = rng.normal(0, 0.01, 600), rng.normal(0, 0.01, (600, 30))
    sector[100:110] = -0.03
    young = 2 * sector + rng.normal(0, 0.002, 600)
    returns = table_of(
        {"SECTOR": sector, "YOUNG": np.r_[np.full(540, np.nan), young[540:]], **dict(enumerate(others.T))}
    )
    result = past_only(returns, {"YOUNG": 1000, "SECTOR": 3000}, replay=returns.index[[99, 109]])
    held = result.holdings.set_index("asset")
    assert held["move"]["YOUNG"] == pytest.approx(np.expm1(-0.6), rel=0.05)
    assert held["basis"].to_dict() == {"YOUNG": "estimated", "SECTOR": "own prices"}
    assert "YOUNG, 25.0% of the book" in " ".join(result.notes())


def test_a_shock_shows_history_beside_recent_correlations():
    """Bonds hedge stocks for years, and then fall with them."""
    rng = np.random.default_rng(1)
    stocks = rng.standard_t(5, 3000) * np.where(np.arange(3000) < 2600, 0.01, 0.003)
    bonds = np.where(np.arange(3000) < 2600, -0.4, 0.4) * stocks + rng.normal(0, 0.0005, 3000)
    result = past_only(table_of({"S": stocks, "B": bonds}), {"S": 60_000, "B": 40_000}, shock={"S": "-10%"})
    row, worst_days = result.moves.set_index("asset").loc["B"], np.argsort(stocks)
    slope = bonds[worst_days[:150]].sum() / stocks[worst_days[:150]].sum()
    assert row["historical"] == pytest.approx(0.9**slope - 1) and row["recent"] < -0.025
    assert (row["extreme_rose"], row["extreme_mean"]) == (
        10,
        pytest.approx(np.expm1(bonds[worst_days[:10]]).mean()),
    )
    assert result.pnl == pytest.approx(-6000 + 40_000 * row["move"])
    assert result.finding().startswith(f"If S fell by 10.0% in a day, the book would lose {-result.pnl:,.0f}")
    assert "150 trading days since" in " ".join(result.notes())


def test_several_shocks_pass_on_what_each_adds():
    a, b, noise = np.random.default_rng(2).normal(0, 0.01, (3, 3000))
    returns = table_of({"A": a, "B": 0.6 * a + b, "C": 0.5 * a - (0.6 * a + b) + 0.05 * noise})
    result = past_only(returns, {"C": 1}, shock={"A": -0.04, "B": 0.02})
    assert np.log1p(result.pnl) == pytest.approx(-0.04, rel=0.06)


@pytest.mark.parametrize(
    ("book", "loss"), [(BOOK, 9000), (BOOK, 150_000), ({"ASH": 5e4, "ELM": 5e4}, 97_000)]
)
def test_a_reverse_test_finds_the_nearest_moves_that_lose_so_much(book, loss, panel, model):
    result = odni.stress(panel, portfolio=book, loss=loss, model=model, next_day=False)
    assert result.pnl == pytest.approx(-loss)
    draws = np.log1p(odni.predict(panel, portfolio=book, model=model).scenarios()[list(book)].to_numpy(float))
    precision, amounts = np.linalg.inv(draws.T @ draws), np.array(list(book.values()))
    moves = np.log1p(result.holdings.set_index("asset")["move"][list(book)].to_numpy())
    loses = {"type": "eq", "fun": lambda r: np.expm1(r) @ amounts / loss + 1}
    best = minimize(lambda r: r @ precision @ r, -0.1 * np.sign(amounts), constraints=loses, tol=1e-10)
    np.testing.assert_allclose(moves, best.x, atol=2e-3)


@pytest.mark.parametrize("next_day", [True, False])
def test_a_reverse_test_warns_of_its_model(next_day, prices, model):
    earlier = odni.to_returns(prices.iloc[:300])
    result = odni.stress(earlier, portfolio=BOOK, loss=5000, model=model, next_day=next_day)
    assert "it has seen what came next" in " ".join(result.problems)


def test_a_crash_is_described_by_the_tail_of_the_model(panel, tmp_path):
    model = odni.fit_risk(panel, tail=0.3)
    odni.stress(panel, portfolio=BOOK, shock={"ASH": "-5%"}, model=model).save(tmp_path)
    result = odni.load(tmp_path)
    assert "A crash is one of an asset's worst 15% of moves" in str(result)
    assert "best 15%" in result.columns()["upper"].meaning


def test_a_short_cannot_be_made_to_lose_just_any_amount(panel, model):
    with pytest.raises(InputError, match="cannot be reached by any moves"):
        odni.stress(panel, portfolio=BOOK, loss=1e12, model=model)


def test_a_fraction_is_no_loss_of_money(panel):
    with pytest.raises(InputError, match="write a share of it as 5%"):
        past_only(panel, loss=0.05)


def test_the_next_day_follows_the_links():
    book = {"London": 600_000, "Tokyo": 400_000}
    result = odni.stress(odni.load_indices(), portfolio=book, shock={"New York": "-5%"})
    tokyo, row = result.next_day.set_index("asset").loc["Tokyo"], result.summary().iloc[0]
    assert tokyo["lower"] > 0.4 > 0.1 > tokyo["lower_actual"] and tokyo["mean"] < -0.01
    assert row["next_var"] > 2 * result.var and row["next_mean"] < 0
    assert "Tokyo's chance of a crash" in result.finding()


def test_a_replay_of_every_row_has_a_next_day_though_the_last_is_incomplete(prices):
    returns = prices.iloc[:350].pct_change().iloc[1:]
    returns.iloc[-1, 1:] = np.nan
    result = odni.stress(returns, portfolio=BOOK, replay=("2021-01", returns.index[-1]))
    row = result.summary().iloc[0]
    assert row["rows"] == len(returns) and row["next_var"] > 0


def test_too_few_rows_for_a_model_still_give_the_replay(prices):
    result = odni.stress(odni.to_returns(prices.iloc[:40]), portfolio=BOOK)
    assert len(result.pnl) == 3 and "no forecast for the next" in " ".join(result.notes())


def test_the_command_makes_one_table_of_a_file_of_scenarios(books, panel, write, tmp_path, capsys):
    scenarios = write(
        '["Spring"]\nreplay = [2021-03-01, 2021-06-30]\n'
        '["Oak <b>falls</b>"]\nshock = { OAK.B = "-20%" }\n'
        '["Limit"]\nloss = "5%"\n',
        "scenarios.toml",
    )
    book, out = books / "07_broker.csv", tmp_path / "out"
    main(f"stress {books / 'prices.csv'} --portfolio {book} --scenarios {scenarios} --out {out}".split())
    printed, result = capsys.readouterr().out, odni.load(out)
    assert list(result.pnl.index) == ["Spring", "Oak <b>falls</b>", "Limit"]
    assert result.pnl["Spring"] == pytest.approx(past_only(panel, book, replay="2021-03-01:2021-06-30").pnl)
    assert result.pnl["Limit"] == pytest.approx(-0.05 * 29_000)
    assert (
        printed.startswith(result.finding()) and "Current Value: 23,000 USD gross and 29,000 net" in printed
    )
    assert json.loads((out / "run.json").read_text())["book"]["cash"] == 6000
    assert "<b>falls" not in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"shock": {"DAX": "-5%"}}, "no asset is called DAX"),
        ({"shock": {"ASH": -10}}, "beyond sense"),
        (
            {"replay": ("2008-09-01", "2021-06-30")},
            "outside the data. The data run from 2021-01-04 to 2022-07-15",
        ),
        ({"replay": ("2022-07-01", "2022-08-01")}, "outside the data"),
        ({"replay": ("2021-06-30", "2021-03-01")}, "ends before it starts"),
        ({"replay": ("03/04/2021", "2021-06-30")}, "is not a date"),
        ({"replay": "2021-03-06"}, "holds no move"),
        ({"loss": 1000}, "cannot be reached: the book loses 1,000.00 if every price falls to 0"),
        ({"loss": -5}, "must be a positive amount"),
        ({"scenarios": {"Mine": {"shok": "ASH=-5%"}}}, "the scenario 'Mine' has shok"),
        ({"scenarios": {"Mine": {"replay": "1999"}}}, "the scenario 'Mine': replay 1999 reaches outside"),
    ],
)
def test_bad_scenarios_are_refused(scenario, message, panel):
    with pytest.raises(InputError, match=message):
        past_only(panel, {"ASH": 1000}, **scenario)
