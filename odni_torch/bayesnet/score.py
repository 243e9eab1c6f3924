"""The BDeu score of a binary node given its parents, counted on bit masks.

The parents split the days into cells, one per joint value. With ``a = ess / 2**parents``, a cell of u up days
and d down days adds ``R(a/2, u) + R(a/2, d) - R(a, u + d)``, where ``R(a, m) = sum(log(1 + i/a) for i < m)``.
That is log BDeu plus log 2 per day, a constant. In this form a cell of one day adds nothing and is dropped.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from odni_torch.execution.kernels import kernel


def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


popcount: Any = intrinsic(_count_bits)


class Scorer(NamedTuple):
    """One window of indicators, and room to count in."""

    columns: np.ndarray  # [word, node], a bit per day
    days: np.ndarray  # [word], the bits in use
    rising: np.ndarray  # [k, m]: R(ess / 2**k, m)
    arc_penalty: float
    cells: np.ndarray  # [2, cell, word], read and written in turns
    counts: np.ndarray  # [2, node]


def make_scorer(indicators: np.ndarray, ess: float, max_parents: int, arc_penalty: float) -> Scorer:
    """Pack a bool array [days, n] for families of up to `max_parents`."""
    days, n = indicators.shape
    bits = np.zeros((n + 1, -(-days // 64) * 64), dtype=bool)
    bits[:n, :days], bits[n, :days] = indicators.T, True
    words = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
    rising = np.zeros((max_parents + 2, days + 1))
    rising[:, 1:] = np.log1p(np.outer(2.0 ** np.arange(max_parents + 2) / ess, np.arange(days))).cumsum(1)
    cells = np.empty((2, min(2 ** (max_parents + 1), days // 2) + 2, words.shape[1]), np.uint64)
    return Scorer(
        words[:n].T.copy(), words[n], rising, float(arc_penalty), cells, np.zeros((2, n), np.uint64)
    )


@kernel()
def split_days(scorer: Scorer, parents: np.ndarray) -> int:
    """Put the cells of two or more days in ``scorer.cells[0]``, and return how many there are."""
    columns, cells = scorer.columns, scorer.cells
    words, side, count = columns.shape[0], len(parents) & 1, 1
    for word in range(words):
        cells[side, 0, word] = scorer.days[word]
    for parent in parents:
        old, new, kept = cells[side], cells[1 - side], np.uint64(0)
        if words == 1:
            # The usual windows fit one word, and the loop over words would double their cost.
            for cell in range(count):
                for half in (old[cell, 0] & columns[0, parent], old[cell, 0] & ~columns[0, parent]):
                    new[kept, 0] = half
                    kept += np.uint64(popcount(half) > 1)
        else:
            for cell in range(count):
                for flip in (np.uint64(0), ~np.uint64(0)):
                    size = np.uint64(0)
                    for word in range(words):
                        new[kept, word] = old[cell, word] & (columns[word, parent] ^ flip)
                        size += popcount(new[kept, word])
                    kept += np.uint64(size > 1)
        side, count = 1 - side, np.int64(kept)  # type: ignore[assignment]
    return count


@kernel()
def score_cells(scorer: Scorer, child: int, count: int, size: int) -> float:
    """The penalised score of `child` under the `size` parents that made the `count` cells."""
    cells, whole, half = scorer.cells[0], scorer.rising[size], scorer.rising[size + 1]
    score = -size * scorer.arc_penalty
    for cell in range(count):
        ups = downs = np.uint64(0)
        for word in range(cells.shape[1]):
            ups += popcount(cells[cell, word] & scorer.columns[word, child])
            downs += popcount(cells[cell, word] & ~scorer.columns[word, child])
        score += half[ups] + half[downs] - whole[ups + downs]
    return score


@kernel()
def score_additions(scorer: Scorer, child: int, count: int, size: int, scores: np.ndarray) -> None:
    """Fill `scores` with what `score_cells` would give after adding each node in turn as a parent."""
    columns, ups, downs = scorer.columns, scorer.counts[0], scorer.counts[1]
    cells, whole, half = scorer.cells[0], scorer.rising[size + 1], scorer.rising[size + 2]
    words, n = columns.shape
    for node in range(n):
        scores[node] = -(size + 1) * scorer.arc_penalty
    for cell in range(count):
        all_ups = all_downs = np.uint64(0)
        for word in range(words):
            up, down = cells[cell, word] & columns[word, child], cells[cell, word] & ~columns[word, child]
            all_ups += popcount(up)
            all_downs += popcount(down)
            for node in range(n):
                ups[node] += popcount(up & columns[word, node])
                downs[node] += popcount(down & columns[word, node])
        for node in range(n):
            u, d = ups[node], downs[node]
            ups[node] = downs[node] = 0
            scores[node] += half[u] + half[d] - whole[u + d]
            u, d = all_ups - u, all_downs - d
            scores[node] += half[u] + half[d] - whole[u + d]
