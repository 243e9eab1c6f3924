"""Every verb is called in one way, and gives one kind of result."""

import dataclasses
import inspect
import json
import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import odni_torch as odni
from odni_torch.results.archive import read_arrays
from odni_torch.results.loading import KINDS

RETURNS = odni.demo_market()[0].iloc[:800, [0, 3, 4, 7, 8]].set_axis(["A", "=B", "NA", "007", "日経"], axis=1)
# Each verb that takes returns, with options that keep it quick.
ON_RETURNS = {
    "infer": {},
    "validate": {"surrogates": 3, "retests": 1, "bootstrap": 2},
    "systemic": {},
    "connectedness": {},
    "fit_risk": {},
    "predict": {"crash": "A"},
    "walk_forward": {"first": 700},
    "monitor": {"window": 600},
    "stress": {"portfolio": {"A": 6000, "NA": -4000}, "shock": {"=B": "-5%"}},
    "compare": {"before": tuple(RETURNS.index[[0, 399]]), "during": tuple(RETURNS.index[[400, -1]])},
}
OTHERS = {
    "learn_dag": lambda: odni.learn_dag(RETURNS >= 0),
    "forecast_index": lambda: odni.forecast_index(
        RETURNS.iloc[:90, 1:3].abs().set_axis(["density", "distance"], axis=1), RETURNS["A"], placebos=2
    ),
    "monte_carlo": lambda: odni.monte_carlo(runs=3, simulation={"assets": 4, "length": 400}),
}
LABELLED = [*ON_RETURNS, *OTHERS]
FUNCTIONS = [name for name in odni.__all__ if name.islower() and not name.startswith("_")]
COMMANDS = {
    "demo": "",
    "inspect": "prices.csv",
    "infer": "prices.csv --out out",
    "validate": "prices.csv --surrogates 2 --bootstrap 0 --out out",
    "systemic": "prices.csv --out out",
    "connectedness": "prices.csv --out out",
    "predict": "prices.csv --out out",
    "stress": "prices.csv --portfolio A=6000,NA=-4000 --out out",
    "compare": "prices.csv --before {:%F} {:%F} --during {:%F} {:%F} --out out".format(
        *RETURNS.index[[1, 399, 400, -1]]
    ),
    "monitor": "prices.csv --window 700 --out out",
    "forecast": "indicators.csv prices.csv --assets A --placebos 2 --out out",
    "simulate": "--length 50 --out out",
    "run": "study.toml --out out",
}


@cache
def result_of(name):
    return OTHERS[name]() if name in OTHERS else getattr(odni, name)(RETURNS, **ON_RETURNS[name])


def assert_same(first, second):
    assert type(first) is type(second)
    assert first.finding() == second.finding()
    assert first.notes() == second.notes()
    pd.testing.assert_frame_equal(pd.DataFrame(first.summary()), pd.DataFrame(second.summary()))
    for name, table in first.tables().items():
        pd.testing.assert_frame_equal(table, second.tables()[name], check_freq=False, obj=name)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_explicit_typed_and_documented_keywords(name):
    function = getattr(odni, name)
    parameters, manual = inspect.signature(function).parameters.values(), inspect.getdoc(function)
    assert not [each for each in parameters if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    assert not [each.name for each in parameters if each.annotation is each.empty]
    assert "\nReturns\n-------" in manual and "\nExamples\n--------" in manual
    described = {line.split(" :")[0] for line in manual.splitlines()}
    assert not [each.name for each in parameters if each.name not in described]


@pytest.mark.parametrize("name", ON_RETURNS)
def test_a_verb_takes_a_dataset_and_the_usual_resources(name, tmp_path):
    RETURNS.to_csv(tmp_path / "returns.csv")
    dataset = dataclasses.replace(odni.read_panel(tmp_path / "returns.csv"), returns=RETURNS)
    result = getattr(odni, name)(dataset, **ON_RETURNS[name], device="cpu", memory="1GB", progress=False)
    assert result.finding() == result_of(name).finding()
    assert (result.provenance.inputs[0]["name"], result.provenance.device) == ("returns.csv", "cpu")


@pytest.mark.parametrize("name", LABELLED)
def test_a_verb_refuses_an_option_that_it_lacks(name):
    with pytest.raises(odni.InputError, match="unknown option 'colour'"):
        getattr(odni, name)(RETURNS, colour="red")


@pytest.mark.parametrize("name", ON_RETURNS)
def test_what_is_set_aside_warns_once_and_stays_in_the_result(name):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        result = getattr(odni, name)(RETURNS.assign(FLAT=0.0), **ON_RETURNS[name])
    assert [str(each.message) for each in raised] == list(result.problems)
    assert "FLAT" in " ".join(result.problems)
    assert set(result.problems) <= set(result.notes())


@pytest.mark.parametrize("name", LABELLED)
def test_a_result_speaks_saves_and_loads(name, tmp_path):
    result = result_of(name)
    assert isinstance(result, odni.Result) and type(result) is getattr(odni, KINDS[result.kind])
    assert result.finding().endswith(".") and str(result).startswith(result.finding())
    result.save(tmp_path)
    header = json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))
    assert (header["kind"], header["format_version"]) == (result.kind, result.format_version)
    assert header["finding"] == result.finding() and header["versions"]["odni_torch"] == odni.__version__
    assert {path.name for path in tmp_path.iterdir() if path.is_file()} - {"run.json"} <= set(header["files"])
    assert {file for file in header["files"] if "/" not in file} <= {*result.files, result.archive_name()}
    assert_same(result, odni.load(tmp_path))


@pytest.mark.parametrize("name", LABELLED)
def test_a_result_draws_itself(name, tmp_path):
    result = result_of(name)
    assert "Made by odni_torch" in result.report(tmp_path / "page.html").read_text(encoding="utf-8")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        assert np.ravel(result.plot())[0].has_data()
    pyplot.close("all")


def tables_of(result):
    """Every table or array that a public attribute, or a method called with no arguments, hands out."""
    for name in dir(result):
        if name.startswith("_") or name in ("plot", "report"):
            continue
        value = getattr(result, name)
        if inspect.ismethod(value):
            required = [
                each for each in inspect.signature(value).parameters.values() if each.default is each.empty
            ]
            value = None if required else value()
        for each in value.values() if isinstance(value, dict) else [value]:
            if isinstance(each, pd.DataFrame | pd.Series | np.ndarray) and each.size:
                yield each


@pytest.mark.parametrize("name", LABELLED)
def test_editing_a_table_never_changes_the_result(name):
    result = result_of(name)
    before = [table.copy() for table in tables_of(result)]
    for table in tables_of(result):
        if isinstance(table, np.ndarray):
            table.fill(0)
        else:
            table.iloc[0] = table.iloc[-1]
            table.index = range(1, len(table) + 1)
    assert len(before) > 1
    for then, now in zip(before, tables_of(result), strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(now), pd.DataFrame(then))


@pytest.mark.parametrize("name", ON_RETURNS)
def test_a_verb_neither_edits_its_input_nor_follows_later_edits(name, tmp_path):
    values = RETURNS.to_numpy().copy(order="F")
    table = pd.DataFrame(values, RETURNS.index, RETURNS.columns, copy=False)
    result = getattr(odni, name)(table, **ON_RETURNS[name])
    np.testing.assert_array_equal(values, RETURNS)
    result.save(tmp_path / "before")
    values.fill(0)
    result.save(tmp_path / "after")
    before, after = (read_arrays(tmp_path / each / result.archive_name()) for each in ("before", "after"))
    np.testing.assert_equal(after, before)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_prints_one_json_object(command, odni_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (100 * np.exp(RETURNS.cumsum())).to_csv("prices.csv")
    RETURNS.iloc[:90, 1:3].abs().set_axis(["density", "distance"], axis=1).to_csv("indicators.csv")
    (tmp_path / "study.toml").write_text("runs = 2\n[simulation]\nassets = 3\nlength = 300\n")
    status, printed, message = odni_command(command, *COMMANDS[command].split(), "--json")
    assert status == 0, message
    finding = json.loads(printed, parse_constant=pytest.fail)["finding"]
    if command not in ("demo", "inspect", "simulate"):
        assert odni.load("out").finding() == finding


def test_no_command_is_left_out(odni_command):
    from odni_torch.cli.app import build_app

    assert {name for name in build_app() if not name.startswith("-")} == set(COMMANDS)


def test_calls_on_tables_in_memory_never_load_the_file_reader():
    code = f"""
import sys, odni_torch as odni
from pandas import Timestamp
returns = odni.demo_market()[0].iloc[:800, :3].set_axis(["A", "=B", "NA"], axis=1)
for name, options in {ON_RETURNS}.items():
    getattr(odni, name)(returns, **options).finding()
odni.to_returns(odni.load_fx())
sys.exit("odni_torch.reading" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
