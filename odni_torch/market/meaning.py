"""What a market's numbers are, and how they turn into log returns and price changes."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from odni_torch.data import Dataset

# A total loss has no logarithm, so it counts as a loss of all but a millionth.
_LEAST_SIMPLE = -1 + 1e-6


@dataclass(frozen=True)
class Meaning:
    """The meaning of the numbers in `Market.returns`.

    Log returns add up over time, and simple returns add up over a book's holdings. So a model works on
    `to_log` of the numbers, reports an asset's figures through `from_log`, and counts money in `to_simple`.
    Changes of levels, such as yields, add up both ways, and every conversion leaves them as they are.
    The conversions take numbers, arrays, tables and tensors.

    Attributes
    ----------
    kind
        ``"log_returns"``, simple ``"returns"``, changes of ``"levels"`` in their own units, or ``"values"``.
    assumed
        Whether nobody said so.
    """

    kind: Literal["log_returns", "returns", "levels", "values"]
    assumed: bool = False

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        if dataset.kind == "prices":
            return cls("log_returns")
        # No price falls by more than 100%, so such numbers cannot be the simple returns that are assumed.
        if dataset.kind_assumed and np.fmin.reduce(dataset.returns.to_numpy(), axis=None, initial=0) < -1:
            return cls("levels", assumed=True)
        # The reader has already made fractions of percentages.
        return cls("returns" if dataset.kind == "percent" else dataset.kind, dataset.kind_assumed)

    @property
    def is_returns(self) -> bool:
        """Whether the numbers are shares of a price, and so can be shown as percentages."""
        return self.kind in ("log_returns", "returns")

    @property
    def name(self) -> str:
        """The numbers, as a sentence calls them."""
        names = {"log_returns": "log returns", "returns": "simple returns", "levels": "changes"}
        return names.get(self.kind, "values")

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a result must say of an assumption."""
        if not self.assumed:
            return ()
        if self.is_returns:
            return (
                "Nothing said what the numbers are, so they are taken as simple returns, not log returns.",
            )
        return (
            "Nothing said what the numbers are. Some are below -1, which no simple return is, so they are taken "
            "as changes in their own units.",
        )

    def to_log(self, values: Any) -> Any:
        return _log1p(values) if self.kind == "returns" else values

    def from_log(self, values: Any) -> Any:
        return _expm1(values) if self.kind == "returns" else values

    def to_simple(self, values: Any) -> Any:
        return _expm1(values) if self.kind == "log_returns" else values

    def from_simple(self, values: Any) -> Any:
        return _log1p(values) if self.kind == "log_returns" else values

    def log_to_simple(self, values: Any) -> Any:
        """The price change of what `to_log` gave, or of a sum of those over a horizon."""
        return _expm1(values) if self.is_returns else values


def _log1p(values: Any) -> Any:
    if hasattr(values, "log1p"):
        return values.clamp(min=_LEAST_SIMPLE).log1p()
    return np.log1p(np.maximum(values, _LEAST_SIMPLE))


def _expm1(values: Any) -> Any:
    return values.expm1() if hasattr(values, "expm1") else np.expm1(values)
