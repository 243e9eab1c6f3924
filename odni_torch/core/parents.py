"""Adding a target's stronger sources, its *parents*, to its regressions without refitting them."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.design import extended
from odni_torch.core.indicators import as_floats
from odni_torch.core.moments import Moments, Unexplained
from odni_torch.core.null_model import NullModel, cholesky_factor, footprint
from odni_torch.core.runs import RunGrid
from odni_torch.core.scale import ROUNDING
from odni_torch.core.sources import Sources

PER_PARENT = 7
# In the target's scales.
PARENT_CLIP = 5.0


class Parents:
    """The parents' covariates, as sums of products from which the null model's own are already taken out.

    A parent brings `PER_PARENT` covariates, and fills one *slot*. They join two regressions, that of size and that
    of direction, which are held side by side on a *model* axis. Testing given any of the parents then takes one
    small Cholesky factor, of their covariates alone.

    `add` reads the daily rows, and keeps them only for the `growing` problems, which may still gain a parent.
    """

    def __init__(self, null: NullModel, sources: Sources, moments: Moments) -> None:
        self._null, self._sources, self._columns = null, sources, moments.loadings
        self.growing = torch.arange(len(null.run), device=null.run.device)
        self._daily = [null.design.own, null.responses.flatten(1, 2)]
        self._base = Unexplained(
            *(torch.stack(pair, 1) for pair in zip(moments.size, moments.direction, strict=True))
        )

        problems, covariates = len(null.run), null.layout.total
        self._in_model = null.whiten.new_ones(2, 1, covariates)
        self._in_model[1, :, null.layout.directed :] = 0
        # Each is [problem, model, parent's covariate, ...]: its loadings on the null model's covariates, and what
        # those leave of its products with the other parents' covariates, with the responses and with the columns.
        self._loadings = null.whiten.new_empty(problems, 2, 0, covariates)
        self._gram = null.whiten.new_empty(problems, 2, 0, 0)
        self._products = self._columns.new_empty(
            problems, 2, 0, 2 * null.responses.shape[1] + self._columns.shape[-1]
        )

    def keep(self, kept: Tensor | slice) -> None:
        """Let only these of the `growing` problems gain more parents."""
        self.growing = self.growing[kept]
        for position, rows in enumerate(self._daily):
            self._daily[position] = rows[kept] if isinstance(kept, slice) else rows.index_select(0, kept)

    def add(self, source: Int[Tensor, " growing"], depth: Int[Tensor, " growing"]) -> None:
        """Fill the next slot of each `growing` problem. That of the others holds zeros."""
        null, which = self._null, self.growing
        rows = self._rows(source, depth)
        self._daily.append(rows)
        with_own, with_responses, *with_parents = ((block @ rows.mT).mT for block in self._daily)
        grid = RunGrid(null.design.grid.runs, null.run[which])
        by_run = grid.by_run(rows)
        with_shared = grid.by_problem(null.design.with_shared(by_run), PER_PARENT)
        with_columns = grid.by_problem(self._sources.sums(by_run), PER_PARENT)

        loadings = torch.cat([with_shared, with_own], -1).double() @ null.whiten[which].mT
        loadings = loadings[:, None] * self._in_model
        self._loadings = torch.cat([self._loadings, self._for_all(loadings)], 2)

        gram = torch.cat(with_parents, -1).double()
        gram[..., -PER_PARENT:].diagonal(dim1=-2, dim2=-1).mul_(1 + ROUNDING)
        self._gram = extended(self._gram, self._for_all(gram[:, None] - loadings @ self._loadings[which].mT))

        loadings = loadings.float()
        responses = (
            _by_model(with_responses.mT).mT - loadings @ _by_model(null.loadings[which].flatten(1, 2)).mT
        )
        columns = with_columns[:, None] - (loadings.flatten(1, 2) @ self._columns[which]).unflatten(
            1, (2, -1)
        )
        self._products = torch.cat([self._products, self._for_all(torch.cat([responses, columns], -1))], 2)

    def leave(
        self, which: Int[Tensor, " problem"], held: Bool[Tensor, "problem slot"]
    ) -> tuple[Unexplained, Unexplained]:
        """What the regressions of size and of direction leave, once the parents in the `held` slots have joined."""
        used = held[:, None, : self._gram.shape[-1] // PER_PARENT].repeat_interleave(PER_PARENT, -1)
        factor = cholesky_factor(self._gram[which].mul_(used[..., None] & used[..., None, :]))
        whiten = torch.linalg.solve_triangular(factor, used.to(factor.dtype).diag_embed(), upper=False)
        loadings = whiten.float() @ self._products[which]

        depths = self._null.responses.shape[1]
        responses, columns = (
            part.unflatten(-1, (depths, -1)).transpose(2, 3)
            for part in loadings.tensor_split([2 * depths], -1)
        )
        left = self._base.take(which).less(responses.mT, columns, used.sum(-1)[..., None, None, None])
        size, direction = (
            Unexplained(*parts) for parts in zip(*(part.unbind(1) for part in left), strict=True)
        )
        return size, direction

    def _rows(self, source: Tensor, depth: Tensor) -> Float[Tensor, "growing 7 day"]:
        """A parent's footprint, and its events and return over the target's scale.

        A trigger of a given size counts for more in calm times. Without the scaled rows, that misfit would
        be credited to the assets that move with the parent.
        """
        null, (_, runs, _, sources, days) = self._null, self._sources.events.shape
        run, usable = null.run[self.growing], null.usable.index_select(0, self.growing)
        weight = self._daily[0][:, -null.layout.scaled]
        upper = (depth * runs + run) * 2 * sources + source
        up, down = (
            as_floats(self._sources.events.reshape(-1, days).index_select(0, tail))
            for tail in (upper, upper + sources)
        )
        x = self._sources.returns.flatten(0, 1).index_select(0, run * sources + source)

        rows = x.new_empty(len(x), PER_PARENT, days)
        for position, row in enumerate(footprint(x, up, down)):
            torch.mul(row, usable, out=rows[:, position])
        for position, row in enumerate((up, down, x), 4):
            torch.mul(row, weight, out=rows[:, position])
        rows[:, -1].clamp_(-PARENT_CLIP, PARENT_CLIP)
        return rows

    def _for_all(self, values: Tensor) -> Tensor:
        """The `growing` problems' values, among zeros for the others."""
        return values.new_zeros(len(self._null.run), *values.shape[1:]).index_copy_(0, self.growing, values)


def _by_model(values: Float[Tensor, "problem depth_4 n"]) -> Float[Tensor, "problem 2 depth_2 n"]:
    """Rows for each depth's four responses, split into those of the size model and those of the direction model."""
    return values.unflatten(1, (-1, 2, 2)).transpose(1, 2).flatten(2, 3)
