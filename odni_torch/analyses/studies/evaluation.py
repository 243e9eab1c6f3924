"""Scoring recovered networks against the true one (Eqs. 21-25), for a whole batch at once."""

from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.errors import require
from odni_torch.execution.devices import to_tensor
from odni_torch.execution.verbs import verb
from odni_torch.options.base import checked
from odni_torch.options.study import ThresholdGrid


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


@verb()
def evaluate(scores: Any, graph: Any, *, selected: Any = None, threshold_grid: int | None = None) -> Accuracy:
    """Compare pair scores with the true graph (Eqs. 21-25), leaving out the diagonal.

    Pairs are selected at the threshold with the best F1, and the highest such one. That choice uses the true
    graph, so no user can make it.

    Parameters
    ----------
    scores
        An array or tensor ``[..., target, source]``. Higher means more likely a link.
    graph
        The true links: of the same shape, or one matrix for all.
    selected
        A method's own selection, shaped like `graph`, to judge in place of the best threshold's.
    threshold_grid
        Scan this many evenly spaced quantiles of the scores for the best F1. The default scan is exact.

    Returns
    -------
    Accuracy
        Precision, recall, F1 and more, each a tensor ``[...]`` on the device of `scores`.

    Examples
    --------
    >>> returns, graph = odni.simulate(runs=3, length=2000)
    >>> f1 = odni.evaluate(odni.fit(odni.encode(returns)).weights, graph).f1
    """
    scores = to_tensor(scores, "scores").double()
    square = scores.ndim >= 2 and scores.shape[-1] == scores.shape[-2] > 1
    require(square, f"scores have shape {tuple(scores.shape)}, and must end in [target, source].")
    if threshold_grid is not None:
        require(selected is None, "threshold_grid has no effect on a given selection. Leave one of them out.")
        threshold_grid = checked("threshold_grid", threshold_grid, ThresholdGrid)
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


def off_diagonal(matrices: Tensor) -> Tensor:
    """``[..., n, n]`` to ``[..., n (n - 1)]``, row by row."""
    n = matrices.shape[-1]
    return matrices.flatten(-2)[..., 1:].unflatten(-1, (n - 1, n + 1))[..., :-1].flatten(-2).contiguous()


def _flags(given: Any, scores: Float[Tensor, "*batch n n"], name: str) -> Bool[Tensor, "*batch pair"]:
    flags = to_tensor(given, name).to(scores.device) != 0
    fits = flags.shape in (scores.shape, scores.shape[-2:])
    require(
        fits, f"{name} has shape {tuple(flags.shape)}, and must have that of scores, {tuple(scores.shape)}."
    )
    return off_diagonal(flags.expand(scores.shape))
