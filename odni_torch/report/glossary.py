"""The columns that several kinds of page share. A result describes its own in `Result.columns`."""

from odni_torch.network.columns import Q_VALUE
from odni_torch.results import Column

GLOSSARY = {
    "asset": Column("Asset"),
    "date": Column("Date"),
    "source": Column("Source", "The asset whose move comes first."),
    "target": Column("Target", "The asset whose move follows."),
    "p_value": Column("p-value", "How often chance alone gives evidence this strong in a single test."),
    "q_value": Q_VALUE,
}
HEALTH = {
    "findings": Column("Findings"),
    "values": Column("Values"),
    "first": Column("First"),
    "last": Column("Last"),
    "returns": Column("Returns"),
    "missing": Column("Missing", "Dates without a value, between the first and the last."),
    "longest_gap": Column("Longest gap", "The most dates in a row without a value."),
    "zero_share": Column("Unchanged", "The share of returns that are exactly zero.", percent=True),
    "longest_flat": Column("Longest flat", "The most zero returns in a row."),
    "non_positive": Column("Not positive", "Prices at or below zero, which count as missing."),
    "infinite": Column("Infinite"),
    "suspected_splits": Column(
        "Suspected splits", "Moves that look like a stock split that was not adjusted for."
    ),
}
