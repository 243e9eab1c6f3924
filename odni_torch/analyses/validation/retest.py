"""Trying each link again on later rows, by the very test that found it.

A pair is a link when the best of several tests passes. On the later rows only that one test counts, at the same lag
and depth, in the same direction, and given the same stronger sources. Nothing is chosen there, so the p-value needs
no correction, and volatility is allowed for as it was when the link was found.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.null_model import fit_null
from odni_torch.core.significance import PAIR_TESTS, taken_alone
from odni_torch.core.stepwise import search
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.network.pipeline import Pipeline


class Period(NamedTuple):
    """Some rows of a market, with the timing and the controls of those rows."""

    y: Float[Tensor, "1 time asset"]
    pipeline: Pipeline


def retest(
    earlier: Period, later: Period, target: Int[Tensor, " link"], source: Int[Tensor, " link"]
) -> Float[Tensor, "link 2"]:
    """Each link's normal score in the two periods, under its best test in the first. `target` is ascending.

    The scores are on the CPU. The later one is minus infinity where the target has too few days to be tested.
    """
    if len(target) == 0:
        return torch.zeros(0, 2, dtype=torch.float64, device="cpu")
    pipeline, assets = earlier.pipeline, earlier.y.shape[-1]
    histories = [period.pipeline.history(period.y) for period in (earlier, later)]
    targets, problem = target.unique_consecutive(return_inverse=True)

    def some_targets(tile: slice) -> Tensor:
        links = ((problem >= tile.start) & (problem < tile.stop)).nonzero()[:, 0]
        by_period, parents = [], None
        for history in histories:
            null = fit_null(history, targets[tile], pipeline.options.fit_position)
            found = search(history, null, null.testable, parents)
            tests, parents = found.tests.unflatten(-1, (-1, assets)), found.parents
            # As [link, depth, test, lag]. So few are left that the CPU does the rest.
            by_period.append(tests[problem[links] - tile.start, ..., source[links]].cpu())
        # The selection favours some tests by raising their scores, which must not carry over to the p-value.
        best = by_period[0][:, :, :PAIR_TESTS].flatten(1).argmax(1, keepdim=True)
        scores = [taken_alone(each, pipeline.options.depths).flatten(1) for each in by_period]
        return torch.cat([each.gather(1, best) for each in scores], 1)

    shared, each = pipeline.test_bytes(earlier.y.shape[1] + later.y.shape[1], assets)
    size = chunk_size(each, pipeline.memory_bytes - shared, target.device, "testing one target again")
    return torch.cat(list(in_chunks(some_targets, len(targets), size))).double()
