"""Telling data rows from the blanks, totals, notes and further tables among and below them."""

import re

import numpy as np

from odni_torch.data.notes import Notes, count, label
from odni_torch.errors import InputError
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell
from odni_torch.reading.numbers import Numbers
from odni_torch.reading.structure import Block
from odni_torch.reading.timelines import Timeline, dated_cells, is_counter


def data_rows(
    block: Block, timeline: Timeline | None, numbers: Numbers, options: ReadOptions, notes: Notes
) -> np.ndarray:
    """The rows to keep. A row with values and no date is refused, unless it is a total or a closing note."""
    _report_numbers_above(block, notes)
    if timeline is None:
        return _undated_rows(block, numbers, notes)
    if (dated := dated_cells(timeline, options)).all():
        return np.arange(len(timeline.codes))
    dated = dated[timeline.codes]
    name = label(block.title(timeline.columns[0]))
    if not dated.any():
        example = label(block.cell(0, timeline.columns[0]))
        raise InputError(
            f"{block.where}: column {name} holds no dates; it starts with {example!r}. "
            "Pass another --date-column or --date-format."
        )
    valued, worded = _contents(numbers)
    said = np.array([bool(cell.strip()) for cell in timeline.cells.to_pylist()])[timeline.codes]
    first, last = np.flatnonzero(dated)[[0, -1]]
    skipped: list[int] = []
    for row in map(int, np.flatnonzero(~dated & (valued | said | (worded > 0)))):
        text = block.cell(row, timeline.columns[0])
        heading = 2 * worded[row] > len(numbers.values) or (
            text and text == block.headings[timeline.columns[0]]
        )
        if heading and first < row < last:
            titled = bool(skipped) and not dated[skipped[-1] : row].any()
            # Under a new title, the same dates again, or years below months, make a new table.
            again = timeline.numeric or np.isin(timeline.codes[row:][dated[row:]], timeline.codes[:row]).any()
            if (titled and again) or not _repeats_heading(block, row):
                notes.warn(
                    f"{block.where}: another table starts at {block.line(row)} and was left out. "
                    f"Pass --header-row {block.first + row + 1} to read that one."
                )
                dated[row:] = False
                return np.flatnonzero(dated)
        elif valued[row] and not _is_total(block, row) and (row < last or text[:1].isdigit()):
            raise InputError(
                f"{block.where}: {block.line(row)} has values, but {label(text)!r} in column {name} is not a date. "
                "Correct or delete the row."
            )
        skipped.append(row)
    _report(block, skipped, valued, notes)
    return np.flatnonzero(dated)


def _report_numbers_above(block: Block, notes: Notes) -> None:
    """A first row whose date is mangled looks like a heading, and must not go unmentioned."""
    row = block.above[-1] if block.above and block.above[-1] is not block.names else []
    fractions = sum(bool(re.fullmatch(r"\W*[\d,]+[.,]\d+\W*", cell)) for cell in row)
    if 2 * fractions > len(block.of_sort(Cell.NUMBER)):
        notes.warn(f"{block.where}: skipped {block.line(-1)}, which has numbers but no date.")


def _undated_rows(block: Block, numbers: Numbers, notes: Notes) -> np.ndarray:
    valued, worded = _contents(numbers)
    keep = np.ones(len(valued), bool)
    suspects = {*np.flatnonzero(worded), *np.flatnonzero(valued)[-8:]}
    skipped = sorted(row for row in suspects if not valued[row] or _is_total(block, row))
    end = max((row for row in np.flatnonzero(valued)[-9:] if row not in skipped), default=-1)
    for row in skipped:
        if row < end and 1 < len(numbers.values) == worded[row] and not _repeats_heading(block, row):
            raise InputError(
                f"{block.where}: another table starts at {block.line(row)}. Give each its own file."
            )
    # With one column, a word among the numbers is a bad cell and keeps its place.
    skipped = [row for row in skipped if row > end or len(numbers.values) > 1]
    keep[skipped] = keep[end + 1 :] = False
    if len(block.columns) > 1:
        for row in map(int, np.flatnonzero(keep & ~valued)):
            keep[row] = any(block.cell(row, column) for column in range(len(block.columns)))
    _report(block, skipped, valued, notes)
    return np.flatnonzero(keep)


def _contents(numbers: Numbers) -> tuple[np.ndarray, np.ndarray]:
    """For each row: whether it holds a value, and how many of its value cells hold words."""
    worded = np.zeros(numbers.values.shape[1], int)
    for rows in numbers.unread.values():
        worded[rows] += 1
    return ~np.isnan(np.fmax.reduce(numbers.values, axis=0)), worded


def _repeats_heading(block: Block, row: int) -> bool:
    cells = [block.cell(row, column) for column in range(len(block.columns))]
    return cells in block.above


def _is_total(block: Block, row: int) -> bool:
    columns = {0, len(block.columns) - 1, *block.of_sort(Cell.DATE, Cell.TEXT)}
    return any(words.key(block.cell(row, column)) in words.TOTALS for column in columns)


def _report(block: Block, skipped: list[int], valued: np.ndarray, notes: Notes) -> None:
    if skipped:
        tell = notes.warn if any(valued[row] and not _is_total(block, row) for row in skipped) else notes.say
        tell(
            f"{block.where}: skipped {count(len(skipped), 'row')} of notes or totals, from {block.line(skipped[0])}."
        )


def require_aligned(block: Block, rows: np.ndarray) -> None:
    """Refuse data `rows` with numbers past the last heading: their fields have slipped."""
    if block.names is None or not block.grid.separator:
        return
    last = max((column for row in block.above for column, name in enumerate(row) if name), default=-1)
    for column in block.of_sort(Cell.NUMBER):
        if column <= last or is_counter(block, column):
            continue
        if len(filled := rows[block.columns[column].is_valid().to_numpy()[rows]]):
            raise InputError(
                f"{block.where}: {block.line(filled[0])} has more fields than there are headings, so its values "
                "may be in the wrong columns. Quote numbers that hold the separator, or add the missing heading."
            )
