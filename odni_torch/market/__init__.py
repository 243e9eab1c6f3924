"""One market under every analysis: what the numbers are, which series count, the clock, and the context.

`prepare` turns a `Dataset` into a `Market`. Importing this package does not load torch.
"""

from odni_torch.market.clock import Clock, Step
from odni_torch.market.meaning import Meaning
from odni_torch.market.preparation import Market, Needs, prepare
from odni_torch.market.reasons import Reason, as_text, describe

__all__ = ["Clock", "Market", "Meaning", "Needs", "Reason", "Step", "as_text", "describe", "prepare"]
