"""Bayesian networks of binary indicators: the BDeu score, two samplers, and a search. Nothing here loads torch."""

from odni_torch.bayesnet.learn import Dag, learn_dag
from odni_torch.bayesnet.search import Search

__all__ = ["Dag", "Search", "learn_dag"]
