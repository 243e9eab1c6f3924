import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import CountSyncs, no_stray_tensors

from odni_torch.errors import InputError
from odni_torch.options.simulation import TriggerOptions
from odni_torch.simulation import MARKETS, SimulationOptions, asset_names, plant, simulate, simulate_batch

CPU = torch.device("cpu")
MIXED = [
    SimulationOptions(assets=5, length=150, **{"burn_in": 20} | each)
    for each in (
        {},
        {"noise": "normal", "density": 0.6, "links": 2},
        {"burn_in": 0, "template": np.eye(5, k=1)},
        {"generator": "factor", "links": 9, "trigger_lag": 2, "jump_sign": "either", "late": 0.4},
        {"generator": "factor", "links": 1, "trigger_probability": 0.9},
        *({"generator": market} for market in (*MARKETS, "last_trade")),
    )
]


def test_a_run_is_the_same_to_the_bit_alone_and_in_a_mixed_batch():
    with no_stray_tensors():
        batch = simulate_batch(MIXED, range(len(MIXED)), 7, CPU)
    for number, run in enumerate(MIXED):
        alone = simulate_batch([run], [number], 7, CPU)
        np.testing.assert_array_equal(batch.returns[number], alone.returns[0])
        assert torch.equal(batch.graph[number], alone.graph[0])


def test_draws_depend_on_seed_setting_and_number_only():
    def draw(**options):
        return simulate("factor", **{"assets": 3, "length": 2000, "runs": 9} | options).returns

    y = draw(df=5)
    assert torch.equal(y, draw(df=5.0, memory="1MiB"))
    assert torch.equal(y[:2], draw(df=np.float32(5), length=np.int64(2000), runs=2))
    for other in (y[1], draw(df=5, seed=1)[0], draw(df=5.01)[0]):
        assert abs(np.corrcoef(y[0, :, 0], other[:, 0])[0, 1]) < 0.1


@pytest.mark.parametrize("generator", ["cross_garch", "regimes"])
def test_the_work_of_the_host_does_not_grow_with_the_batch(generator):
    counts = []
    for runs in (2, 20):
        with CountSyncs() as count:
            options = SimulationOptions(
                generator=generator, assets=3, length=60, burn_in=0, links=2, late=0.3
            )
            simulate_batch([options] * runs, range(runs), 0, CPU)
        counts.append((count.syncs, count.operations))
    assert counts[0] == counts[1]
    assert counts[0][0] == 0


@pytest.mark.gpu
def test_cuda_simulates_what_the_cpu_does():
    cpu, cuda = (simulate_batch(MIXED, range(len(MIXED)), 7, torch.device(name)) for name in ("cpu", "cuda"))
    torch.testing.assert_close(cuda.returns.cpu(), cpu.returns, rtol=0, atol=1e-10, equal_nan=True)
    assert torch.equal(cuda.graph.cpu(), cpu.graph)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"densty": 0.1}, "densty.*density"),
        ({"generator": "garch"}, "generator is 'garch'"),
        ({"generator": "factor", "coupling": 2}, "coupling has no effect"),
        ({"assets": 3, "links": 7}, "6 ordered pairs"),
        ({"length": 2.5}, "length is 2.5"),
        ({"df": 2}, "df is 2"),
        ({"density": float("nan")}, "density is nan"),
        ({"template": [[0, 1], [1]]}, "template must be rows"),
        ({"template": "absent.csv"}, "absent.csv"),
        ({"assets": 3, "template": np.eye(2)}, r"3 assets need \(3, 3\)"),
        ({"shock_weights": -np.eye(10)}, "must not be negative"),
        ({"runs": 0}, "runs is 0"),
        ({"runs": 10**7, "memory": "1GB"}, "needs about"),
        ({"assets": 10**6, "memory": "1GB"}, "needs about"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)


def test_planting_refuses_infinite_returns():
    with pytest.raises(InputError, match="infinite"):
        plant(np.full((50, 2), np.inf), links=1)


def test_the_command_writes_the_runs_of_the_python_call(odni_command, tmp_path):
    flags = ["--generator", "factor", "--links", 4, "--late", 0.2, "--length", 300, "--runs", 2, "--seed", 3]
    status, printed, _ = odni_command("simulate", *flags, "--out", tmp_path, "--json")
    assert status == 0 and "8 true links" in json.loads(printed)["finding"]
    returns, graph = simulate("factor", links=4, late=0.2, length=300, runs=2, seed=3)
    for run in range(2):
        np.testing.assert_array_equal(
            np.genfromtxt(tmp_path / f"returns-{run}.csv", delimiter=",")[1:], returns[run]
        )
    names = asset_names(10)
    expected = [[run, names[source], names[target]] for run, target, source in graph.nonzero().tolist()]
    assert pd.read_csv(tmp_path / "links.csv").to_numpy().tolist() == expected


def test_the_command_takes_a_template_file(odni_command, tmp_path):
    (tmp_path / "mu.csv").write_text("0,0.3\n0,0\n")
    assert (
        odni_command("simulate", "--template", tmp_path / "mu.csv", "--length", 50, "--out", tmp_path)[0] == 0
    )
    assert (tmp_path / "links.csv").read_text() == "run,source,target\n0,S2,S1\n"


def test_the_command_replaces_its_own_returns_but_never_the_users(odni_command, tmp_path):
    command = ("simulate", "--length", 20, "--burn-in", 0, "--out", tmp_path)
    assert [odni_command(*command, "--runs", runs)[0] for runs in (3, 2)] == [0, 0]
    (tmp_path / "returns.csv").write_text("mine")
    status, _, error = odni_command(*command)
    assert (status, (tmp_path / "returns.csv").read_text()) == (2, "mine")
    assert "returns.csv would be replaced" in error
    assert sorted(path.name for path in tmp_path.glob("returns-*")) == ["returns-0.csv", "returns-1.csv"]


def test_the_command_replaces_a_simulation_of_the_first_release(odni_command, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "released/folders/simulation", tmp_path / "out")
    assert odni_command("simulate", "--length", 20, "--runs", 2, "--out", tmp_path / "out")[0] == 0
    assert not (tmp_path / "out" / "returns.csv").exists()


def test_every_option_is_a_keyword_with_the_same_default():
    for function, options in ((simulate, SimulationOptions), (plant, TriggerOptions)):
        parameters = inspect.signature(function).parameters
        assert {name: parameters[name].default for name in vars(options())} == vars(options())


def test_simulation_and_studies_import_on_a_bare_image():
    heavy = {"arch", "cyclopts", "plotly", "dask", "distributed", "numba"}
    code = (
        f"import sys, odni_torch.simulation, odni_torch.analyses.studies; print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
