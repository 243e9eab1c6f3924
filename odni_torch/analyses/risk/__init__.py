"""Tomorrow's risk: a model of each asset's next return, its forecasts and what-ifs, and their record on past days.

A return is a mean plus a scale times a residual. `model` estimates those on tensors, and draws from them one table
of equally likely scenarios. A book's profit in each is a product with its amounts, and `measures` reads value at
risk, expected shortfall and their derivatives off that profit. Each verb has a package: `fit` for `fit_risk`,
`forecast` for `predict`, and `backtest` for `walk_forward`.
"""

from odni_torch.analyses.risk.backtest.analysis import walk_forward
from odni_torch.analyses.risk.backtest.result import WalkForward
from odni_torch.analyses.risk.fit.analysis import fit_risk
from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.forecast.analysis import predict
from odni_torch.analyses.risk.forecast.result import Prediction

__all__ = ["Prediction", "RiskModel", "WalkForward", "fit_risk", "predict", "walk_forward"]
