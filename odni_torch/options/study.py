"""What a Monte Carlo study compares, and on which settings."""

import itertools
import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from annotated_types import Ge, Le

from odni_torch.errors import InputError, require
from odni_torch.options.base import Count, Options, Seed
from odni_torch.options.config import from_table
from odni_torch.options.infer import InferOptions
from odni_torch.options.simulation import SimulationOptions

MAX_SETTINGS = 10_000
MAX_RUNS = 10_000_000
ThresholdGrid = Annotated[int, Ge(2), Le(1_000_000)]
_SIMULATION = {each.name for each in fields(SimulationOptions)}
_ODNI = {each.name for each in fields(InferOptions)}


class Setting(NamedTuple):
    """One cell of a grid: a market (None for the user's own), and ODNI's options on it."""

    grid: str
    simulation: SimulationOptions | None
    odni: InferOptions

    def value(self, option: str) -> Any:
        return getattr(self.simulation if option in _SIMULATION else self.odni, option)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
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
    generator
        The name of the user's own model of a market, which takes the simulator's place.
    simulation
        The options of `simulate`, where no grid varies them.
    odni
        The options of `infer`, where no grid varies them.
    method_options
        Keyword arguments for the other methods, by method.
    grids
        Named grids, each from simulation or ODNI options to lists of values. Options in one grid are crossed.
    """

    runs: Count = 100
    seed: Seed = 0
    methods: tuple[str, ...] = ("odni", "odni_fdr")
    threshold_grid: ThresholdGrid | None = None
    generator: str | None = None
    simulation: SimulationOptions | None = field(default_factory=SimulationOptions)
    odni: InferOptions = field(default_factory=InferOptions)
    method_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    grids: dict[str, dict[str, list[Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.methods, "methods is empty. Name at least one, such as odni.")
        require(
            len(set(self.methods)) == len(self.methods), "methods names one method twice. List each once."
        )
        if self.generator:
            self._drop_simulator()
        require(self.generator or self.simulation, "simulation is missing. Give its options, or a generator.")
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

    def _drop_simulator(self) -> None:
        given = self.simulation.changed() if self.simulation else {}
        for option in (*given, *_SIMULATION.intersection(self.varied)):
            raise InputError(f"{option} has no effect on your own generator, {self.generator}. Leave it out.")
        object.__setattr__(self, "simulation", None)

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

        simulations = [None] * len(cells)
        if self.simulation:
            simulations = built(dict[str, SimulationOptions], vars(self.simulation))
        odnis = built(dict[str, InferOptions], vars(self.odni))
        return [Setting(name, *pair) for pair in zip(simulations, odnis, strict=True)]
