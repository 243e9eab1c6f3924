"""Laying problems out by run, so that one batched product serves all that share a run's data."""

import torch
from jaxtyping import Int
from torch import Tensor


class RunGrid:
    """Where each problem stands in a grid with a line for each run.

    A *problem* is one target of one run. Products with a run's own data, such as its sources' events, want its
    problems side by side. Once a search has dropped some problems the runs hold different numbers of them, so
    each line gets as many places as the fullest needs. Spare places repeat problem 0, and are never read.

    Parameters
    ----------
    runs
        The number of runs.
    run
        Each problem's run, in any order. Without it, the problems are equally many from each run, in order.
    """

    def __init__(self, runs: int, run: Int[Tensor, " problem"] | None = None) -> None:
        self.runs, self._place = runs, None
        if run is not None and runs > 1:
            ordered, order = run.sort(stable=True)
            problem = torch.arange(len(run), device=run.device)
            rank = problem - torch.searchsorted(ordered, ordered)
            places = int(rank.max()) + 1
            self._place = torch.empty_like(run).scatter_(0, order, ordered * places + rank)
            self._occupant = run.new_zeros(runs * places).scatter_(0, self._place, problem)

    def by_run(self, rows: Tensor) -> Tensor:
        """``[problem, row, column]`` as ``[run, place * row, column]``."""
        if self._place is not None:
            rows = rows.index_select(0, self._occupant)
        return rows.reshape(self.runs, -1, rows.shape[-1])

    def by_problem(self, values: Tensor, rows: int) -> Tensor:
        """The inverse of `by_run`, for problems of so many `rows`."""
        values = values.reshape(-1, rows, values.shape[-1])
        return values if self._place is None else values.index_select(0, self._place)
