"""The column of a long table that names each row's asset."""

import unicodedata

import numpy as np
import pandas as pd

from odni_torch.data.notes import Notes, label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell, as_name
from odni_torch.reading.structure import Block
from odni_torch.reading.timelines import Timeline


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
        if sort is Cell.TEXT or (rank < 2 and _holds_codes(block, column)):
            candidates[column] = rank
    if repeats and timeline is not None and candidates:
        pairs = {
            column: len(
                pd.unique(block.distinct(column)[0].astype(np.int64) * len(timeline.cells) + timeline.codes)
            )
            for column in candidates
        }
        telling = [column for column in candidates if pairs[column] > 1.1 * len(timeline.cells)]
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


def _holds_codes(block: Block, column: int) -> bool:
    """Whether a column of numbers or markers could be tickers, such as 7203 or NA."""
    cells = [cell.strip() for cell in block.distinct(column)[1] if cell.strip()]
    return 0 < len(cells) <= len(block.columns[column]) / 2 and all(map(str.isalnum, cells))


def read_tickers(
    block: Block, column: int, timeline: Timeline | None, rows: np.ndarray, notes: Notes
) -> tuple[np.ndarray, list[str]]:
    """The asset of each of the data `rows`, as a place in the list of names."""
    codes, cells = block.distinct(column)
    assets, names = _renumbered(codes[rows], [as_name(cell) for cell in cells])
    if "" in names:
        row = rows[np.argmax(assets == names.index(""))]
        raise InputError(
            f"{block.where}: {block.line(row)} names no asset in {label(block.title(column))}. Fill it in."
        )
    spellings: dict[str, list[int]] = {}
    for asset, name in enumerate(names):
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(asset)
    if timeline is None or len(spellings) == len(names):
        return assets, names
    sizes, dates = np.bincount(assets), timeline.codes[rows]
    merged = []
    for group in (group for group in spellings.values() if len(group) > 1):
        # Spellings that trade on the same dates are different securities, as BCpC and BCPC are.
        if not pd.Index(dates[np.isin(assets, group, kind="table")]).has_duplicates:
            usual = names[max(group, key=sizes.__getitem__)]
            merged += [f"{names[asset]} as {usual}" for asset in group if names[asset] != usual]
            for asset in group:
                names[asset] = usual
    if merged:
        notes.warn(f"{block.where}: read {listing(merged)}, since their dates fit together.")
    return _renumbered(assets, names)


def _renumbered(codes: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Give equal names one code, and drop the names that no code uses."""
    same, distinct = pd.factorize(np.array(names, object))
    codes, used = pd.factorize(same[codes])
    return codes, list(distinct[used])
