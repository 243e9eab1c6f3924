"""Monte Carlo studies: methods compared on simulated markets whose links are known."""

from odni_torch.analyses.studies.evaluation import Accuracy, evaluate
from odni_torch.analyses.studies.result import MonteCarlo
from odni_torch.analyses.studies.study import monte_carlo

__all__ = ["Accuracy", "MonteCarlo", "evaluate", "monte_carlo"]
