"""Whether a monitor's indicators lead an index: rolling Granger tests and forecasts. Nothing here loads torch."""

from odni_torch.analyses.forecast_index.analysis import forecast_index
from odni_torch.analyses.forecast_index.result import Forecast

__all__ = ["Forecast", "forecast_index"]
