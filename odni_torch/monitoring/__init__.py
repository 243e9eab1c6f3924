"""A market day by day: its indicators, their noise floors, and alerts."""

from odni_torch.monitoring.result import Monitor
from odni_torch.monitoring.rolling import monitor
from odni_torch.monitoring.study import MonitorStudy

__all__ = ["Monitor", "MonitorStudy", "monitor"]
