"""Every verb gives the CPU's results on a GPU, seldom makes the host wait, and keeps to its memory.

Each test runs on the emulated device, and under `pytest -m gpu` on a real card.
"""

import dataclasses
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from device_checks import EmulatedGpu

import odni_torch as odni

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")


@cache
def batch(runs, assets=5, days=800):
    """Markets with strong links, in which some assets list late."""
    options = {"links": assets, "trigger_probability": 0.5, "late": 0.2}
    returns = odni.simulate("factor", runs=runs, assets=assets, length=days, device="cpu", **options).returns
    # Arithmetic gives NaNs of either sign, and CUDA sorts the two apart.
    return returns.masked_fill(returns.isnan(), -torch.nan)


@cache
def panel(assets=6, days=1200):
    dates = pd.bdate_range("2010-01-04", periods=days)
    return pd.DataFrame(batch(1, assets, days)[0].numpy(), dates).add_prefix("S")


def fit(size, device, memory):
    y = batch(3 * size).to(device)
    return odni.fit(odni.encode(y, memory=memory), observed=~y.isnan(), memory=memory)


def study(size, **resources):
    methods = ["odni", "odni_fdr", "var", "tail_granger", "covar"]
    market = {"assets": 4, "length": 800, "burn_in": 0, "weight": 0.6}
    return odni.monte_carlo(runs=3 * size, methods=methods, simulation=market, **resources)


def baselines(size, device, memory):
    returns = panel(3 * size).fillna(0)
    return [
        odni.baseline(returns, name, device=device)
        for name in ("var", "diebold_yilmaz", "tail_granger", "covar")
    ]


@dataclasses.dataclass
class Case:
    """`call(size, device=, memory=)` works on a batch in proportion to `size`, with at most `waits` host waits.

    It is `bounded` if it takes a memory budget.
    """

    call: Callable
    waits: int
    bounded: bool = True


def encode(size, device, memory):
    return odni.encode(batch(3 * size).to(device), memory=memory)


def find_links(size, device, memory):
    return odni.find_links(batch(3 * size).to(device), memory=memory)


def srisk(size, **on):
    returns = panel(8 * size)
    firms = pd.DataFrame(returns).columns
    values, debts = dict.fromkeys(firms, 1e3), {firm: 1e4 + 10 * place for place, firm in enumerate(firms)}
    return odni.systemic(returns, weights=values, liabilities=debts, window=250, step=250, **on)


def validate(size, **resources):
    return odni.validate(panel(), surrogates=3 * size, retests=size, bootstrap=size, **resources)


def connectedness(size, **resources):
    return odni.connectedness(panel().fillna(0)[-200 - 40 * size :], window=200, **resources)


def predict(size, **resources):
    question = {"shock": {"S1": -0.05}, "portfolio": {"S1": 0.5, "S2": 0.5}, "horizon": 3}
    return odni.predict(panel(5 * size), **question, **resources)


def stress(size, **resources):
    question = {"portfolio": {"S1": 6000, "S2": -4000}, "shock": {"S3": "-5%"}, "loss": 300}
    return odni.stress(panel(5 * size), **question, **resources)


def compare(size, **resources):
    returns = panel(5 * size)
    before, during = tuple(returns.index[[0, 699]]), tuple(returns.index[[700, -1]])
    return odni.compare(returns, before=before, during=during, **resources)


CASES = {
    "encode": Case(encode, 8),
    "fit": Case(fit, 40),
    "find_links": Case(find_links, 50),
    "simulate": Case(lambda size, **on: odni.simulate(runs=3 * size, length=600, links=3, **on), 30),
    "plant": Case(lambda size, device, memory: odni.plant(batch(size).to(device), links=4), 20, False),
    "baseline": Case(baselines, 20, False),
    "monte_carlo": Case(study, 100),
    "infer": Case(lambda size, **on: odni.infer(panel(5 * size), **on), 100),
    "validate": Case(validate, 350),
    "systemic": Case(lambda size, **on: odni.systemic(panel(8 * size), **on), 80),
    "srisk": Case(srisk, 250),
    "connectedness": Case(connectedness, 15),
    "fit_risk": Case(lambda size, **on: odni.fit_risk(panel(5 * size), **on), 100),
    "predict": Case(predict, 180),
    "walk_forward": Case(
        lambda size, **on: odni.walk_forward(panel(5 * size), first=900, refit=150, **on), 150
    ),
    "stress": Case(stress, 200),
    "compare": Case(compare, 180),
    "monitor": Case(lambda size, **on: odni.monitor(panel()[: 520 + 20 * size], **on), 170),
}
SMALL, LARGE = 1, 6


@contextmanager
def real_gpu():
    """The figures that `EmulatedGpu` gives, of a real card."""
    gpu = SimpleNamespace(compiled=set(), unrepeatable=set())
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield gpu
        finally:
            torch.cuda.set_sync_debug_mode("default")
    gpu.waits = gpu.waited_for = sum("synchronizing" in str(each.message) for each in raised)
    gpu.peak = torch.cuda.max_memory_allocated() - before


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def card(request):
    return request.param


def figures(result):
    """Every table and tensor of a result, on the host, by name."""
    if isinstance(result, odni.Result):
        return result.tables()
    if isinstance(result, list):
        return dict(enumerate(result))
    if isinstance(result, torch.Tensor):
        return {"tensor": result.cpu()}
    # How a solver got there may differ.
    names = [field.name for field in dataclasses.fields(result) if field.name not in ("steps", "residual")]
    return {name: value.cpu() for name in names if isinstance(value := getattr(result, name), torch.Tensor)}


def devices_of(result):
    if isinstance(result, odni.Result):
        return {torch.device(result.provenance.device).type}
    parts = [result] if isinstance(result, torch.Tensor | list) else vars(result).values()
    return {part.device.type for part in parts if isinstance(part, torch.Tensor)}


@cache
def on_cpu(name, size):
    return figures(CASES[name].call(size, device="cpu", memory=None))


@cache
def on_gpu(card, name, size, memory=None):
    on_cpu(name, size)  # makes the inputs, which the device must not be charged for
    if card == "real" and memory:
        on_gpu(card, name, size)  # cuBLAS keeps a workspace from its first call on
    with EmulatedGpu() if card == "emulated" else real_gpu() as gpu:
        result = CASES[name].call(size, device="cuda", memory=memory)
        assert devices_of(result) <= {"cuda"}
        return figures(result), gpu


def assert_close(found, expected):
    assert found.keys() == expected.keys() and expected
    for name, values in expected.items():
        if isinstance(values, torch.Tensor):
            torch.testing.assert_close(
                found[name], values, rtol=2e-3, atol=1e-6, equal_nan=True, msg=f"{name}: {{}}".format
            )
        else:
            pd.testing.assert_frame_equal(found[name], values, rtol=2e-3, atol=1e-6, obj=str(name))


@pytest.mark.parametrize("name", CASES)
def test_results_are_the_cpus(card, name):
    found, gpu = on_gpu(card, name, LARGE)
    assert_close(found, on_cpu(name, LARGE))
    assert gpu.peak > 0 and not gpu.compiled and not gpu.unrepeatable


@pytest.mark.parametrize("name", CASES)
def test_host_waits_do_not_grow_with_the_batch(card, name):
    small, large = (on_gpu(card, name, size)[1] for size in (SMALL, LARGE))
    assert large.waits <= CASES[name].waits, large.waited_for
    # The slowest problem of a larger batch may take a few more steps.
    assert large.waits <= 1.5 * small.waits + 10, (small.waited_for, large.waited_for)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.bounded])
def test_memory_keeps_to_its_bound_and_changes_no_result(card, name):
    _, unbounded = on_gpu(card, name, LARGE)
    memory = max(2**20, unbounded.peak * 3 // 4)
    found, gpu = on_gpu(card, name, LARGE, memory)
    assert gpu.peak <= memory + batch(3 * LARGE).nbytes
    assert_close(found, on_cpu(name, LARGE))
