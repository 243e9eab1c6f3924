"""Tables read alike in a terminal and in LaTeX, where names stay text."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.cli.output import table_text
from odni_torch.results import Column, latex
from odni_torch.results.exports import to_json

FORMAT_2 = Path(__file__).resolve().parents[1] / "released" / "format_2"
COLUMNS = {
    "chance": Column("Chance of a 5% fall", "Tomorrow.\n\\input{x}", short="chance", percent=True),
    "amount": Column("Amount", decimals=0),
    "side": Column("Side", words={"NEG": "fall"}),
}
ROWS = pd.DataFrame(
    {
        "asset": [r"S&P_500 \input{x}", 7203, "[^GSPC]--$"],
        "chance": [0.0123, 0.456, np.nan],
        "amount": [1234567.8, -0.2, -50],
        "side": ["NEG", "POS", None],
        "q_value": [1.23e-12, 0.5, 1],
    }
)


def test_a_table_keeps_names_as_text_and_numbers_in_their_columns_formats():
    assert latex.table(ROWS, COLUMNS, 3).splitlines() == [
        r"% Needs \usepackage{booktabs}.",
        r"% Chance of a 5% fall: Tomorrow. \input{x}",
        r"\begin{tabular}{lrrlr}",
        r"\toprule",
        r"Asset & Chance of a 5\% fall & Amount & Side & q-value \\",
        r"\midrule",
        r"S\&P\_500 \textbackslash{}input\{x\} & $1.23\%$ & $1{,}234{,}568$ & fall & $1.2\times10^{-12}$ \\",
        r"7203 & $45.6\%$ & $0$ & POS & $0.500$ \\",
        r"{[}\textasciicircum{}GSPC]-{}-\$ & -- & $-50$ & -- & $1$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
def test_a_date_reads_without_its_midnight_in_any_zone_and_json_keeps_the_offset(zone):
    midnight, noon = (pd.Timestamp(text, tz=zone) for text in ("2020-03-16", "2020-03-16 12:00"))
    assert Column("Date").text(midnight) == "2020-03-16"
    assert Column("Date").text(noon) == str(noon)
    assert json.loads(to_json([midnight, noon])) == [str(midnight) if zone else "2020-03-16", str(noon)]


def test_a_series_may_share_the_name_of_a_column():
    returns = pd.DataFrame(np.random.default_rng(0).standard_normal((300, 2)) / 100, columns=["target", "B"])
    result = odni.connectedness(returns, lags=1, bootstrap=0)
    own, other = result.table.iloc[0, :2]
    assert rf"target & ${own:.1f}$ & ${other:.1f}$" in result.to_latex("table")


def test_a_terminal_takes_headings_formats_and_meanings_from_the_same_columns():
    heading, row, more, *key = table_text(ROWS.iloc[1:], 1, columns=COLUMNS).splitlines()
    assert heading.split() == ["Asset", "chance", "Amount", "Side", "q-value"]
    assert row.split() == ["7203", "45.6%", "0", "POS", "0.500"]
    assert (more, key[0]) == ("... and 1 more", "chance: Tomorrow.")


@pytest.mark.parametrize(
    "name",
    [
        "network",
        "systemic",
        "connectedness",
        "prediction_shock",
        "risk_model",
        "monitor",
        "dag",
        "validation",
        "walk_forward",
        "forecast",
    ],
)
def test_every_table_of_a_result_is_written_with_all_its_rows(name, tmp_path):
    result = odni.load(FORMAT_2 / name)
    tables = {table: rows for table, rows in result.tables().items() if len(rows)}
    assert [path.stem for path in result.save_latex(tmp_path)] == list(tables)
    for table, rows in tables.items():
        text = (tmp_path / f"{table}.tex").read_text(encoding="utf-8")
        lines = [line for line in text.splitlines() if line.endswith(r"\\") and not line.startswith("%")]
        assert [len(re.findall(r"(?<!\\)&", line)) for line in lines] == [rows.shape[1] - 1] * (len(rows) + 1)
        assert not re.findall(r"(?<!\\)[_%#]", "".join(lines))
        assert ("longtable" in text) == (len(rows) > 50)


def test_a_table_too_long_for_any_paper_is_left_out_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("odni_torch.results.result._MOST_LATEX_ROWS", 100)
    with pytest.warns(odni.OdniWarning, match="no LaTeX for ranks"):
        odni.load(FORMAT_2 / "monitor").save_latex(tmp_path)
    assert not (tmp_path / "ranks.tex").exists()


def test_chosen_columns_come_in_their_order_and_an_interval_reads_as_its_figure():
    network = odni.load(FORMAT_2 / "network")
    text = network.to_latex("edges", columns=["target", "source", "pass_through_low"])
    assert r"Target & Source & Pass-through, low \\" in text.splitlines()
    with pytest.raises(odni.InputError, match="no column size"):
        network.to_latex("edges", columns="size")


def test_an_unknown_table_is_refused_with_the_known_ones():
    with pytest.raises(odni.InputError, match="Use edges, nodes"):
        odni.load(FORMAT_2 / "network").to_latex("links")
