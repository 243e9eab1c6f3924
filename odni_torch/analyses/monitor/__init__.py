"""A market day by day: its indicators, their noise floors, and alerts."""

from odni_torch.analyses.monitor.analysis import monitor
from odni_torch.analyses.monitor.result import Monitor
from odni_torch.analyses.monitor.study import MonitorStudy

__all__ = ["Monitor", "MonitorStudy", "monitor"]
