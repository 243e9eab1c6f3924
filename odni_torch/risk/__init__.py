"""Tomorrow's risk: a model of each asset's next return, its forecasts and what-ifs, and their scores on past days."""

from odni_torch.risk.backtest import WalkForward
from odni_torch.risk.backtesting import walk_forward
from odni_torch.risk.predicting import predict
from odni_torch.risk.prediction import Prediction
from odni_torch.risk.risk_model import RiskModel, fit_risk

__all__ = ["Prediction", "RiskModel", "WalkForward", "fit_risk", "predict", "walk_forward"]
