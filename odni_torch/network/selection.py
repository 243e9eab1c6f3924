"""The one rule that says which pairs are links."""

import math
from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.options.infer import InferOptions


@dataclass(frozen=True)
class Rule:
    """Select by false discovery rate, or by weight: from a threshold (Eq. 21), a number of pairs or a share."""

    name: str
    value: float

    @classmethod
    def of(cls, options: InferOptions) -> "Rule":
        return cls(options.rule, getattr(options, options.rule))

    @property
    def by_weight(self) -> bool:
        return self.name != "fdr"

    def select(self, figures: Float[Tensor, "*batch pair"], pairs: int) -> Bool[Tensor, "*batch pair"]:
        """Mark the links, given each pair's q-value, or its weight if the rule is `by_weight`.

        `pairs` counts all that were tested: those with no weight may be left out of `figures`.
        """
        if self.name == "fdr":
            return figures <= self.value
        if self.name == "threshold" or not figures.shape[-1]:
            return figures >= self.value
        # The nudge keeps a product such as 0.15 * 20 from rounding up past its whole number.
        count = int(self.value) if self.name == "top" else math.ceil(self.value * pairs - 1e-9)
        cut = figures.topk(min(count, figures.shape[-1])).values[..., -1:]
        # Twins share a weight only to rounding, which must not choose between them.
        return (figures >= cut - 1e-9) & (figures > 0)

    def select_matrices(self, figures: Float[Tensor, "*batch n n"]) -> Bool[Tensor, "*batch n n"]:
        """`select` in each matrix of all pairs. No asset is its own link."""
        assets = figures.shape[-1]
        selected = self.select(figures.flatten(-2), assets * (assets - 1)).view_as(figures)
        selected.diagonal(dim1=-2, dim2=-1).fill_(False)
        return selected

    def __str__(self) -> str:
        if self.by_weight:
            return f"by weight ({self.name} {self.value:g}), with no control of false links"
        return f"at a {100 * self.value:g}% false discovery rate"
