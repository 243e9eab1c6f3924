"""Rolling networks: daily indicators, their noise floors, and alerts."""

from odni_torch.monitoring.result import Monitor
from odni_torch.monitoring.rolling import monitor, run_monitor

__all__ = ["Monitor", "monitor", "run_monitor"]
