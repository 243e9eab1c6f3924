"""Connectedness in rolling windows, beside pyconnectedness and a bare loop over R's quantreg."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import STAND_IN, Row, beside_release, indices, measure, seconds
from benchmarks.release import INDICES

WINDOW, WINDOWS = 200, 1002
# The regressions alone, by the simplex method, which is quantreg's fastest at this size.
_BARE_LOOP = """
suppressMessages(library(quantreg))
given <- commandArgs(TRUE)
y <- as.matrix(read.csv(given[1])); level <- as.numeric(given[2]); window <- as.integer(given[3])
x <- cbind(1, y[-nrow(y), ]); y <- y[-1, ]
cat(system.time(for (first in 1:(nrow(y) - window + 2)) {
  rows <- first:(first + window - 2); within <- x[rows, ]
  for (series in 1:ncol(y)) rq.fit.br(within, y[rows, series], tau = level)
})[["elapsed"]])
"""


def quantreg_seconds(table, level):
    """None where R or its package is absent."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(data := Path(folder, "table.csv"), index=False)
        (script := Path(folder, "loop.R")).write_text(_BARE_LOOP)
        done = subprocess.run(
            ["Rscript", script, data, str(level), str(WINDOW)], capture_output=True, text=True
        )
    return None if done.returncode else float(done.stdout)


def bench_connectedness(device):
    import pyconnectedness

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(829, 19)))
    ours = measure(lambda: odni.connectedness(table, lags=2, window=WINDOW, device=device), repeat=3)
    theirs = seconds(lambda: pyconnectedness.dynamic_connectedness(table, WINDOW, lags=2))
    yield Row("connectedness, 630 windows of 19 series", ours, "pyconnectedness", theirs)


def bench_rolling_beside_the_release(device):
    job = f"{STAND_IN}`connectedness` on the 11 indices, in windows of {WINDOW}"
    yield beside_release(job, f"odni.connectedness(y, window={WINDOW}, device={device!r})", INDICES, 3)


def bench_quantile_connectedness(device):
    table = indices().tail(WINDOW + WINDOWS - 1)
    for level in (0.05, 0.5):
        options = {"quantile": level, "window": WINDOW, "device": device}
        ours = measure(lambda options=options: odni.connectedness(table, **options), repeat=3)
        theirs = quantreg_seconds(table, level)
        job = f"connectedness at the quantile {level}, {WINDOWS:,} windows of 11 series"
        note = f"{STAND_IN}with floors and intervals; the peer only fits the regressions"
        yield Row(job, ours, "A loop over R's quantreg" if theirs else "", theirs, note)


def bench_time_varying_connectedness(device):
    table = indices()
    for bootstrap, note in ((20, "with the floor and intervals"), (0, "with the floor")):
        options = {"model": "tvp", "bootstrap": bootstrap, "device": device}
        ours = seconds(lambda options=options: odni.connectedness(table, **options))
        yield Row(
            f"time-varying connectedness, {len(table):,} dates of 11 series", ours, note=STAND_IN + note
        )
