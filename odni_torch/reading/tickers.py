"""The column of a long table that names each row's asset."""

import unicodedata
from collections.abc import Callable
from itertools import compress

import numpy as np
import pandas as pd

from odni_torch.data.notes import Notes, label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell, as_name
from odni_torch.reading.structure import Block
from odni_torch.reading.timelines import Timeline

# Compustat numbers a firm's share classes under iid.
_KEYS = words.TICKERS | words.LABELS | {"iid"}


def find_ticker_column(block: Block, timeline: Timeline | None, options: ReadOptions) -> int | None:
    """The column that names each row's asset: one headed so, or the one that best tells a date's rows apart."""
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
    plain = [column for column in candidates if words.key(block.headings[column]) in ("symbol", "ticker")]
    if repeats and timeline is not None and (len(candidates) > 1 or not plain):
        pairs = {column: len(_pairs(block.distinct(column)[0], timeline.codes)[1]) for column in candidates}

        def tells_rows_apart(column: int) -> bool:
            # Numbers under an unknown heading name the assets only if they tell nearly all rows apart.
            if candidates[column] == 2 and block.sorts[column] is Cell.NUMBER:
                return pairs[column] > 0.95 * len(timeline.codes)
            return pairs[column] > 1.1 * len(timeline.cells)

        telling = [column for column in candidates if column in plain or tells_rows_apart(column)]
        if telling:
            return min(telling, key=lambda c: (candidates[c] > 0, -pairs[c], candidates[c]))
    named = [column for column, rank in candidates.items() if rank == 0]
    if timeline is None and not named and len(block.of_sort(Cell.NUMBER)) == 1:
        named = [column for column, rank in candidates.items() if rank == 1]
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
    assets, names = _by_firm(block, column, rows, assets, names, notes)
    if "" in names:
        row = rows[np.argmax(assets == names.index(""))]
        raise InputError(
            f"{block.where}: {block.line(row)} names no asset in {label(block.title(column))}. Fill it in, "
            "or pass another --ticker-column."
        )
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

    return _merge_spellings(assets, names, is_one_security, block.where, notes)


def _by_firm(
    block: Block, ticker: int, rows: np.ndarray, assets: np.ndarray, names: list[str], notes: Notes
) -> tuple[np.ndarray, list[str]]:
    """Check the tickers against the firms' permanent key, if the file has one.

    Firms that have had one ticker get the key added to it. A row with no ticker, as CRSP's on delisting, is its firm's.
    """
    keys = [words.key(heading) in words.PERMANENT_KEYS for heading in block.headings]
    if not any(keys) or keys[ticker]:
        return assets, names
    codes, labels = block.distinct(keys.index(True), fill=True)
    pairs, owners, firms = _pairs(assets, codes[rows])
    firms = pd.Series(labels)[firms].reset_index(drop=True)
    tickers = pd.Series([names[owner] or None for owner in owners], dtype="string")
    tickers = tickers.groupby(firms).ffill().groupby(firms).bfill().fillna(firms)
    is_reused = firms.groupby(tickers).transform("nunique") > 1
    split = tickers.mask(is_reused, tickers + " " + firms)
    if is_reused.any():
        notes.warn(f"{block.where}: different firms have had one ticker: {listing(split[is_reused], 4)}.")
    return _renumbered(pairs, split.tolist())


def _merge_spellings(
    assets: np.ndarray,
    names: list[str],
    is_one_security: Callable[[list[int]], bool],
    where: str,
    notes: Notes,
) -> tuple[np.ndarray, list[str]]:
    """Give one name to tickers that differ only in case or a final full stop: that of the most rows."""
    spellings: dict[str, list[int]] = {}
    for asset, name in enumerate(names):
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(asset)
    groups = [group for group in spellings.values() if len(group) > 1 and is_one_security(group)]
    if not groups:
        return assets, names
    sizes = np.bincount(assets)
    usual = {names[asset]: names[max(group, key=sizes.__getitem__)] for group in groups for asset in group}
    merged = (f"{name} as {other}" for name, other in usual.items() if name != other)
    notes.warn(f"{where}: read {listing(merged)}, since their rows fit together.")
    return _renumbered(assets, [usual.get(name, name) for name in names])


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
        pairs, owners, keys = _pairs(assets, codes)
        split = [
            names[owner] if key == usual else f"{names[owner]} {labels[key]}".strip()
            for owner, key in zip(owners, keys, strict=True)
        ]
        bare = f" A bare name is {label(labels[usual])}." if usual >= 0 else ""
        notes.warn(
            f"{block.where}: {title} tells apart securities with one {label(block.title(ticker))}: "
            f"{listing(compress(split, keys != usual), 4)}.{bare}"
        )
        return _renumbered(pairs, split)
    return assets, names


def _pairs(assets: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's place among the distinct pairs of an asset and a code; then each pair's asset and code."""
    size = codes.max(initial=0) + 1
    places, pairs = pd.factorize(assets.astype(np.int64) * size + codes)
    return places, pairs // size, pairs % size


def _renumbered(codes: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Give equal names one code, and drop the names that no code uses."""
    same, distinct = pd.factorize(np.array(names, object))
    codes, used = pd.factorize(same[codes])
    return codes, list(distinct[used])
