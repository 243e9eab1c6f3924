"""Tomorrow's risk: tail probabilities, what-ifs, and their scores on past days."""

from odni_torch.risk.prediction import Prediction, predict
from odni_torch.risk.walk_forward import WalkForward, walk_forward

__all__ = ["Prediction", "WalkForward", "predict", "walk_forward"]
