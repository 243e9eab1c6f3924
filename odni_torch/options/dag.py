"""How a Bayesian network is scored and searched for."""

import math
from dataclasses import dataclass
from numbers import Integral

from odni_torch.errors import require

MAX_NODES = 5000


@dataclass(frozen=True, kw_only=True)
class DagOptions:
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
        Length of the search, as a multiple of the usual one. Time grows in proportion.
    seed
        Seed of the search.
    """

    ess: float = 1.0
    max_parents: int = 13
    arc_penalty: float = 0.0
    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        require(1e-6 <= self.ess <= 1e9, f"ess is {self.ess}. Give a number from 1e-6 to 1e9, such as 1.")
        require_count("max_parents", self.max_parents, 1, 30)
        require(0 <= self.arc_penalty < math.inf, f"arc_penalty is {self.arc_penalty}. Give 0 or more.")
        require(0 < self.effort <= 1e4, f"effort is {self.effort}. Give a number above 0, up to 10000.")
        require_count("seed", self.seed, 0, 2**63 - 1)


def require_count(name: str, value: int, least: int, most: int) -> None:
    """Refuse an option that is not a whole number within its limits."""
    fits = isinstance(value, Integral) and least <= value <= most
    require(fits, f"{name} is {value!r}. Give a whole number from {least} to {most:,}.")
