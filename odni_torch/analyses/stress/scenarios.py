"""The scenarios that a user asks for, by keyword or in a TOML file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from odni_torch.data.notes import label, listing
from odni_torch.errors import require
from odni_torch.market.book import Book
from odni_torch.options.config import read_toml

Kind: TypeAlias = Literal["shock", "replay", "loss"]
Scenarios: TypeAlias = str | Path | Mapping[str, Mapping[str, Any]]

_KINDS = ("shock", "replay", "loss")
_EXAMPLES = 'shock = { SPY = "-10%" }, replay = [2020-02-19, 2020-03-23] or loss = 50_000'


@dataclass(frozen=True)
class Request:
    """One scenario as it was asked for. Without a `name` it gets one from its `value`."""

    kind: Kind
    value: Any
    name: str = ""


def requests(shock: Any, replay: Any, loss: Any, scenarios: Scenarios | None) -> list[Request]:
    """The scenarios of the three keywords, and then the named ones."""
    given = [Request("shock", shock), Request("replay", replay), Request("loss", loss)]
    found = [request for request in given if request.value is not None]
    if scenarios is None:
        return found
    where = "scenarios"
    if isinstance(scenarios, str | Path):
        where, scenarios = str(scenarios), read_toml(Path(scenarios))
    require(
        isinstance(scenarios, Mapping), "scenarios must be a TOML file, or a mapping from names to scenarios."
    )
    named = _by_name(scenarios, where)
    require(named, f'{where} holds no scenario. Write its name as ["My scenario"], and under it {_EXAMPLES}.')
    return found + [_request(str(name), entry, where) for name, entry in named]


def _by_name(tables: Mapping[str, Any], where: str) -> list[tuple[Any, Any]]:
    """Each scenario under its name, whether it is written as [name], [scenarios.name] or [[scenario]]."""
    named = []
    for name, entry in tables.items():
        if name in ("scenario", "scenarios") and isinstance(entry, list):
            for item in entry:
                require(
                    isinstance(item, Mapping) and "name" in item, f"{where}: each [[{name}]] needs a name."
                )
                named.append((item["name"], {key: value for key, value in item.items() if key != "name"}))
        elif (
            name in ("scenario", "scenarios")
            and isinstance(entry, Mapping)
            and not entry.keys() & set(_KINDS)
        ):
            named += entry.items()
        else:
            named.append((name, entry))
    return named


def _request(name: str, entry: Any, where: str) -> Request:
    keys = list(entry) if isinstance(entry, Mapping) else []
    require(
        len(keys) == 1 and keys[0] in _KINDS,
        f"{where}: the scenario {label(name)!r} has {listing(keys) or 'nothing under it'}. Under each "
        f'["name"], give it one of {_EXAMPLES}.',
    )
    value = entry[keys[0]]
    return Request(
        keys[0], _flat(value) if isinstance(value, Mapping) and keys[0] == "shock" else value, name
    )


def _flat(moves: Mapping[Any, Any], prefix: str = "") -> dict[Any, Any]:
    """TOML takes the dot of a bare BRK.B for a table within a table."""
    flat: dict[Any, Any] = {}
    for name, value in moves.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}" if prefix else name] = value
    return flat


def loss_amount(value: Any, book: Book) -> float:
    """A loss in the book's own units. A percentage is one of its net value."""
    text = str(value).strip().lstrip("$€£")
    is_percent = text.endswith("%")
    try:
        amount = float(text.removesuffix("%").replace(",", "" if _is_grouped(text) else ","))
    except ValueError:
        amount = math.nan
    require(
        0 < amount < math.inf and not isinstance(value, bool),
        f"loss is {label(value)}, and must be a positive amount, such as 50000 or 10%.",
    )
    if not is_percent:
        require(
            amount >= 1 or book.decimals,
            f"loss is {text}, and the book is in money. Give an amount, or write a share of it as {100 * amount:g}%.",
        )
        return amount
    require(
        not book.is_money or book.net > 0,
        f"loss is {text} of the book's net value, which is {book.text(book.net)}. Give an amount of money.",
    )
    return amount / 100 * (book.net if book.is_money else 1)


def _is_grouped(text: str) -> bool:
    """Whether every comma stands before three digits, as in 50,000 and not in 2,5."""
    return all(len(group.partition(".")[0]) == 3 for group in text.split(",")[1:])
