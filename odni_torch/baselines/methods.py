"""The baselines by name."""

import torch

from odni_torch.baselines.autoregression import diebold_yilmaz, quantile_connectedness, var
from odni_torch.baselines.batches import Method, Returns, Scores, whole_runs, without_loops
from odni_torch.baselines.copula import clayton
from odni_torch.baselines.correlation import dcc
from odni_torch.baselines.tails import covar, lagged_covar, tail_granger


def all_pairs(y: Returns) -> Scores:
    """Every pair is a link: what a method must beat to have learnt anything."""
    runs, _, assets = y.shape
    return without_loops(torch.ones(runs, assets, assets, dtype=y.dtype, device=y.device))


# These give NaN pair by pair, which suits ragged real data; a study wants a run whole or not at all.
ESTIMATORS: dict[str, Method] = {
    method.__name__: method
    for method in (
        covar,
        clayton,
        dcc,
        var,
        tail_granger,
        lagged_covar,
        diebold_yilmaz,
        quantile_connectedness,
        all_pairs,
    )
}
METHODS: dict[str, Method] = {name: whole_runs(method) for name, method in ESTIMATORS.items()}
