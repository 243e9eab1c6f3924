"""Regressions by sums of products alone: what covariates leave of the responses and of the sources' events.

By the Frisch-Waugh theorem, a source's test given some covariates needs only the sums of products of what those
covariates leave of the source and of the response. With orthonormal covariates, that is the plain sum of products
less the products of the two sides' loadings. So once the daily rows are summed, no test visits the days again.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.null_model import NullModel
from odni_torch.core.responses import GRADED, RESPONSES, SIGN
from odni_torch.core.runs import RunGrid
from odni_torch.core.sources import Sources


class Unexplained(NamedTuple):
    """What a regression leaves of its two responses, and of each column: a source's upper tail, or its lower."""

    sums: Float[Tensor, "*batch depth 2 column"]  # of the residuals, over the column's days
    squares: Float[Tensor, "*batch depth 2 1"]  # of the residuals, over all days
    days: Float[Tensor, "*batch depth 1 column"]  # the column's own sum of squares
    overlap: Float[Tensor, "*batch depth 1 source"]  # the sum of products of a source's two columns
    freedom: Float[Tensor, "*batch 1 1 1"]  # the days less the covariates

    def take(self, problems: Tensor) -> "Unexplained":
        return Unexplained(*(part.index_select(0, problems) for part in self))

    def less(
        self,
        responses: Float[Tensor, "*batch depth 2 covariate"],
        columns: Float[Tensor, "*batch depth covariate column"],
        count: Tensor | int,
    ) -> "Unexplained":
        """What is left after `count` more orthonormal covariates, on which the two sides have these loadings."""
        up, down = columns.chunk(2, -1)
        return Unexplained(
            self.sums - responses @ columns,
            self.squares - responses.square().sum(-1, keepdim=True),
            self.days - columns.square().sum(-2, keepdim=True),
            self.overlap - (up * down).sum(-2, keepdim=True),
            self.freedom - count,
        )


class Totals(NamedTuple):
    """The sums that no regression changes, from which the tests take their variances.

    The three rows are size, excess, and the square of the graded response's residual.
    """

    on_events: Float[Tensor, "problem depth 3 column"]
    overall: Float[Tensor, "problem depth 3 1"]
    squares: Float[Tensor, "problem depth 4 1"]  # of the four responses
    events: Float[Tensor, "problem depth 1 column"]  # how many usable days each column has
    days: Float[Tensor, "problem 1 1 1"]

    def take(self, problems: Tensor) -> "Totals":
        return Totals(*(part.index_select(0, problems) for part in self))


class Moments(NamedTuple):
    """All that the tests of some problems need, before any source joins the covariates.

    `size` is what all the covariates leave of size and excess. `direction` is what the directed ones leave of sign
    and graded, and `without_past` is the same without the target's own past. `loadings` are the columns'
    coefficients on the null model's orthonormal covariates.
    """

    totals: Totals
    size: Unexplained
    direction: Unexplained
    without_past: Unexplained
    loadings: Float[Tensor, "problem covariate depth_column"]


def moments_of(null: NullModel, sources: Sources) -> Moments:
    """Sum the null models' daily rows over the sources' event days, and take the covariates out."""
    layout, depths = null.layout, null.responses.shape[1]
    covariate_sums, grid = null.design.sums(sources), null.design.grid
    graded_squares = null.graded_residuals().square_()
    sums = _sums_by_depth(null.responses, grid, sources)
    square_sums = grid.by_problem(sources.sums(grid.by_run(graded_squares)), 1).view(len(sums), depths, 1, -1)
    events = covariate_sums[:, 0].view_as(square_sums)
    totals = _totals(null, torch.cat([sums[:, :, :SIGN], square_sums], 2), graded_squares, events)

    loadings = null.whiten.float() @ covariate_sums
    by_depth = loadings.unflatten(-1, (depths, -1)).transpose(1, 2)

    def untouched(responses: slice) -> Unexplained:
        overlap = torch.zeros_like(totals.events.chunk(2, -1)[0])  # no day is in both tails
        squares = totals.squares[:, :, responses]
        return Unexplained(sums[:, :, responses], squares, totals.events, overlap, totals.days)

    def less(left: Unexplained, responses: slice, first: int, stop: int) -> Unexplained:
        return left.less(null.loadings[:, :, responses, first:stop], by_depth[:, :, first:stop], stop - first)

    sizes, directions = slice(SIGN), slice(SIGN, RESPONSES)
    size = less(untouched(sizes), sizes, 0, layout.total)
    without_past = less(untouched(directions), directions, 0, layout.without_past)
    direction = less(without_past, directions, layout.without_past, layout.directed)
    return Moments(totals, size, direction, without_past, loadings)


def rough_moments(null: NullModel, sources: Sources) -> tuple[Totals, Unexplained, Unexplained]:
    """The totals, size and direction of `moments_of`, with only the constant taken out of the sources.

    That overstates their variances a little, and saves summing every covariate over every source.
    """
    residuals = null.residuals()
    graded_squares, usable = residuals[:, :, GRADED:].square(), null.usable[:, None, None]
    rows = torch.cat(
        [residuals, null.responses[:, :, :SIGN], graded_squares, usable.expand_as(graded_squares)], 2
    )
    sums, on_events, events = _sums_by_depth(rows, null.design.grid, sources).split([RESPONSES, 3, 1], 2)
    totals = _totals(null, on_events, graded_squares[:, 0], events)

    share = totals.events / totals.days
    days = torch.addcmul(totals.events, totals.events, share, value=-1)
    overlap = -totals.events.chunk(2, -1)[0] * share.chunk(2, -1)[1]
    squares = torch.linalg.vector_norm(residuals, dim=-1, keepdim=True).square_()
    size, direction = (
        Unexplained(*parts, days, overlap, totals.days)
        for parts in zip(sums.chunk(2, 2), squares.chunk(2, 2), strict=True)
    )
    return totals, size, direction


def _sums_by_depth(
    rows: Float[Tensor, "problem depth row day"], grid: RunGrid, sources: Sources
) -> Float[Tensor, "problem depth row column"]:
    """Each depth's rows, summed over the sources' events at that depth."""
    sums = [
        grid.by_problem(sources.sums_at(grid.by_run(at_depth), depth), rows.shape[2])
        for depth, at_depth in enumerate(rows.unbind(1))
    ]
    return sums[0][:, None] if len(sums) == 1 else torch.stack(sums, 1)


def _totals(
    null: NullModel, on_events: Tensor, graded_squares: Float[Tensor, "problem 1 day"], events: Tensor
) -> Totals:
    sizes = null.responses[:, :, :SIGN].sum(-1, keepdim=True)
    graded = graded_squares.sum(-1)[:, None, None].expand_as(sizes[:, :, :1])
    squares = torch.linalg.vector_norm(null.responses, dim=-1, keepdim=True).square_()
    return Totals(
        on_events, torch.cat([sizes, graded], 2), squares, events, null.days.clamp(min=1).view(-1, 1, 1, 1)
    )
