"""The headings and meanings of a screen's columns."""

from odni_torch.results import Column

_MEASURES = {
    "srisk": Column(
        "SRISK",
        "The capital that the firm would lack after a crash of the market, in the unit of the market values. "
        "A negative figure is capital to spare.",
    ),
    "lrmes": Column(
        "LRMES",
        "Long-run marginal expected shortfall: the share of its value that the asset would lose in that crash, at "
        "its recent beta.",
        percent=True,
    ),
    "delta_covar": Column(
        "ΔCoVaR",
        "How much further the market's bad day falls when this asset is in distress, not at its median.",
    ),
    "exposure_covar": Column(
        "Exposure CoVaR",
        "How much further this asset's bad day falls when the market is in distress, not at its median.",
    ),
    "mes": Column("MES", "Marginal expected shortfall: the asset's mean loss on the market's worst days."),
}
COLUMNS = {
    **_MEASURES,
    **{
        f"{name}_rank": Column("Rank", "On the measure to its left. 1 is the largest loss.")
        for name in _MEASURES
    },
    **{f"{name}_rank_low": Column("Rank from") for name in _MEASURES},
    **{f"{name}_rank_high": Column("Rank to") for name in _MEASURES},
    **{
        f"{name}_range": Column(
            "Could be", "The rank's 95% interval. Ranks whose intervals overlap cannot be told apart."
        )
        for name in _MEASURES
    },
    "srisk_share": Column(
        "Share of total", "Of the sum of all firms' shortfalls.", short="Share", percent=True
    ),
    "srisk_to_value": Column("SRISK over market value"),
    "leverage": Column("Leverage", "Liabilities plus market value, over market value."),
    "market_value": Column("Market value"),
    "liabilities": Column("Liabilities", "From the latest balance sheet that counts on the date."),
    "history": Column(
        "History",
        "A short history is ranked against the others but pushes none down, so it shares its rank with another "
        "asset. A firm that failed has no rank.",
    ),
    "asset_a": Column("Asset"),
    "asset_b": Column("With"),
    "events": Column(
        "Together", "Days on which both were in the tail, judged by their own recent volatility."
    ),
    "expected": Column("Expected", "How many such days the market's moves explain."),
    "lift": Column("Lift", "Days together over days expected."),
    "q_value": Column(
        "q-value", "The share of chance pairs to expect, if this one and all stronger ones are kept."
    ),
    "correlation": Column("Correlation", "Of the two assets' returns, with the largest moves capped."),
    "cluster": Column("Cluster", "Assets tied by many pairs. 1 is the largest; 0 is none."),
    "assets": Column("Assets"),
    "pairs": Column("Pairs", "Selected pairs."),
    "members": Column("Members", "Those in most pairs come first."),
    "group": Column("Group", "An asset's group, or a cluster's commonest."),
    "in_group": Column("In that group"),
    "group_a": Column("Group"),
    "group_b": Column("With"),
    "possible": Column("Possible", "All the pairs that these groups could form."),
    "density": Column("Share selected", "Selected pairs over possible pairs.", percent=True),
    "days": Column("Days", "Days with a return for both the asset and the market."),
    "rank_before": Column("Rank before"),
    "rank": Column("Rank now"),
    "rise": Column("Places risen"),
}
