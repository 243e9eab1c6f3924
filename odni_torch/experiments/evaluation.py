"""Scoring recovered networks against the true one (Eqs. 21-25), for a whole batch at once."""

from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.errors import require


class Accuracy(NamedTuple):
    """One value per run. A ratio of 0 to 0 is NaN, and so is every field of a run with a NaN score.

    `links` counts the selected pairs, and `false_links` those of them that are not true.
    """

    precision: Tensor
    recall: Tensor
    f1: Tensor
    threshold: Tensor
    fpr: Tensor
    average_precision: Tensor
    links: Tensor
    false_links: Tensor
    true_links: Tensor


def evaluate(scores: Any, graph: Any, *, selected: Any = None, threshold_grid: int | None = None) -> Accuracy:
    """Compare pair scores ``[..., target, source]`` with the true `graph`, leaving out the diagonal.

    Pairs are selected at the threshold with the best F1, and the highest such one. That choice uses the true
    graph, so no user can make it. The scan is exact, or over `threshold_grid` evenly spaced quantiles.
    Pass the bool matrices `selected` to judge a method's own selection instead.
    """
    scores = as_tensor(scores).double()
    square = scores.ndim >= 2 and scores.shape[-1] == scores.shape[-2] > 1
    require(square, f"scores have shape {tuple(scores.shape)}, and must end in [target, source].")
    require(threshold_grid is None or threshold_grid >= 2, "threshold_grid must be 2 or more.")
    values, truth = off_diagonal(scores), _flags(graph, scores, "graph")
    ranked, order = values.sort(-1, descending=True)
    hits, true = truth.gather(-1, order).cumsum(-1, dtype=torch.float64), truth.sum(-1, dtype=torch.float64)
    taken = torch.arange(1, values.shape[-1] + 1, dtype=torch.float64, device=scores.device)
    # A threshold takes tied scores together, so each pair stands for the last of its ties.
    last = torch.searchsorted(-ranked, -ranked, right=True).clamp_(1, values.shape[-1]) - 1
    gains = hits.diff(dim=-1, prepend=torch.zeros_like(hits[..., :1]))
    average_precision = (gains * (hits / taken).gather(-1, last)).sum(-1) / true

    if selected is None:
        if threshold_grid:
            # Each quantile lies between two scores, and selects just what the higher of them selects.
            steps = torch.arange(threshold_grid, device=scores.device)
            last = last[..., steps * (values.shape[-1] - 1) // (threshold_grid - 1)]
        best = last.gather(-1, (hits / (taken + true[..., None])).gather(-1, last).argmax(-1, keepdim=True))
        found, links, threshold = (
            part.expand_as(hits).gather(-1, best)[..., 0] for part in (hits, taken, ranked)
        )
    else:
        chosen = _flags(selected, scores, "selected")
        found, links = (chosen & truth).sum(-1, dtype=torch.float64), chosen.sum(-1, dtype=torch.float64)
        threshold = values.masked_fill(~chosen, torch.inf).amin(-1).masked_fill(links == 0, torch.nan)

    false, failed = links - found, values.isnan().any(-1)
    rates = (
        found / links,
        found / true,
        2 * found / (links + true),
        threshold,
        false / (values.shape[-1] - true),
    )
    return Accuracy(
        *(x.masked_fill(failed, torch.nan) for x in (*rates, average_precision, links, false, true))
    )


def as_tensor(values: Any) -> Tensor:
    """A tensor as it is; anything else through NumPy."""
    return (
        values.detach()
        if isinstance(values, Tensor)
        else torch.from_numpy(np.array(values, dtype=np.float64))
    )


def off_diagonal(matrices: Tensor) -> Tensor:
    """``[..., n, n]`` to ``[..., n (n - 1)]``, row by row."""
    n = matrices.shape[-1]
    return matrices.flatten(-2)[..., 1:].unflatten(-1, (n - 1, n + 1))[..., :-1].flatten(-2).contiguous()


def _flags(given: Any, scores: Float[Tensor, "*batch n n"], name: str) -> Bool[Tensor, "*batch pair"]:
    flags = as_tensor(given).to(scores.device) != 0
    fits = flags.shape in (scores.shape, scores.shape[-2:])
    require(
        fits, f"{name} has shape {tuple(flags.shape)}, and must have that of scores, {tuple(scores.shape)}."
    )
    return off_diagonal(flags.expand(scores.shape))
