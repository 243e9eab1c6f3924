"""Adding a target's stronger sources, its *parents*, to its regressions without refitting them."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.covariates import tamed
from odni_torch.core.indicators import as_floats
from odni_torch.core.moments import Moments, Unexplained
from odni_torch.core.null_model import NullModel
from odni_torch.core.ridge import extended, in_float64, whitening
from odni_torch.core.runs import RunGrid
from odni_torch.core.sources import Sources

# A parent's covariates are five *moves* and then its two tail events.
MOVES, PER_PARENT = 5, 7
# In the target's scales.
PARENT_CLIP = 5.0


def retest_floats(sources: int, slots: int) -> int:
    """How many float32 one problem's tests hold at once, given so many parents, among `sources` at all depths."""
    covariates = PER_PARENT * slots
    return sources * (16 * covariates + 250) + 24 * covariates**2


class Parents:
    """The sums of products of the parents' covariates. Each parent fills one *slot*.

    `add` reads the daily rows, which are kept only for the `growing` problems: those that may still gain a parent.
    `unexplained` then needs the sums alone. A parent's tail events are columns of the sources, so their products
    with any other row are known already, and only its moves are multiplied out.
    """

    def __init__(self, null: NullModel, sources: Sources, moments: Moments) -> None:
        self._null, self._sources, self._column_loadings = null, sources, moments.loadings
        self._before = Unexplained(
            *(torch.stack(pair, 1) for pair in zip(moments.size, moments.direction, strict=True))
        )
        self.growing = torch.arange(len(null.run), device=null.run.device)
        self._daily = [null.responses.flatten(1, 2), null.design.own]

        problems, covariates, columns = moments.loadings.shape
        self._tail_columns = null.run.new_empty(problems, 0)
        self._among_moves = moments.loadings.new_empty(problems, 0, 0)
        self._moves_by_covariates = moments.loadings.new_empty(problems, 0, covariates)
        # The last axis holds the responses at each depth, and then the columns.
        self._outcomes = moments.loadings.new_empty(
            problems, 0, PER_PARENT, self._daily[0].shape[1] + columns
        )

    def keep(self, kept: Int[Tensor, " kept"]) -> None:
        """Let only these of the `growing` problems, in ascending order, gain more parents."""
        if len(kept) < len(self.growing):
            self.growing = self.growing[kept]
            for position, rows in enumerate(self._daily):
                self._daily[position] = rows.index_select(0, kept)

    def add(self, source: Int[Tensor, " growing"], depth: Int[Tensor, " growing"]) -> None:
        """Fill the next slot of each `growing` problem. That of the others holds zeros."""
        design, count = self._null.design, len(self._sources.numbers)
        run = self._null.run[self.growing]
        grid, rows = RunGrid(design.grid.runs, run), self._rows(run, source, depth)
        moves = rows[:, :MOVES]
        self._daily.append(moves)

        with_own, *with_moves = (moves @ block.mT for block in self._daily[1:])
        by_run = grid.by_run(rows)
        with_shared = grid.by_problem(design.with_shared(by_run), PER_PARENT)[:, :MOVES]
        with_columns = grid.by_problem(self._sources.sums(by_run), PER_PARENT)
        upper = depth * 2 * count + source

        tails, among, by_covariates, outcomes = (
            new.new_zeros(len(self._outcomes), *new.shape[1:]).index_copy_(0, self.growing, new)
            for new in (
                torch.stack([upper, upper + count], 1),
                torch.cat(with_moves, -1),
                torch.cat([with_shared, with_own], -1),
                torch.cat([rows @ self._daily[0].mT, with_columns], -1),
            )
        )
        self._tail_columns = torch.cat([self._tail_columns, tails], 1)
        self._among_moves = extended(self._among_moves, among)
        self._moves_by_covariates = torch.cat([self._moves_by_covariates, by_covariates], 1)
        self._outcomes = torch.cat([self._outcomes, outcomes[:, None]], 1)

    def unexplained(
        self, which: Int[Tensor, " problem"], held: Bool[Tensor, "problem slot"]
    ) -> tuple[Unexplained, Unexplained]:
        """What the regressions of size and of direction leave, once the parents in the `held` slots have joined.

        The null model's covariates are taken out of the parents', and what is left of those is made orthonormal.
        Both regressions go through this together, on an axis after the problems'.
        """
        null, depths = self._null, self._null.responses.shape[1]
        gram, loadings, with_responses, with_columns = self._sums(which)
        loadings = loadings[:, None].repeat(1, 2, 1, 1)
        loadings[:, 1, :, null.layout.directed :] = 0
        gram = in_float64(gram)[:, None] - loadings @ loadings.mT
        loadings = loadings.float()
        responses = (
            _by_regression(with_responses.mT)
            - _by_regression(null.loadings[which].flatten(1, 2)) @ loadings.mT
        )
        fitted = loadings.flatten(1, 2) @ self._column_loadings[which]
        columns = with_columns[:, None] - fitted.unflatten(1, (2, -1))

        held = held[:, None, : self._outcomes.shape[1]]
        used = torch.cat([held.repeat_interleave(each, -1) for each in (MOVES, PER_PARENT - MOVES)], -1)
        whiten = whitening(gram.mul_(used[..., None] & used[..., None, :]), used.diag_embed()).float()
        left = self._before.take(which).less(
            (responses @ whiten.mT).unflatten(2, (depths, 2)),
            (whiten @ columns).unflatten(-1, (depths, -1)).transpose(2, 3),
            used.sum(-1)[..., None, None, None],
        )
        size, direction = zip(*(part.unbind(1) for part in left), strict=True)
        return Unexplained(*size), Unexplained(*direction)

    def _sums(self, which: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For all the parents' moves and then all their tails: their Gram matrix, their loadings on the null
        model's orthonormal covariates, and their products with the responses and with the columns."""
        outcomes = torch.cat([part.flatten(1, 2) for part in self._outcomes[which].split(MOVES, 2)], 1)
        with_responses, with_columns = outcomes.tensor_split([self._daily[0].shape[1]], -1)

        def at_tails(values: Tensor) -> Tensor:
            return values.gather(-1, self._tail_columns[which, None].expand(-1, values.shape[1], -1)).mT

        of_moves = self._moves_by_covariates[which].double() @ self._null.whiten[which].mT
        loadings = torch.cat([of_moves, at_tails(self._column_loadings[which]).double()], 1)
        return (
            extended(self._among_moves[which], at_tails(with_columns)),
            loadings,
            with_responses,
            with_columns,
        )

    def _rows(self, run: Tensor, source: Tensor, depth: Tensor) -> Float[Tensor, "growing 7 day"]:
        """A parent's return and size, tamed; its return and events over the target's scale; and its events.

        A trigger of a given size counts for more in calm times. Without the scaled rows, that misfit would
        be credited to the assets that move with the parent.
        """
        usable = self._null.usable.index_select(0, self.growing)
        weight = self._daily[1][:, -self._null.layout.scaled]
        x = self._sources.returns_of(run, source)
        events = as_floats(self._sources.events_of(run, source, depth))

        rows = x.new_empty(len(x), PER_PARENT, x.shape[-1])
        for position, row in enumerate(tamed(x)):
            torch.mul(row, usable, out=rows[:, position])
        torch.mul(x, weight, out=rows[:, 2]).clamp_(-PARENT_CLIP, PARENT_CLIP)
        torch.mul(events, weight[:, None], out=rows[:, 3:MOVES])
        torch.mul(events, usable[:, None], out=rows[:, MOVES:])
        return rows


def _by_regression(values: Float[Tensor, "problem depth_4 n"]) -> Float[Tensor, "problem 2 depth_2 n"]:
    """Rows for each depth's four responses, split into size and excess, and sign and graded."""
    return values.unflatten(1, (-1, 2, 2)).transpose(1, 2).flatten(2, 3)
