"""Whether a monitor's indicators lead an index: rolling Granger tests and forecasts. Nothing here loads torch."""

from odni_torch.forecast.result import Forecast
from odni_torch.forecast.study import forecast_index

__all__ = ["Forecast", "forecast_index"]
