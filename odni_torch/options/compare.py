"""Which two periods are compared, and how."""

from collections.abc import Sized
from dataclasses import dataclass
from datetime import date
from typing import Any

from odni_torch.errors import require
from odni_torch.options.base import Options, Share
from odni_torch.options.infer import InferOptions

PERIODS = ("before", "during")
# A crisis can be short, and its network is only shown beside the test. So few tail events are asked of it.
_MIN_EVENTS = 3


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    """Options of `compare`.

    Parameters
    ----------
    before
        The first and the last date of one period, such as 2004-01-01 and 2007-06-30. Both are included, and a
        year or a month (2007-06) counts whole. Rows with no dates go by their labels.
    during
        The same for the other period, such as a crisis. The two must not overlap.
    lag
        Rows from a source's move to the target's. Of several lags (1,2,3 or 1-5), each is tested.
    fdr
        False discovery rate at which changes, and each period's links, are selected.
    sources
        Test only pairs out of these assets (A,B,C). The others may still explain a change.
    targets
        Test only pairs into these assets (A,B,C).
    """

    before: tuple[str, str]
    during: tuple[str, str]
    lag: int | str | tuple[int, ...] = InferOptions.lag
    fdr: Share = InferOptions.fdr
    sources: tuple[str, ...] | None = None
    targets: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in PERIODS:
            ends = getattr(self, name)
            require(
                isinstance(ends, Sized) and not isinstance(ends, str) and len(ends) == 2,
                f'{name} is {ends!r}, and must be a first and a last date, such as ("2008-09-01", "2009-03-31").',
            )
            object.__setattr__(self, name, tuple(map(_as_text, ends)))
        network = self.of_networks()
        for name in ("lag", "sources", "targets"):
            object.__setattr__(self, name, getattr(network, name))

    def of_networks(self) -> InferOptions:
        """The options of each period's own network."""
        return InferOptions(
            lag=self.lag, fdr=self.fdr, sources=self.sources, targets=self.targets, min_events=_MIN_EVENTS
        )


def _as_text(end: Any) -> str:
    """An open end, None, becomes empty."""
    return "" if end is None else end.isoformat() if isinstance(end, date) else str(end)
