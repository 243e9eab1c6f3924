"""Monte Carlo studies: methods compared on simulated markets whose links are known."""

from odni_torch.experiments.evaluation import Accuracy, evaluate
from odni_torch.experiments.result import MonteCarlo
from odni_torch.experiments.study import monte_carlo

__all__ = ["Accuracy", "MonteCarlo", "evaluate", "monte_carlo"]
