import numpy as np
import pandas as pd
import pytest
import torch

import odni_torch as odni

RETURNS = odni.demo_market()[0].iloc[:1200, [0, 3, 4, 8]].set_axis(list("ABCD"), axis=1)


def test_bad_columns_are_named_and_leave_the_others_alone():
    short = RETURNS["A"].where(np.arange(1200) > 1170)
    table = RETURNS.assign(flat=0.0, void=np.nan, short=short, level=100 * np.exp(RETURNS["B"].cumsum()))
    with pytest.warns(
        odni.OdniWarning, match="flat .constant.*void .empty.*short .too few.*level .looks like price"
    ):
        network = odni.infer(table)
    pd.testing.assert_frame_equal(network.pairs(), odni.infer(RETURNS).pairs())


@pytest.mark.parametrize("between", [np.nan, 0.0])
def test_a_weekly_series_among_daily_ones_is_set_aside_by_name(between):
    weekly = RETURNS["A"].rolling(5).sum().where(np.arange(1200) % 5 == 4, between)
    with pytest.warns(odni.OdniWarning, match="weekly .cannot be tested"):
        network = odni.infer(RETURNS.assign(weekly=weekly))
    assert network.assets.tolist() == list("ABCD")
    with pytest.raises(odni.InputError, match="weekly was set aside"):
        network.edges(target="weekly")


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.iloc[::-1],
        lambda table: table.set_axis(table.index.strftime("%Y-%m-%d")).iloc[::-1],
        lambda table: table.astype("Float64"),
        lambda table: table * 100,
        lambda table: table.to_numpy(),
        lambda table: table.to_numpy()[::-1].copy()[::-1],
        lambda table: torch.tensor(table.to_numpy(), requires_grad=True),
    ],
)
def test_every_form_of_one_table_gives_one_network(form):
    figures = ["weight", "events", "p_value"]
    np.testing.assert_allclose(
        odni.infer(form(RETURNS)).pairs()[figures], odni.infer(RETURNS).pairs()[figures], rtol=1e-4
    )


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (RETURNS[:40], {}, "40 rows are too few"),
        (RETURNS, {"tail": 0.001}, "too few"),
        (RETURNS[["A"]], {}, "at least two assets"),
        (RETURNS["A"], {}, "at least two assets"),
        (RETURNS[["A"]].assign(flat=1.0), {}, "fewer than two usable assets remain: flat"),
        (RETURNS[["A", "B", "A"]], {}, "duplicate column names: A"),
        (RETURNS.assign(C=np.inf), {}, "column C of returns is infinite"),
        (np.exp(RETURNS.cumsum()), {}, "price levels"),
        (RETURNS.reset_index(), {}, "column date of returns is not numeric"),
        (pd.concat([RETURNS, RETURNS[:1]]), {}, "more than one row for 2005-01-03"),
        (RETURNS.set_axis(RETURNS.index.strftime("%d/%m/%Y")), {}, "dates that are not ISO"),
        (RETURNS + 1, {}, "no value is negative"),
        ("prices.csv", {}, "read_returns"),
        (RETURNS, {"lag": 5000}, "lag 5000"),
        (RETURNS, {"lag": -1}, "lag is -1"),
        (RETURNS, {"lag": "1-999999999"}, "too many lags"),
        (RETURNS, {"tail": 1.0}, "between 0 and 1"),
        (RETURNS, {"fdr": 5}, "fdr is 5"),
        (RETURNS, {"top": 3, "share": 0.1}, "rival"),
        (RETURNS, {"em_steps": 9}, "em_steps has no effect"),
        (RETURNS, {"top": 2.5}, "top is 2.5, and must be a whole number"),
        (RETURNS, {"adaptive": "perhaps"}, "adaptive is 'perhaps'"),
        (RETURNS, {"tial": 0.1}, "unknown option 'tial' for infer. Use tail"),
        (RETURNS, {"device": "cuda:99"}, "device 'cuda:99' cannot be used"),
        (RETURNS, {"device": "toaster"}, "device 'toaster' cannot be used"),
        (RETURNS, {"sources": ["Z"]}, "no asset is called Z"),
        (RETURNS, {"memory": "1MiB", "lag": "1-9"}, r"needs about \d+MB"),
        (RETURNS, {"controls": RETURNS["A"][:100]}, "control A .* missing on most dates"),
        (RETURNS, {"closes": {"A": "16:00"}}, "no closing time for B, C, D"),
        (RETURNS, {"closes": dict.fromkeys("ABCD", "noon")}, "A: 'noon' is not a time"),
        (RETURNS, {"closes": dict.fromkeys("ABCD", "16:00 Mars/Base")}, "time zone 'Mars/Base' is unknown"),
    ],
)
def test_bad_input_names_the_cause(table, options, cause):
    with pytest.raises(odni.InputError, match=cause):
        odni.infer(table, **options)
