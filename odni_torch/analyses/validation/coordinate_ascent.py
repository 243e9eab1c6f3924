"""The paper's fit for thousands of made markets on a CPU, to the four digits that ranking its weights needs.

Each target maximises ``sum over its events of log(intensity) - exposure @ rates``, where the intensity is the
spontaneous rate plus the rates of the active sources (Eqs. 10 and 11). Events are rare, so a source touches few
terms, and raising one rate at a time costs far less than the certified solver's dense steps. That is sequential
work, so numba compiles it, on a bit a day.
"""

import numpy as np
import torch
from jaxtyping import Bool
from torch import Tensor

from odni_torch.bayesnet.score import popcount
from odni_torch.core.indicators import as_words
from odni_torch.core.timing import Timing
from odni_torch.execution.kernels import kernel
from odni_torch.network import Fit

# A sweep that finds every EM factor this near to its optimum is the last.
_TOLERANCE = 1e-4
_MOST_SWEEPS = 300
# Sources with no rate are looked at again only this often.
_FULL_SWEEP = 4


def fit_by_coordinates(
    events: Bool[Tensor, "run time channel"], observed: Bool[Tensor, "#run time asset"] | None, timing: Timing
) -> Fit:
    """What `fit_events` gives, to a lower precision. Of two identical sources, the first takes all the weight."""
    runs, days, channels = events.shape
    events = events.mT.contiguous()
    seen = (
        events.new_ones(1, channels, days) if observed is None else observed.mT.contiguous().repeat(1, 2, 1)
    )
    past = {lag: as_words(timing.past(events, lag)) for lag in timing.lags}
    at_risk = as_words(timing.past(seen, timing.first) & seen[..., timing.first :]) & ~past[timing.first]
    fired = at_risk & as_words(events[..., timing.first :])
    sources = np.concatenate(list(past.values()), 1)
    allowed = (
        timing.allowed(torch.arange(channels // 2, device="cpu"), channels // 2).repeat(2, 1, 2).flatten(1)
    )

    p_cond, p_eff = np.zeros((2, runs, channels, sources.shape[1]))
    epsilon, residual, sweeps = np.zeros((3, runs, channels))
    _fit_runs(sources, at_risk, fired, allowed.numpy(), p_cond, p_eff, epsilon, residual, sweeps)

    def by_lag(values: np.ndarray) -> Tensor:
        matrix = torch.from_numpy(values)
        return matrix.unflatten(-1, (-1, channels)).transpose(-2, -3) if timing.lags[1:] else matrix

    with np.errstate(invalid="ignore"):
        rate = np.bitwise_count(as_words(events)).sum(-1) / np.bitwise_count(as_words(seen)).sum(-1)
    return Fit(
        p_cond=by_lag(p_cond),
        p_eff=by_lag(p_eff),
        epsilon=torch.from_numpy(epsilon),
        converged=torch.from_numpy(residual < _TOLERANCE),
        residual=torch.from_numpy(residual),
        steps=torch.from_numpy(sweeps).long(),
        rate=torch.from_numpy(rate),
        lags=timing.lags,
    )


@kernel(fastmath=True)
def _fit_runs(
    sources: np.ndarray,
    at_risk: np.ndarray,
    fired: np.ndarray,
    allowed: np.ndarray,
    p_cond: np.ndarray,
    p_eff: np.ndarray,
    epsilon: np.ndarray,
    residual: np.ndarray,
    sweeps: np.ndarray,
) -> None:
    """Count and fit every target of every run, into the last five arrays."""
    runs, columns, words = sources.shape
    exposure, starts = np.empty(columns), np.zeros(columns + 1, np.uint64)
    event_word, event_bit = np.empty(64 * words, np.uint64), np.empty(64 * words, np.uint64)
    for run in range(runs):
        for target in range(fired.shape[1]):
            quiet, events, days_at_risk = at_risk[run, target], 0, 0
            for word in range(words):
                days_at_risk += int(np.int64(popcount(quiet[word])))
                left = fired[run, target, word]
                while left:
                    rest = left & (left - np.uint64(1))
                    event_word[events], event_bit[events] = word, left ^ rest
                    events, left = events + 1, rest
            if events == 0:
                continue
            # The events that followed source `column` are numbered in followed[starts[column]:starts[column + 1]].
            followed, found = np.empty(columns * events + 1, np.uint32), np.uint64(0)
            for column in range(columns):
                source, exposed = sources[run, column], np.uint64(0)
                if allowed[target, column]:
                    for word in range(words):
                        exposed += popcount(quiet[word] & source[word])
                    # Every event is written and only some are kept, since a branch here could not be predicted.
                    for event in range(events):
                        followed[found] = event
                        found += np.uint64((source[event_word[event]] & event_bit[event]) != 0)
                starts[column + 1], exposure[column] = found, max(exposed, np.uint64(1))
                p_cond[run, target, column] = (found - starts[column]) / exposure[column]
            outcome = _ascend(followed, starts, exposure, events, days_at_risk, p_eff[run, target])
            epsilon[run, target], residual[run, target], sweeps[run, target] = outcome


@kernel(fastmath=True)
def _ascend(
    followed: np.ndarray,
    starts: np.ndarray,
    exposure: np.ndarray,
    events: int,
    days_at_risk: int,
    rates: np.ndarray,
) -> tuple[float, float, int]:
    """Fit one target's `rates` in place. Returns its spontaneous rate, its residual and the sweeps that it took."""
    spontaneous = events / days_at_risk
    intensity, inverse = np.empty(events, np.float32), np.empty(events, np.float32)
    for event in range(events):
        intensity[event], inverse[event] = spontaneous, 1 / spontaneous
    residual, sweep = 1.0, 0
    while sweep < _MOST_SWEEPS:
        is_full = sweep % _FULL_SWEEP == 0 or residual < _TOLERANCE
        residual, sweep = 0.0, sweep + 1
        for column in range(len(rates)):
            if not (is_full or rates[column] > 0):
                continue
            total = squares = np.float32(0)
            for place in range(starts[column], starts[column + 1]):
                term = inverse[followed[place]]
                total, squares = total + term, squares + term * term
            if rates[column] == 0 and total <= exposure[column]:
                continue
            residual = max(residual, abs(total / exposure[column] - 1))
            move = _step(rates[column], float(total), float(squares), exposure[column])
            rates[column] += move
            for place in range(starts[column], starts[column + 1]):
                intensity[followed[place]] += np.float32(move)
                inverse[followed[place]] = np.float32(1) / intensity[followed[place]]

        total = squares = np.float32(0)
        for event in range(events):
            term = inverse[event]
            total, squares = total + term, squares + term * term
        if spontaneous > 0 or total > days_at_risk:
            residual = max(residual, abs(float(total) / days_at_risk - 1))
            move = _step(spontaneous, float(total), float(squares), days_at_risk)
            spontaneous += move
            for event in range(events):
                intensity[event] += np.float32(move)
                inverse[event] = np.float32(1) / intensity[event]
        if is_full and residual < _TOLERANCE:
            break
    return spontaneous, residual, sweep


@kernel(fastmath=True)
def _step(rate: float, total: float, squares: float, exposure: float) -> float:
    """How far to move a rate so that `total`, the sum of 1 / intensity over its events, comes to its `exposure`.

    This is Newton's step for 1 / `total`, which is nearly linear in the rate. It keeps every intensity positive.
    """
    least_intensity = max(rate, 1 / np.sqrt(squares))
    return max((total / exposure - 1) * total / squares, -rate, -0.9 * least_intensity)
