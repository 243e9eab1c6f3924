"""Which columns hold the series, and what each is called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from typing import Self

import numpy as np
import pandas as pd

from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.errors import InputError, SeveralColumnsError, require
from odni_torch.options.reading import RETURN_KINDS, ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell
from odni_torch.reading.grids import NoTable
from odni_torch.reading.structure import Block
from odni_torch.reading.tickers import find_ticker_column
from odni_torch.reading.timelines import Timeline, is_counter

_BAR = {"open", "high", "low", "volume"}
_PAIR = re.compile(r"""\(['"](.*)['"], ['"](.*)['"]\)""")


@dataclass(frozen=True)
class SeriesColumns:
    """The value `columns` and their assets' `names`; or one value column and the `ticker` column."""

    description: str
    columns: list[int]
    names: list[str]
    ticker: int | None = None

    def only(self, places: list[int]) -> Self:
        return replace(self, columns=[self.columns[p] for p in places], names=[self.names[p] for p in places])

    def field(self, block: Block) -> str | None:
        """The figure that heads the one column of values, if there is just one."""
        return words.field_of(block.headings[self.columns[0]]) if len(self.columns) == 1 else None


def find_layout(block: Block, timeline: Timeline | None, options: ReadOptions, notes: Notes) -> SeriesColumns:
    """The first layout that fits: assets named beside their dates, long, grouped, one asset's bars, or wide."""
    dates = timeline.columns if timeline else ()
    values = [
        column
        for column in block.of_sort(Cell.NUMBER, Cell.EMPTY)
        if column not in dates
        and (block.sorts[column] is Cell.NUMBER or any(row[column] for row in block.above))
    ]
    if options.ticker_column is None and (beside := _named_beside(block, values, options)):
        return beside
    ticker = find_ticker_column(block, timeline, options) if options.layout != "wide" else None
    ends = {*values[:2], *values[-2:]} - {ticker} if len(values) > 1 else ()
    counters = [column for column in sorted(ends) if is_counter(block, column)]
    values = [column for column in values if column != ticker and column not in counters]
    if options.date_column == "none":
        values = [column for column in values if not words.names_dates(block.headings[column])]
    if not values:
        raise NoTable(f"{block.where}: found no column of numbers. Check the file, or pass --separator.")
    if ticker is not None:
        column = _price_column(block, values, options)
        about = f"a row per date and {label(block.title(ticker))}, values from {label(block.title(column))}"
        return SeriesColumns(about, [column], [block.title(column)], ticker)
    if options.layout is None and (grouped := _grouped(block, values, options)):
        return grouped
    if options.layout == "single" or (options.layout is None and _is_one_asset(block, values, options)):
        column = _price_column(block, values, options)
        others = [c for c in values if c != column and words.key(block.headings[c]) not in words.ADJUSTMENTS]
        if (
            options.value_column is None
            and others
            and not any(words.field_of(block.headings[c]) for c in others)
        ):
            notes.warn(
                f"{block.where}: took {label(block.title(column))} and left out {listing(map(block.title, others))}. "
                "Pass --layout wide if each column is an asset."
            )
        return SeriesColumns(
            f"one asset, values from {label(block.title(column))}", [column], [block.grid.stem]
        )
    if named := [name for c in counters if words.key(name := block.headings[c]) not in words.COUNTERS]:
        notes.warn(f"{block.where}: set aside {listing(named)}: a counter of rows, not a series.")
    return _wide(block, values, dates, options, notes)


def _named_beside(block: Block, values: list[int], options: ReadOptions) -> SeriesColumns | None:
    """A terminal's formulas put each asset's name to the left of its first date."""
    dates = block.of_sort(Cell.DATE)
    if not dates or any(date == 0 or block.sorts[date - 1] is not Cell.TEXT for date in dates):
        return None
    columns, names = [], []
    for date, following in pairwise([*dates, len(block.columns)]):
        own = [column for column in values if date < column < following]
        name, labels = block.cell(0, date - 1), block.columns[date - 1].drop_null()
        is_alone = len(labels) == 1 or (len(dates) > 1 and len(labels.unique()) == 1)
        if not (own and is_alone and name) or name in names:
            return None
        columns.append(_price_column(block, own, options))
        names.append(name)
    return SeriesColumns("each asset named beside its dates", columns, names)


def may_name_a_figure(heading: str) -> bool:
    """Whether an asset of this name could be taken for a price, a date or a counter."""
    known = words.TICKERS | words.LABELS | words.COUNTERS | words.TIMES
    return bool(words.field_of(heading) or _split_heading(heading) or words.names_dates(heading)) or (
        words.key(heading) in known
    )


def _best_priced(fields: dict[int, str], options: ReadOptions) -> list[int]:
    """The columns, of those with these headings, that hold the wanted or else the best sort of price."""
    if options.value_column is not None:
        return [
            column for column, name in fields.items() if words.key(name) == words.key(options.value_column)
        ]
    ranking: Sequence[str] = words.PRICE_FIELDS
    if options.kind in RETURN_KINDS:
        ranking = [*words.RETURNS, *ranking]
    elif options.kind in ("prices", "levels"):
        ranking = sorted(ranking, key=lambda field: field in words.RETURNS)
    sorts = {column: words.field_of(name) for column, name in fields.items()}
    return next((found for field in ranking if (found := [c for c in sorts if sorts[c] == field])), [])


def _price_column(block: Block, values: list[int], options: ReadOptions) -> int:
    if options.value_column is not None:
        return block.find(options.value_column, "--value-column")
    filled = [column for column in values if block.sorts[column] is Cell.NUMBER] or values
    found = _best_priced({column: block.headings[column] for column in filled}, options)
    if not found and len(values) == 1 and words.field_of(block.headings[values[0]]) != "volume":
        return values[0]
    if len(found) != 1:
        titles = [block.title(column) for column in found or values]
        raise SeveralColumnsError(
            f"{block.where}: cannot tell which column is the price: {listing(titles, 12)}. "
            "Pass --value-column, or --layout wide if each column is an asset.",
            titles,
        )
    return found[0]


def _is_one_asset(block: Block, values: list[int], options: ReadOptions) -> bool:
    """LOW and OPEN are tickers too, so a few such headings among many others prove nothing."""
    fields = [words.field_of(block.headings[column]) for column in values]
    known = set(fields) - {None}
    priced = known & {"adjusted", "close"} or any(words.key(block.headings[c]) == "price" for c in values)
    if options.value_column is not None or priced or len(known & _BAR) >= 3:
        return True
    if len(values) == 1:
        return bool(known & set(words.PRICE_FIELDS)) or not block.headings[values[0]]
    return None not in fields or (2 * fields.count(None) <= len(fields) and bool(known - {"open", "low"}))


def _grouped(block: Block, values: list[int], options: ReadOptions) -> SeriesColumns | None:
    """Several figures for each asset, under two heading rows or under headings such as AAPL.Close."""
    labels = _stacked_labels(block, values) or _joined_labels(block, values)
    if not labels:
        return None
    by_asset: dict[str, dict[int, str]] = {}
    for column, (asset, field) in labels.items():
        by_asset.setdefault(asset, {})[column] = field
    columns = []
    for asset, fields in by_asset.items():
        filled = {column: field for column, field in fields.items() if block.sorts[column] is Cell.NUMBER}
        found = _best_priced(filled, options) or _best_priced(fields, options)
        require(
            len(found) == 1,
            f"{block.where}: cannot tell which column is the price of {label(asset)}: "
            f"{listing(fields.values())}. Pass --value-column, or give each asset its own name.",
        )
        columns += found
    chosen = listing(dict.fromkeys(labels[column][1] for column in columns))
    return SeriesColumns(f"a group of columns per asset, values from {chosen}", columns, list(by_asset))


def _stacked_labels(block: Block, values: list[int]) -> dict[int, tuple[str, str]] | None:
    def unmerged(row: list[str]) -> list[str]:
        # A merged cell holds its text in its first column only.
        return pd.Series([name or None for name in row], dtype="string").ffill().fillna("").tolist()

    def known(row: list[str]) -> float:
        names = unmerged(row)
        return sum(words.field_of(names[column]) is not None for column in values) / len(values)

    rows = [row for row in block.above if any(row)][-8:]
    if len(rows) < 2 or known(field_row := max(rows[::-1], key=known)) <= 0.5:
        return None
    fields = unmerged(field_row)
    are_several = len({fields[column] for column in values}) < len(values)
    others = [row for row in rows[::-1] if row is not field_row]
    titled = [row for row in others if words.key(row[0]) in words.TICKERS]
    for row in titled + others * are_several:
        assets = unmerged(row)
        labels = {column: (assets[column], fields[column]) for column in values}
        if len(set(labels.values())) == len(values):
            are_named = all(asset and words.key(asset) not in words.TICKERS for asset, _ in labels.values())
            return labels if are_named else None
    return None


def _joined_labels(block: Block, values: list[int]) -> dict[int, tuple[str, str]] | None:
    labels = {}
    for place, column in enumerate(values):
        if parts := _split_heading(block.headings[column]):
            labels[column] = parts
        elif place >= 2 * len(labels) + 4:
            return None
    assets = Counter(asset for asset, _ in labels.values())
    paired = all(_PAIR.fullmatch(block.headings[column]) for column in labels)
    if labels and 3 * len(labels) > 2 * len(values) and (max(assets.values()) > 1 or paired):
        return labels
    return None


def _split_heading(heading: str) -> tuple[str, str] | None:
    """The asset and the figure in AAPL.Close, Adj Close_AAPL or ('Close', 'AAPL'); the longest figure wins."""
    if words.field_of(heading):
        return None
    pair = _PAIR.fullmatch(heading)
    cuts = (
        [(pair[1], pair[2])]
        if pair
        else [(heading[: m.start()], heading[m.end() :]) for m in re.finditer(r"[-_.:| ]+", heading)]
    )
    found = [
        (asset, field) for cut in cuts for asset, field in (cut, cut[::-1]) if asset and words.field_of(field)
    ]
    # Lowe's is LOW, so in LOW.Close the part that is not in capitals is the figure.
    return max(found, key=lambda parts: (not parts[1].isupper(), len(parts[1])), default=None)


def _wide(
    block: Block, values: list[int], dates: tuple[int, ...], options: ReadOptions, notes: Notes
) -> SeriesColumns:
    if block.names is None:
        names = [f"{block.grid.stem}_{number}" for number in range(1, len(values) + 1)]
        return SeriesColumns(f"{count(len(values), 'column')} with no headings", values, names)
    volumes = [c for c in values if block.headings[c].lower() == "volume" and options.layout is None]
    unnamed = [
        column for column in values if not block.headings[column] and block.sorts[column] is Cell.NUMBER
    ]
    texts = [c for c in block.of_sort(Cell.TEXT, Cell.CLOCK) if c not in dates and block.headings[c]]
    for columns, reason in ((texts, "text, not numbers"), (unnamed, "no heading"), (volumes, "not a price")):
        if columns:
            notes.warn(f"{block.where}: set aside {listing(map(block.title, columns))}: {reason}.")
    values = [column for column in values if block.headings[column] and column not in volumes]
    names = [block.headings[column] for column in values]
    twice = [name for name, number in Counter(names).items() if number > 1]
    require(
        not twice, f"{block.where}: more than one column is named {listing(twice)}. Rename or delete one."
    )
    require(values, f"{block.where}: no column of numbers has a heading. Add them, or pass --header-row.")
    return SeriesColumns("a column per asset", values, names)


def refuse_unlabelled_bars(block: Block, layout: SeriesColumns, values: np.ndarray) -> None:
    """Refuse "assets" that are one asset's open, high, low and close under headings unknown here."""
    if not 4 <= len(values) <= 12:
        return
    for start in range(min(3, len(values) - 3)):
        bars = values[start : start + 4, :500]
        bars = bars[:, (bars > 0).all(axis=0)]
        if bars.shape[1] < 20:
            continue
        for high, low in permutations(range(4), 2):
            if np.mean((bars[high] == bars.max(axis=0)) & (bars[low] == bars.min(axis=0))) > 0.98:
                rose = np.diff(np.delete(bars, [high, low], axis=0), axis=0)[0] > 0
                if np.mean(rose[1:] != rose[:-1]) > 0.3 and np.median(bars[high] / bars[low]) < 1.15:
                    raise InputError(
                        f"{block.where}: {listing(map(block.title, layout.columns[start : start + 4]))} look like "
                        "one asset's open, high, low and close. Pass --value-column with the close's name or "
                        "number, or --layout wide if each is an asset."
                    )
