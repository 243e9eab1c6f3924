"""What a Monte Carlo study compares, and on which settings."""

import itertools
import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

from odni_torch.errors import require
from odni_torch.options.config import from_table
from odni_torch.options.infer import InferOptions
from odni_torch.options.simulation import SimulationOptions

MAX_SETTINGS = 10_000
MAX_RUNS = 10_000_000
_SIMULATION = {each.name for each in fields(SimulationOptions)}
_ODNI = {each.name for each in fields(InferOptions)}


class Setting(NamedTuple):
    """One cell of a grid: a market, and ODNI's options on it."""

    grid: str
    simulation: SimulationOptions
    odni: InferOptions

    def value(self, option: str) -> Any:
        return getattr(self.simulation if option in _SIMULATION else self.odni, option)


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    """A Monte Carlo study.

    Parameters
    ----------
    runs
        Simulated markets per setting.
    seed
        With a setting and a run's number, it fixes that run's draws.
    methods
        odni (the paper's score), odni_fdr (the default selection), and any baselines.
    threshold_grid
        Scan this many quantiles of the scores for the best F1, as the paper does. The default scan is exact.
    simulation
        The market, where no grid varies it.
    odni
        ODNI's options, where no grid varies them.
    method_options
        Keyword arguments for the other methods, by method.
    grids
        Named grids, each from simulation or ODNI options to lists of values. Options in one grid are crossed.
    """

    runs: int = 100
    seed: int = 0
    methods: tuple[str, ...] = ("odni", "odni_fdr")
    threshold_grid: int | None = None
    simulation: SimulationOptions = field(default_factory=SimulationOptions)
    odni: InferOptions = field(default_factory=InferOptions)
    method_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    grids: dict[str, dict[str, list[Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(self.runs >= 1, "runs must be 1 or more.")
        require(self.methods, "methods is empty. Name at least one, such as odni.")
        require(
            len(set(self.methods)) == len(self.methods), "methods names one method twice. List each once."
        )
        require(
            self.threshold_grid is None or 2 <= self.threshold_grid <= 10**6,
            "threshold_grid must be from 2 to 1,000,000.",
        )
        for name, grid in self.grids.items():
            for option, values in grid.items():
                where = f"grids.{name}.{option}"
                require(option in _SIMULATION | _ODNI, f"unknown key '{where}'. Check its spelling.")
                require(values, f"{where} is empty. List the values to try.")
        count = sum(math.prod(map(len, grid.values())) for grid in self.grids.values()) or 1
        require(count <= MAX_SETTINGS, f"the grids have {count:,} settings. Keep to {MAX_SETTINGS:,}.")
        require(
            count * self.runs <= MAX_RUNS, f"that is {count * self.runs:,} runs in all. Keep to {MAX_RUNS:,}."
        )
        settings = self.settings
        require(len(set(settings)) == len(settings), "a grid lists one value twice. List each once.")
        for option in ("sources", "targets", "min_events"):
            unset = all(setting.value(option) == getattr(InferOptions, option) for setting in settings)
            require(unset, f"{option} has no effect in a study, which scores every pair. Leave it out.")

    @property
    def varied(self) -> list[str]:
        """The options that any grid varies."""
        return list(dict.fromkeys(option for grid in self.grids.values() for option in grid))

    @cached_property
    def settings(self) -> list[Setting]:
        """Every cell of every grid; with no grids, the one setting."""
        cells = [setting for name in self.grids for setting in self._cells(name)]
        return cells or [Setting("", self.simulation, self.odni)]

    def _cells(self, name: str) -> list[Setting]:
        grid = self.grids[name]
        cells = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        labels = [f"cell {number}" for number in range(1, len(cells) + 1)]

        def built(kind: Any, base: dict[str, Any]) -> list[Any]:
            # One call checks a whole grid, since making the checker costs more than using it.
            tables = (base | {key: cell[key] for key in cell.keys() & base} for cell in cells)
            return list(from_table(kind, dict(zip(labels, tables, strict=True)), f"grids.{name}").values())

        simulations = built(dict[str, SimulationOptions], vars(self.simulation))
        odnis = built(dict[str, InferOptions], vars(self.odni))
        return [Setting(name, *pair) for pair in zip(simulations, odnis, strict=True)]
