"""Simulated markets whose true links are known."""

from odni_torch.options.simulation import MARKETS, SimulationOptions
from odni_torch.simulation.api import plant, simulate
from odni_torch.simulation.batch import Simulation, asset_names, simulate_batch
from odni_torch.simulation.demo import demo_market

__all__ = [
    "MARKETS",
    "Simulation",
    "SimulationOptions",
    "asset_names",
    "demo_market",
    "plant",
    "simulate",
    "simulate_batch",
]
