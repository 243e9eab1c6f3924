"""Tomorrow's risk: a model of each asset's next return, its forecasts and what-ifs, and their scores on past days."""

from odni_torch.analyses.risk.backtest import WalkForward
from odni_torch.analyses.risk.backtesting import walk_forward
from odni_torch.analyses.risk.predicting import predict
from odni_torch.analyses.risk.prediction import Prediction
from odni_torch.analyses.risk.risk_model import RiskModel, fit_risk

__all__ = ["Prediction", "RiskModel", "WalkForward", "fit_risk", "predict", "walk_forward"]
