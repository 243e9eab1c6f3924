"""Each verb at a size that suits a GPU, on simulated data and with no peer, so that a bare torch image can run it."""

import sys

import pandas as pd

import odni_torch as odni
from benchmarks import ROOT, Row, seconds


def panel(assets, days):
    market = {"assets": assets, "length": days, "links": max(assets // 10, 3), "trigger_probability": 0.4}
    returns = odni.simulate("factor_volatility", **market).returns[0].cpu().numpy()
    return pd.DataFrame(returns, pd.bdate_range("1990-01-01", periods=days)).add_prefix("S")


def scaled(size, device):
    """A CPU runs this group at a hundredth of the size."""
    return size // 100 if device == "cpu" else size


def bench_study(device):
    for runs in (scaled(1000, device), scaled(10_000, device)):
        yield Row(
            f"The default study, {runs:,} runs",
            seconds(lambda n=runs: odni.monte_carlo(runs=n, device=device)),
        )


def bench_stocks(device):
    returns = panel(scaled(3000, device), 2520)
    for verb in (odni.infer, odni.systemic, odni.predict):
        job = f"`{verb.__name__}`, n={returns.shape[1]:,}, T=2,520"
        yield Row(job, seconds(lambda verb=verb: verb(returns, device=device), 2))


def bench_indices(device):
    returns = panel(11, 5000)
    first, second = (tuple(half[[0, -1]]) for half in (returns.index[:2500], returns.index[2500:]))
    book = dict.fromkeys(returns, 1e6)
    for verb, options in [
        (odni.infer, {}),
        (odni.validate, {}),
        (odni.compare, {"before": first, "during": second}),
        (odni.monitor, {}),
        (odni.walk_forward, {"portfolio": book}),
        (odni.stress, {"portfolio": book, "shock": {"S0": "-5%"}}),
        (odni.connectedness, {"quantile": 0.05, "window": 200}),
    ]:
        job = f"`{verb.__name__}({', '.join(options)})`, n=11, T=5,000"
        yield Row(job, seconds(lambda verb=verb, options=options: verb(returns, **options, device=device)))


def bench_launches(device):
    """The launches of 10,000 default runs on a card of 80 GB, counted on the emulated device.

    A hundredth of the runs on a hundredth of the memory is cut into as many batches, and a batch's launches hardly
    depend on its size.
    """
    sys.path.append(str(ROOT / "tests"))
    from device_checks import EmulatedGpu

    with EmulatedGpu(capacity=80 * 10**9 // 100) as gpu:
        took = seconds(lambda: odni.monte_carlo(runs=100, device="cuda"))
    note = f"{gpu.launches:,} launches and {gpu.waits:,} waits; the time is the emulator's"
    yield Row("10,000 default runs at an 80 GB card's batch size", took, note=note)
