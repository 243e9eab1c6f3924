"""How a network is put to the test."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Le

from odni_torch.options.base import Options, Probability, Seed
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions

PAPER_SHARE = 0.15
Replicates = Annotated[int, Ge(0), Le(1_000_000)]


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(Options):
    """Options of `validate`.

    Parameters
    ----------
    split
        Share of the rows on which the hold-out test selects links.
    surrogates
        Surrogate markets for each null. The default is 1,000, or 39 for more than 30 assets. 0 skips the nulls.
    retests
        How many of the surrogates also repeat the significance test, which costs far more than a fit.
    bootstrap
        Block-bootstrap resamples for link stability. 0 skips them.
    block
        Rows in a bootstrap block.
    seed
        Seed of the surrogates and resamples.
    """

    split: Probability = 0.7
    surrogates: Replicates | None = None
    retests: Replicates = 19
    bootstrap: Replicates = 30
    block: Annotated[int, Ge(2), Le(1_000_000)] = 100
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class ContextOptions(Options):
    """What else is known about the market.

    Parameters
    ----------
    controls
        Series that links must beat as well as volatility, such as a market index or the VIX: files, or names
        of series in the input (A,B), which then leave the network.
    closes
        A file that gives each asset's exchange (such as XNYS) or its hours, or indices for the paper's eleven.
        An asset that closes before the target opens is then also a source on the same date.
    """

    controls: tuple[str, ...] = ()
    closes: str | None = None


@dataclass(frozen=True, kw_only=True)
class MarketStudy:
    """A config with ``study = "market"``. `builtin` names the data to use when no file is given."""

    builtin: Literal["fx"] | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    infer: InferOptions = field(default_factory=InferOptions)
    context: ContextOptions = field(default_factory=ContextOptions)
    validate: ValidateOptions = field(default_factory=ValidateOptions)
