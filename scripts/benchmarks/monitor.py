"""The Bayesian-network search beside PyBNesian, and both rolling monitors. Notes hold the accuracy figures."""

import os
import subprocess
import sys
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import DATA, STAND_IN, Row, indices, measure, seconds
from odni_torch import network
from odni_torch.analyses.monitor import monitor
from odni_torch.analyses.monitor.study import shared_returns
from odni_torch.bayesnet import learn_dag
from odni_torch.options.config import from_table, read_toml
from odni_torch.options.monitor import MonitorStudyOptions
from odni_torch.reading import read_panel

PAPER = {"method": "bayes", "window": 30, "arc_penalty": 0, "graphs": 0, "effort": 1}


def jumping_market(days, assets, jump, seed=0):
    """From day `jump`, a factor moves all assets more, and two thirds of them again a day later."""
    rng, after = np.random.default_rng(seed), np.arange(days)[:, None] >= jump
    factor = rng.standard_t(5, (days + 1, 1))
    y = rng.standard_t(5, (days, assets)) + np.where(after, 1.5, 0.5) * factor[1:]
    y[:, assets // 3 :] += np.where(after, 1.5, 0.2) * factor[:-1]
    dates = pd.bdate_range("2015-01-01", periods=days, name="date")
    return pd.DataFrame(y / 100, dates, [f"S{asset:02}" for asset in range(assets)])


def steady_market(days, assets, correlation, seed=0):
    """Correlated, heavy-tailed returns whose distribution never changes, and with no lagged links."""
    rng = np.random.default_rng(seed)
    factor, own = rng.standard_t(5, (days, 1)), rng.standard_t(5, (days, assets))
    dates = pd.bdate_range("2015-01-01", periods=days, name="date")
    y = np.sqrt(correlation) * factor + np.sqrt(1 - correlation) * own
    return pd.DataFrame(y / 100, dates, [f"S{asset:02}" for asset in range(assets)])


def hang_seng():
    if STAND_IN:
        return jumping_market(3403, 52, 1700)
    table = read_toml(Path(__file__).parents[2] / "configs" / "hang_seng.toml")
    del table["study"]
    options = from_table(MonitorStudyOptions, table, "hang_seng.toml")
    stocks = read_panel(DATA / "chan2023" / "HSI_constituents.csv.gz", options.stocks)
    return shared_returns(stocks, read_panel(DATA / "chan2023" / "HSI_index.csv", options.index), options)[0]


def hill_climbing(rose):
    """PyBNesian's score and seconds, not counting the conversion of its input."""
    import pybnesian

    levels = pd.Index(["down", "up"], dtype=object)
    frame = pd.DataFrame({str(k): pd.Categorical.from_codes(x * 1, levels) for k, x in enumerate(rose.T)})
    score, start, found = pybnesian.BDe(frame, 1.0), pybnesian.DiscreteBN(list(frame)), []
    climb = pybnesian.GreedyHillClimbing().estimate
    # With no least gain it can reverse one arc back and forth.
    time = seconds(
        lambda: found.append(climb(pybnesian.ArcOperatorSet(), score, start, max_indegree=13, epsilon=1e-9))
    )
    return score.score(found[0]), time


def beside_hill_climbing(job, windows, efforts):
    peer = np.mean([hill_climbing(rose) for rose in windows], axis=0) if find_spec("pybnesian") else None
    learn_dag(windows[0], effort=0.01)
    for effort in efforts:
        scores = []
        time = seconds(lambda e=effort, s=scores: s.extend(learn_dag(x, effort=e).score for x in windows))
        row = Row(f"learn_dag, {job}, effort {effort}", time / len(windows))
        row.note = f"{STAND_IN}one core; mean log BDeu {np.mean(scores):.1f}"
        if peer is not None:
            row.peer, row.peer_seconds = "PyBNesian hill climbing", peer[1]
            row.note += f", {np.mean(scores) - peer[0]:+.1f} on the peer's"
        yield row


def bench_search(device):
    returns = hang_seng()
    windows = [returns.iloc[end - 30 : end].dropna(axis=1).to_numpy() >= 0 for end in range(30, 3403, 85)]
    yield from beside_hill_climbing("a 30-day Hang Seng window", windows, (1, 0.1))
    for days, assets, low in ((2500, 50, 0.25), (250, 300, 0.05)):
        rose = jumping_market(days, assets, 0).to_numpy() >= 0
        yield from beside_hill_climbing(f"{assets} simulated nodes, {days:,} days", [rose], (1, low))


def bench_first_search(device):
    code = "import numpy, odni_torch.bayesnet as b; b.learn_dag(numpy.eye(8))"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for job in ("first after installing, which compiles", "in a new process"):
            time = seconds(lambda: subprocess.run([sys.executable, "-c", code], env=environment, check=True))
            yield Row(f"learn_dag, {job}", time, note="imports included")


def bench_bayes_series(device):
    returns = hang_seng()
    monitor(returns.iloc[:60], method="bayes")
    for job, window, options in (
        ("the paper's settings", 30, PAPER | {"floors": False}),
        ("defaults", 60, {}),
    ):
        sample, days, kept = returns.iloc[2000 : 2000 + window + 255], len(returns) - window + 1, []
        time = seconds(lambda s=sample, o=options, k=kept: k.append(monitor(s, **{"method": "bayes"} | o)))
        yield Row(
            f"Bayesian monitor, {days:,} Hang Seng days, {job}",
            time * days / 256,
            note=f"{STAND_IN}scaled from 256 days",
        )
    longer = returns.iloc[2000 : 2000 + window + 256]
    yield Row(
        "Bayesian monitor, one new day", seconds(lambda: monitor(longer, method="bayes", previous=kept[0]))
    )


def bench_stocks(device):
    returns = hang_seng().iloc[-2000:].dropna(axis=1).iloc[:, :45]
    yield Row(
        f"{STAND_IN}Monitor, 45 stocks, 2,000 days", seconds(lambda: monitor(returns, device=device), 2)
    )
    file = DATA / "panels" / "stocks_sp500_ragged.csv.gz"
    stocks = steady_market(1257, 640, 0.3) if STAND_IN else read_panel(file).returns
    with warnings.catch_warnings(action="ignore"):
        ours = measure(lambda: monitor(stocks, device=device))
        theirs = 20 * seconds(lambda: network.infer(stocks, device=device), repeat=2)
        yield Row(f"{STAND_IN}Monitor, 640 S&P stocks", ours, "20 runs of infer", theirs)
        earlier = monitor(stocks[:-1], device=device)
        time = seconds(lambda: monitor(stocks, previous=earlier, device=device))
    yield Row(f"{STAND_IN}Monitor, 640 S&P stocks, one new day", time)


def bench_rolling_odni(device):
    returns = indices()
    yield Row(
        f"{STAND_IN}Monitor, 11 indices, with pairwise weights",
        seconds(lambda: monitor(returns, device=device)),
    )
    time = measure(lambda: monitor(returns, pairwise=False, device=device))
    yield Row(f"{STAND_IN}Monitor, 11 indices, without them", time)


def signal_and_noise(returns, options, samples=12):
    """Mean indicators over windows spread through `returns`, and the order distance to a month earlier."""
    days, rows = options["window"], []
    for end in np.linspace(200, len(returns), samples).astype(int):
        span = returns.iloc[end - days - 21 : end].dropna(axis=1)
        old, new = (
            monitor(span.iloc[:days], **options | {"floors": False}),
            monitor(span.iloc[21:], **options),
        )
        first, second = (m.ranks["relative_order"] / m.ranks["relative_order"].sum() for m in (old, new))
        rows.append(new.indicators.assign(month_apart=(first - second).abs().sum()))
    return pd.concat(rows).mean(numeric_only=True)


def bench_defaults(device):
    returns, defaults = hang_seng(), {"method": "bayes", "window": 60}
    choices = {f"the paper's, ess {ess}": PAPER | {"ess": ess} for ess in (1, 10, 500)}
    choices |= {"best graph alone": defaults | {"graphs": 0}, "defaults": defaults}
    choices |= {f"window {days}": defaults | {"window": days} for days in (30, 120)}
    for name, options in choices.items():
        found = []
        time = seconds(lambda o=options, f=found: f.append(signal_and_noise(returns, o)))
        note = "density {density:.3f}, shuffled {density_floor:.3f}; order distance between seeds "
        note += "{distance_floor:.2f}, a month apart {month_apart:.2f}"
        yield Row(
            f"Signal and noise on 12 Hang Seng windows, {name}", time, note=STAND_IN + note.format(**found[0])
        )
