import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch

import odni_torch as odni


def chain(runs, generator, strength=0.7):
    """Each of four assets follows the one before it."""
    returns = torch.randn(runs, 1200, 4, generator=generator)
    returns[:, 1:, 1:] += strength * returns[:, :-1, :-1].clone()
    return returns, torch.ones(3).diag(-1)


def lagged(y):
    return (y[:, 1:].mT @ y[:, :-1]).abs()


def test_the_users_links_are_recovered_and_the_result_is_saved(tmp_path):
    study = odni.monte_carlo(runs=6, generator=chain, grids={"lags": {"lag": [1, 3]}}, out=tmp_path)
    right, wrong = study.summary().query("method == 'odni_fdr'")["recall"]
    assert right > 0.8 and wrong < 0.2
    assert (study.options.generator, study.options.simulation, study.example_assets) == ("chain", None, 4)
    assert "fitted" not in " ".join(study.notes())
    assert odni.load(tmp_path).finding() == study.finding()
    assert study.report(tmp_path / "report.html").is_file()


def test_a_run_depends_on_the_seed_and_its_number_alone():
    def thresholds(**changes):
        study = odni.monte_carlo(**{"runs": 120, "generator": chain, "methods": [lagged]} | changes)
        return study.runs["threshold"]

    whole = thresholds()
    assert whole.is_unique
    pd.testing.assert_series_equal(thresholds(memory="1MiB"), whole)
    pd.testing.assert_series_equal(thresholds(runs=7), whole[:7])
    assert not thresholds(seed=1).isin(whole).any()


def test_a_changed_generator_does_not_resume(tmp_path):
    def stop(y):
        if len(y) > 1 and list(tmp_path.rglob("*.npz")) and armed:
            raise KeyboardInterrupt
        return lagged(y)

    study, armed = {"runs": 20, "methods": [stop], "memory": "1MiB"}, True
    with pytest.raises(KeyboardInterrupt):
        odni.monte_carlo(generator=partial(chain, strength=0), out=tmp_path, **study)
    armed = False
    assert odni.monte_carlo(generator=partial(chain, strength=1), out=tmp_path, **study).runs["f1"].min() == 1


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (lambda runs, _: chain(runs, None), "cannot be repeated"),
        (lambda runs, _: chain(runs, torch.Generator().manual_seed(0)), "ignores its seed"),
    ],
)
def test_randomness_from_elsewhere_is_noticed(generator, message):
    with pytest.warns(odni.OdniWarning, match=message):
        odni.monte_carlo(runs=2, generator=generator, methods=[lagged])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"generator": lambda runs: None}, r"TypeError.*\(runs, generator\)"),
        ({"generator": lambda runs, source: chain(1, source)}, r"\(1, 1200, 4\).*runs=50"),
        ({"generator": lambda runs, source: chain(runs, source)[::-1]}, "gave shapes"),
        ({"generator": partial(chain, strength=torch.inf)}, "infinite"),
        ({"generator": chain, "simulation": {"assets": 4}}, "assets has no effect"),
        ({"generator": chain, "grids": {"a": {"length": [300]}}}, "length has no effect"),
        ({"generator": "garch"}, "unknown generator.*module:function"),
        ({"generator": "absent_module:chain"}, "Check that it imports"),
    ],
)
def test_a_bad_generator_is_named_with_its_fault(options, message):
    with pytest.raises(odni.InputError, match=message):
        odni.monte_carlo(runs=2, methods=[lagged], **options)


def test_a_built_in_generator_goes_by_its_name():
    study = odni.monte_carlo(runs=1, generator="factor", methods=[lagged], simulation={"length": 200})
    assert study.options.simulation == odni.SimulationOptions(generator="factor", length=200)


def test_the_command_takes_a_generator_from_the_current_folder(odni_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_market.py").write_text(Path(__file__).read_text())
    flags = ["--generator", "own_market:chain", "--runs", 3, "--methods", "odni", "--no-figures"]
    assert odni_command("run", "benchmark", *flags)[0] == 0
    expected = odni.monte_carlo(runs=3, generator=chain, methods=["odni"])
    pd.testing.assert_frame_equal(odni.load("results/benchmark").runs, expected.runs)
