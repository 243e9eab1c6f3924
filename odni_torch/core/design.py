"""The covariates of many targets' regressions, with those that a run's targets have in common held once."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.ridge import extended
from odni_torch.core.runs import RunGrid
from odni_torch.core.sources import Sources


class Design(NamedTuple):
    """A design matrix for each problem: its run's `shared` covariates, and then its `own`.

    Only a problem's `usable` days count. Its own covariates are 0 on the others, and so must be any rows that
    are multiplied with the design. The shared ones can then stay as they are, and meet the rows of all a run's
    targets in one large product, which runs about three times as fast as many thin ones. If the targets of each
    run all use the same days, as in simulations, `same_days` is true and more is shared.
    """

    shared: Float[Tensor, "run shared day"]
    own: Float[Tensor, "problem own day"]
    usable: Float[Tensor, "problem day"]
    grid: RunGrid
    same_days: bool = False

    def take(self, problems: Int[Tensor, " kept"], grid: RunGrid) -> "Design":
        own, usable = (part.index_select(0, problems) for part in (self.own, self.usable))
        return Design(self.shared, own, usable, grid)

    def products(self, rows: Float[Tensor, "problem row day"]) -> Float[Tensor, "problem row covariate"]:
        """The sum over days of each row times each covariate."""
        with_shared = self.grid.by_problem(self.with_shared(self.grid.by_run(rows)), rows.shape[1])
        return torch.cat([with_shared, rows @ self.own.mT], -1)

    def with_shared(self, rows: Float[Tensor, "run row day"]) -> Float[Tensor, "run row shared"]:
        """The `products` of each run's rows with its shared covariates."""
        # With the longer side last, a CPU runs this at its full rate.
        return (self.shared @ rows.mT).mT

    def fitted(
        self, coefficients: Float[Tensor, "problem row covariate"]
    ) -> Float[Tensor, "problem row day"]:
        """The covariates, weighted by each row of coefficients. Days that do not count hold no meaning."""
        on_shared, on_own = coefficients.tensor_split([self.shared.shape[1]], -1)
        values = self.grid.by_problem(self.grid.by_run(on_shared) @ self.shared, coefficients.shape[1])
        return values.baddbmm_(on_own, self.own)

    def gram(self) -> Float[Tensor, "problem covariate covariate"]:
        """The `products` of the covariates themselves."""
        among_shared = self._by_problem(self.with_shared(self._shared_on_usable_days()))
        return extended(among_shared, self.products(self.own))

    def sums(self, sources: Sources) -> Float[Tensor, "problem covariate depth_column"]:
        """Each covariate's sum over the usable event days of each of the sources' columns."""
        of_shared = self._by_problem(sources.sums(self._shared_on_usable_days()))
        of_own = self.grid.by_problem(sources.sums(self.grid.by_run(self.own)), self.own.shape[1])
        return torch.cat([of_shared, of_own], 1)

    def _shared_on_usable_days(self) -> Float[Tensor, "run row day"]:
        usable = self.grid.by_run(self.usable[:, None])
        usable = usable[:, :1] if self.same_days else usable
        return (usable[:, :, None] * self.shared[:, None]).flatten(1, 2)

    def _by_problem(self, values: Float[Tensor, "run row column"]) -> Float[Tensor, "problem shared column"]:
        if self.same_days:
            values = values.repeat(1, len(self.own) // len(values), 1)
        return self.grid.by_problem(values, self.shared.shape[1])
