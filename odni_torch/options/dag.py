"""How a Bayesian network is scored and searched for."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le

from odni_torch.options.base import NonNegative, Options, Seed

MAX_NODES = 5000
SampleSize = Annotated[float, Ge(1e-6), Le(1e9)]
Parents = Annotated[int, Ge(1), Le(30)]
Effort = Annotated[float, Gt(0), Le(10_000)]


@dataclass(frozen=True, kw_only=True)
class DagOptions(Options):
    """Settings of `learn_dag`. The defaults are the paper's.

    Parameters
    ----------
    ess
        Equivalent sample size of the BDeu prior. Larger values give more arcs.
    max_parents
        The most parents that a node may have.
    arc_penalty
        Log prior odds against each arc, taken from the score during the search.
    effort
        Length of the search, as a multiple of the usual one. Time grows in proportion. Up to 12 nodes are
        solved exactly, with no search.
    seed
        Seed of the search.
    """

    ess: SampleSize = 1.0
    max_parents: Parents = 13
    arc_penalty: NonNegative = 0.0
    effort: Effort = 1.0
    seed: Seed = 0
