"""Whether a monitor's indicators lead an index: rolling Granger tests and forecasts. Nothing here loads torch."""

from odni_torch.forecast.analysis import forecast_index
from odni_torch.forecast.result import Forecast

__all__ = ["Forecast", "forecast_index"]
