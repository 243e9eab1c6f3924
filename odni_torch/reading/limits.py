"""The size limits. Each is checked before the memory that it guards is taken."""

from odni_torch.errors import require

MOST_BYTES = 4 * 2**30
MOST_COLUMNS = 100_000
MOST_ROWS = 100_000_000
MOST_CELLS = 500_000_000
MOST_SHEET_CELLS = 50_000_000
# Real price files unpack to under 20 times their size.
MOST_RATIO = 100
ALWAYS_UNPACKED = 128 * 2**20
# Above this many cells, a table must be at least 1% full.
ALWAYS_SPARSE = 20_000_000


def unpacked_limit(packed: int) -> int:
    return min(MOST_BYTES, max(ALWAYS_UNPACKED, MOST_RATIO * packed))


def require_unpacked(where: str, unpacked: int, packed: int) -> None:
    require(
        unpacked <= unpacked_limit(packed),
        f"{where}: unpacks to more than {unpacked_limit(packed) // 2**20:,} MiB, the limit for a compressed "
        f"file of its size ({MOST_RATIO} times, and {MOST_BYTES // 2**30} GiB at most). Unpack or split it first.",
    )


def require_shape(where: str, rows: int, columns: int, filled: int | None = None) -> None:
    """Refuse a table that is too large, or large and with almost none of its cells `filled`."""
    cells = rows * columns
    require(
        rows <= MOST_ROWS and columns <= MOST_COLUMNS and cells <= MOST_CELLS,
        f"{where}: {rows:,} rows by {columns:,} columns is past the limit of {MOST_ROWS:,} rows, "
        f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Split the data.",
    )
    require(
        filled is None or cells <= max(ALWAYS_SPARSE, 100 * filled),
        f"{where}: a table of {rows:,} rows by {columns:,} columns would be over 99% empty, which is past the "
        "limit. Put the series on common dates, and remove stray cells.",
    )
