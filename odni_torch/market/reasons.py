"""Why a series was left out, as a value that code can act on and a sentence can quote."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from odni_torch.data.notes import label, listing

_DESCRIBED_IN_FULL = 3


@dataclass(frozen=True)
class Reason:
    """A `cause` that many series may share, and any `detail` that is this series' own."""

    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


def as_text(reasons: Mapping[Hashable, Reason]) -> dict[Hashable, str]:
    """The reasons as a result's tables show them."""
    return {name: str(reason) for name, reason in reasons.items()}


def describe(reasons: Mapping[Hashable, Reason]) -> str:
    """Each series with its reason; or, of many, the first few under each cause."""
    if len(reasons) <= _DESCRIBED_IN_FULL:
        return ", ".join(f"{label(name)} ({reason})" for name, reason in reasons.items())
    by_cause: dict[str, list[Hashable]] = {}
    for name, reason in reasons.items():
        by_cause.setdefault(reason.cause, []).append(name)
    return "; ".join(f"{listing(names, 6)} ({cause})" for cause, names in by_cause.items())
