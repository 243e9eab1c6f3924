"""How a network is put to the test."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

from odni_torch.errors import require
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions

PAPER_SHARE = 0.15
MAX_REPLICATES = 1_000_000


@dataclass(frozen=True, kw_only=True)
class ValidateOptions:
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

    split: float = 0.7
    surrogates: int | None = None
    retests: int = 19
    bootstrap: int = 30
    block: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 < self.split < 1, f"split is {self.split}, and must lie between 0 and 1, such as 0.7.")
        for name, least in (("surrogates", 0), ("retests", 0), ("bootstrap", 0), ("block", 2), ("seed", 0)):
            if (value := getattr(self, name)) is not None or name != "surrogates":
                whole = isinstance(value, Integral) and int(value) >= least
                require(whole, f"{name} is {value!r}, and must be a whole number of {least} or more.")
                require(
                    name == "seed" or value <= MAX_REPLICATES,
                    f"{name} is past the limit of {MAX_REPLICATES:,}.",
                )
                object.__setattr__(self, name, int(value))


@dataclass(frozen=True, kw_only=True)
class ContextOptions:
    """What else is known about the market.

    Parameters
    ----------
    controls
        Series that links must beat as well as volatility, such as a market index or the VIX: files, or names
        of series in the input (A,B), which then leave the network.
    closes
        A file of closing times (asset, close, and optionally open and timezone), or indices for the paper's
        eleven. An asset that closes before the target is then also a source on the same date.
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
