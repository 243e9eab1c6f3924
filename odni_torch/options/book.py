"""How a portfolio's positions are read, and what becomes of those without prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from odni_torch.errors import require
from odni_torch.options.base import Options

PositionKind = Literal["money", "weights", "counts"]
# What a verb takes for one of the options that pair a name with a value.
Pairs: TypeAlias = Mapping[Any, Any] | str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class BookOptions(Options):
    """Options of a portfolio.

    Parameters
    ----------
    position_column
        Heading of the portfolio's column of positions. The default is its weight, else its value, else its counts.
    position_kind
        What the positions are, if their heading does not say: money, weights, or counts of shares, which are
        valued at the last prices.
    proxy
        Series that stand in for holdings, such as NEWCO=SPY. FUND=cash makes one riskless, and unpriced=SPY covers
        every holding that the data lacks or that has stopped trading.
    leave_out
        Holdings to leave out, or unpriced. The result says how much of the book they are.
    exchange_rates
        What a unit of each other currency is worth in the book's own, such as JPY=1/150,EUR=1.1.
    """

    position_column: str | None = None
    position_kind: PositionKind | None = None
    proxy: tuple[str, ...] = ()
    leave_out: tuple[str, ...] = ()
    exchange_rates: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("proxy", "leave_out", "exchange_rates"):
            value = getattr(self, name)
            if isinstance(value, Mapping):
                value = [f"{key}={item}" for key, item in value.items()]
            values = () if value is None else (value,) if isinstance(value, str | int) else value
            object.__setattr__(self, name, tuple(map(str, values)))
        super().__post_init__()

    def pairs(self, name: Literal["proxy", "exchange_rates"]) -> dict[str, str]:
        """An option's entries by the name before each =. A comma parts entries only where there are several =."""
        example = "NEWCO=SPY" if name == "proxy" else "JPY=1/150"
        pairs = {}
        for text in getattr(self, name):
            for entry in text.split(",") if text.count("=") > 1 else [text]:
                key, _, value = (part.strip() for part in entry.partition("="))
                require(key and value, f"{name} {entry!r} is not a name and a value. Write it as {example}.")
                pairs[key] = value
        return pairs
