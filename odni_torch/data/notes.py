"""The sentences that say how a file was read."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from odni_torch.errors import OdniWarning, listed


@dataclass
class Notes:
    """Everything worth printing, in order. `warnings` repeats those that a library caller must see too."""

    sentences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def say(self, sentence: str) -> None:
        self.sentences.append(sentence)

    def warn(self, sentence: str) -> None:
        self.sentences.append(sentence)
        self.warnings.append(sentence)

    def issue(self, depth: int = 1) -> None:
        """Raise the warnings at the line that called the public function, which is `depth` frames up."""
        for sentence in self.warnings:
            warnings.warn(sentence, OdniWarning, stacklevel=depth + 2)


def label(value: Any) -> str:
    """A name or date as it appears in a message: one short line with no control characters."""
    if isinstance(value, pd.Timestamp):
        clock = value.tz_localize(None)
        return str(clock.date()) if clock == clock.normalize() else str(clock).removesuffix(":00")
    text = str(value)
    text = text if len(text) <= 80 else f"{text[:77]}..."
    return text if text.isprintable() else repr(text)[1:-1]


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Names or dates for a message, cut short where there are many."""
    items = list(values)
    return listed([*map(label, items[:most]), *items[most:]], most)


def together(phrases: Sequence[str]) -> str:
    """Phrases as a sentence lists them: A, B and C."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"
