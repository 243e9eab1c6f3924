"""The column of a long table that names each row's asset."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from odni_torch.data.notes import Notes, label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell, as_name
from odni_torch.reading.structure import Block
from odni_torch.reading.timelines import Timeline

_KEYS = words.TICKERS | words.LABELS


def find_ticker_column(block: Block, timeline: Timeline | None, options: ReadOptions) -> int | None:
    if options.ticker_column is not None:
        return block.find(options.ticker_column, "--ticker-column")
    dates = timeline.columns if timeline else ()
    repeats = options.layout == "long" or (
        timeline is not None and len(timeline.cells) < 0.9 * len(timeline.codes)
    )
    candidates = {}
    for column, sort in enumerate(block.sorts):
        if column in dates or (sort is Cell.NUMBER and len(block.sorts) > 100):
            continue
        word = words.key(block.headings[column])
        rank = 0 if word in words.TICKERS else 1 if word in words.LABELS else 2
        is_coded = rank < 2 or (repeats and _may_be_code(block.cell(0, column), word))
        if sort is Cell.TEXT or (is_coded and _holds_codes(block, column)):
            candidates[column] = rank
    is_plain = len(candidates) == 1 and words.key(block.headings[min(candidates)]) in ("symbol", "ticker")
    if repeats and timeline is not None and candidates and not is_plain:
        pairs = {
            column: len(
                pd.unique(block.distinct(column)[0].astype(np.int64) * len(timeline.cells) + timeline.codes)
            )
            for column in candidates
        }
        telling = [
            column
            for column, rank in candidates.items()
            if words.key(block.headings[column]) in ("symbol", "ticker")
            # Numbers under an unknown heading name the assets only if they tell nearly all rows apart.
            or pairs[column]
            > (
                0.95 * len(timeline.codes)
                if rank == 2 and block.sorts[column] is Cell.NUMBER
                else 1.1 * len(timeline.cells)
            )
        ]
        if telling:
            return min(telling, key=lambda c: (candidates[c] > 0, -pairs[c], candidates[c]))
    named = [column for column, rank in candidates.items() if rank == 0]
    if timeline is None and not named:
        named = [
            column
            for column in candidates
            if len(block.of_sort(Cell.NUMBER)) == 1 and candidates[column] == 1
        ]
    require(
        named or options.layout != "long",
        f"{block.where}: found no column that names each row's asset. Pass --ticker-column.",
    )
    return named[0] if named else None


def _may_be_code(cell: str, heading: str) -> bool:
    """Whether a number under an unknown heading could be a ticker, and not an hour or a volume."""
    is_long = len(cell) >= 4 and heading not in words.CLOCKS and not words.field_of(heading)
    return cell.isdigit() and (is_long or heading.endswith(("id", "cd", "code", "key", "no")))


def _holds_codes(block: Block, column: int) -> bool:
    """Whether a column of numbers or markers could be tickers, such as 7203 or NA."""
    cells = [cell.strip().removesuffix(".0") for cell in block.distinct(column)[1] if cell.strip()]
    # One odd cell may be a closing note.
    codes = sum(map(str.isalnum, cells))
    return len(cells) <= len(block.columns[column]) / 2 and codes >= max(1, len(cells) - 1)


def read_tickers(
    block: Block, column: int, timeline: Timeline | None, rows: np.ndarray, values: np.ndarray, notes: Notes
) -> tuple[np.ndarray, list[str]]:
    """The asset of each of the data `rows`, as a place in the list of names."""
    codes, cells = block.distinct(column)
    # pandas writes a column of whole numbers with points once it has held a missing one.
    point = ".0" if block.sorts[column] is Cell.NUMBER else ""
    names = [as_name(cell).removesuffix(point) for cell in cells]
    is_as_read = len(rows) == len(codes) and len(set(names)) == len(names)
    assets, names = (codes, names) if is_as_read else _renumbered(codes[rows], names)
    if "" in names:
        row = rows[np.argmax(assets == names.index(""))]
        raise InputError(
            f"{block.where}: {block.line(row)} names no asset in {label(block.title(column))}. Fill it in."
        )
    assets, names = _split_reused(block, column, rows, assets, names, notes)
    if timeline is None:
        return assets, names
    if not timeline.of_trades:
        assets, names = _split_by_second_key(block, column, timeline, rows, assets, names, values, notes)

    def is_one_security(spellings: list[int]) -> bool:
        """BCpC and BCPC are two, which trade on the same dates and at different prices."""
        own = np.isin(assets, spellings, kind="table")
        if not timeline.of_trades:
            return pd.Index(timeline.codes[rows[own]]).is_unique
        prices = pd.Series(values[rows[own]]).groupby(assets[own]).median()
        return bool(prices.max() < 1.05 * prices.min())

    return _merge_spellings(block, assets, names, is_one_security, notes)


def _split_reused(
    block: Block, ticker: int, rows: np.ndarray, assets: np.ndarray, names: list[str], notes: Notes
) -> tuple[np.ndarray, list[str]]:
    """Tell apart the firms that have had one ticker, by their permanent key, which each then has in its name."""
    keys = [words.key(heading) in words.PERMANENT_KEYS for heading in block.headings]
    if not any(keys) or keys[ticker]:
        return assets, names
    codes, labels = block.distinct(keys.index(True), fill=True)
    pairs, found = pd.factorize(assets.astype(np.int64) * len(labels) + codes[rows])
    owners, firms = np.divmod(found, len(labels))
    is_reused = np.bincount(owners)[owners] > 1
    split = [
        f"{names[o]} {labels[f]}" if again else names[o]
        for o, f, again in zip(owners, firms, is_reused, strict=True)
    ]
    if is_reused.any():
        notes.warn(
            f"{block.where}: different firms have had one ticker: {listing(np.array(split)[is_reused], 4)}."
        )
    return _renumbered(pairs, split)


def _merge_spellings(
    block: Block,
    assets: np.ndarray,
    names: list[str],
    is_one_security: Callable[[list[int]], bool],
    notes: Notes,
) -> tuple[np.ndarray, list[str]]:
    spellings: dict[str, list[int]] = {}
    for asset, name in enumerate(names):
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(asset)
    if len(spellings) == len(names):
        return assets, names
    sizes = np.bincount(assets)
    merged = []
    for group in (group for group in spellings.values() if len(group) > 1):
        if is_one_security(group):
            usual = names[max(group, key=sizes.__getitem__)]
            merged += [f"{names[asset]} as {usual}" for asset in group if names[asset] != usual]
            for asset in group:
                names[asset] = usual
    if merged:
        notes.warn(f"{block.where}: read {listing(merged)}, since their rows fit together.")
    return _renumbered(assets, names)


def _split_by_second_key(
    block: Block,
    ticker: int,
    timeline: Timeline,
    rows: np.ndarray,
    assets: np.ndarray,
    names: list[str],
    values: np.ndarray,
    notes: Notes,
) -> tuple[np.ndarray, list[str]]:
    """Tell apart the securities that share a ticker and a date, by a column such as their series or exchange.

    The file's commonest series keeps the bare ticker, and the others have theirs added to it.
    """
    others = [c for c in block.of_sort(Cell.TEXT, Cell.NUMBER) if c != ticker and c not in timeline.columns]
    others = [c for c in others if block.sorts[c] is Cell.TEXT or words.key(block.headings[c]) in _KEYS]
    if not others:
        return assets, names
    cells = assets.astype(np.int64) * len(timeline.cells) + timeline.codes[rows]
    if pd.Index(cells).is_unique:
        return assets, names

    def clashes(*keys: np.ndarray) -> bool:
        return bool(pd.Series(values[rows]).groupby([cells, *keys]).nunique().max() > 1)

    for column in others if clashes() else ():
        codes, labels = block.distinct(column)
        codes, labels = _renumbered(codes[rows], [as_name(text) for text in labels])
        if len(labels) > len(rows) / 2 or clashes(codes):
            continue
        title = label(block.title(column))
        require(
            not all(map(words.field_of, labels)),
            f"{block.where}: the rows of one asset and date hold its {listing(labels)}, as {title} says. "
            "Keep the rows of one figure.",
        )
        sizes = np.bincount(codes)
        usual = sizes.argmax() if (sizes == sizes.max()).sum() == 1 else -1
        pairs, found = pd.factorize(assets.astype(np.int64) * len(labels) + codes)
        parts = [divmod(int(pair), len(labels)) for pair in found]
        split = [
            names[asset] if key == usual else f"{names[asset]} {labels[key]}".strip() for asset, key in parts
        ]
        bare = f" A bare name is {label(labels[usual])}." if usual >= 0 else ""
        notes.warn(
            f"{block.where}: {title} tells apart securities with one {label(block.title(ticker))}: "
            f"{listing((name for name, (_, key) in zip(split, parts, strict=True) if key != usual), 4)}.{bare}"
        )
        return _renumbered(pairs, split)
    return assets, names


def _renumbered(codes: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Give equal names one code, and drop the names that no code uses."""
    same, distinct = pd.factorize(np.array(names, object))
    codes, used = pd.factorize(same[codes])
    return codes, list(distinct[used])
