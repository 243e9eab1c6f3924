"""Encoding, fitting and testing, beside the paper's loop and PCMCI."""

import importlib.util
import tempfile
import warnings

import numpy as np
from yardsticks import dense_iteration_seconds, literal_loop

import odni_torch as odni
from benchmarks import Row, measure, seconds

warnings.simplefilter("ignore", odni.OdniWarning)


def bench_fit(device):
    y = odni.simulate(runs=100, device=device).returns
    events = odni.encode(y)
    sample = events[:3].cpu().numpy()
    literal = seconds(lambda: [literal_loop(run) for run in sample]) * 100 / len(sample)
    beside = ("the literal loop", literal, "loop timed on 3 runs")
    yield Row("`fit`, 100 runs of n=10, T=10,000", measure(lambda: odni.fit(events), 5), *beside)
    yield Row('The same with `solver="em"`', seconds(lambda: odni.fit(events, solver="em")), *beside)

    def by_numpy(values=y.cpu().numpy()):  # noqa: B008
        low, high = np.quantile(values, [0.05, 0.95], axis=1, keepdims=True)
        return np.concatenate([values >= high, values <= low], -1)

    yield Row(
        "`encode`, the same runs", measure(lambda: odni.encode(y), 3), "numpy.quantile", seconds(by_numpy, 3)
    )


def bench_significance(device):
    for links in (0, 30):
        y, graph = (
            part[0].cpu().numpy()
            for part in odni.simulate("factor_volatility", assets=30, length=5000, links=links)
        )
        edges = odni.infer(y, device=device).edges()
        note = f"false links: {(graph[edges['target'], edges['source']] == 0).sum()} of {len(edges)}"
        ours = seconds(lambda y=y: odni.infer(y, device=device).edges(), 5)
        job = f"`infer`, n=30, T=5,000, {links} planted links"
        if importlib.util.find_spec("tigramite") is None:
            yield Row(job, ours, note=note)
            continue
        found = pcmci(y)
        note += f"; PCMCI {(found & (graph == 0)).sum()} of {found.sum()}"
        yield Row(job, ours, "tigramite PCMCI, ParCorr", seconds(lambda y=y: pcmci(y), 2), note)


def pcmci(y):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    result = PCMCI(DataFrame(y), ParCorr()).run_pcmci(
        tau_min=1, tau_max=1, pc_alpha=0.05, fdr_method="fdr_bh"
    )
    return (result["p_matrix"][:, :, 1].T <= 0.05) & ~np.eye(y.shape[1], dtype=bool)


def bench_modes(device):
    markets = {
        "the paper's generator, n=10": odni.simulate(runs=5).returns,
        "planted links, n=100, T=2,520": odni.simulate("factor", assets=100, length=2520, links=50).returns,
    }
    for name, runs in markets.items():

        def cost(runs=runs, **options):
            return seconds(lambda: [odni.infer(y, device=device, **options) for y in runs], 2) / len(runs)

        single = cost()
        for label, options in (('tail="scan"', {"tail": "scan"}), ('lag="1-5"', {"lag": "1-5"})):
            taken = cost(**options)
            yield Row(
                f"`infer({label})`, {name}",
                taken,
                "one depth and lag",
                single,
                f"costs {taken / single:.1f}x",
            )


def bench_links(device):
    y = odni.simulate(runs=100, device=device).returns
    yield Row("`find_links`, 100 runs of n=10, T=10,000", measure(lambda: odni.find_links(y), 2))
    whole = measure(lambda: (odni.fit(odni.encode(y[0])), odni.find_links(y[0])), 3)
    yield Row("`encode`, `fit` and `find_links`, one such run", whole)


def screen(device, assets, days=2520):
    """A factor market in which a fifth of the stocks list late, with a link planted for every tenth."""
    market = {
        "assets": assets,
        "length": days,
        "late": 0.2,
        "links": assets // 10,
        "trigger_probability": 0.4,
    }
    y, graph = (part[0] for part in odni.simulate("factor_volatility", **market))
    graph, found = (graph != 0).cpu().numpy(), []
    taken = seconds(lambda: found.append(odni.infer(y, device=device)) or found[0].edges())
    edges = found[0].edges()
    hits = graph[edges["target"], edges["source"]].sum()
    note = f"{len(edges) - hits} false of {len(edges)}; recall {hits / graph.sum():.2f}"
    row = Row(f"`infer`, n={assets:,}, T={days:,}", taken, note=note)
    if assets == 3000:
        row.peer, row.peer_seconds = "30 dense iterations", 30 * dense_iteration_seconds(days, 2 * assets)
    yield row
    if assets == 3000:
        with tempfile.TemporaryDirectory() as folder:
            yield Row("`save` of that network", seconds(lambda: found[0].save(folder)))
            yield Row("`load` and `edges` of it", seconds(lambda: odni.load(folder).edges()))
        yield Row("`pairs` of it, 9 million rows", seconds(found[0].pairs))


def bench_screens(device):
    # Ascending, so that each row's peak memory is its own.
    for assets in (100, 300, 1000, 3000):
        yield from screen(device, assets)


def bench_intraday(device):
    yield from screen(device, 100, 100_000)


def bench_ten_thousand(device):
    yield from screen(device, 10_000)
