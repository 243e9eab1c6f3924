"""What a network's columns are called and what they mean, for its page, its terminal tables and its LaTeX."""

from odni_torch.results.columns import Column

LIFT = "how many times likelier the target's big move is after the source's"
_MOVES = {"POS": "rise", "NEG": "fall"}
CHANNEL_NAMES = {
    f"{first}->{then}": f"{_MOVES[first].capitalize()} → {_MOVES[then]}"
    for first in _MOVES
    for then in _MOVES
}
_CHANNEL = Column(
    "Counted on",
    "The source's big move, then the target's, that the counts and the lift are for. Naming one such channel does "
    "not mean that the others are weaker.",
    words=CHANNEL_NAMES | {"any": "Any"},
)
Q_VALUE = Column(
    "q-value", "The share of chance findings to expect, if this one and all stronger ones are kept."
)


def network_columns(unit: str) -> dict[str, Column]:
    """By name, where `unit` is what one row is."""
    return {
        "transmission": Column(
            "Transmission",
            "Tails: big moves pass on more than ordinary ones, which is contagion. All moves: ordinary ones pass "
            "on too, as when the target only catches up. Size: turbulence passes on, in no clear direction.",
        ),
        "pass_through": Column(
            "Pass-through",
            "The share of a big move in the source that reappears in the target: 0.5 means that a fall of 4% is "
            "followed by one of 2%, if the target has not yet moved.",
        ),
        "pass_through_ordinary": Column("On ordinary moves", "The same share for all other moves."),
        "stronger_after": Column(
            "Stronger after", "Whether big falls or big rises are shown to pass on more, or neither."
        ),
        "q_value": Q_VALUE,
        "lift": Column(
            "Lift", f"{LIFT.capitalize()} than on any {unit}. Shared volatility alone puts it above 1."
        ),
        "channel": _CHANNEL,
        "twins": Column("Near twins", "Other sources that would have predicted the target about as well."),
        "lag": Column(
            "Lag",
            f"How many {unit}s later the target moves. 0 is the same date, after the source's earlier close.",
        ),
        "exposures": Column(
            "Occasions",
            "The source's big moves, counting only those when the target had not just had its own.",
        ),
        "events": Column("Followed", "On how many of those occasions the target's big move followed."),
        "adjusted_lift": Column(
            "Adjusted lift", "The lift, against what the target's volatility alone predicts."
        ),
        "weight": Column(
            "Weight",
            "The ODNI paper's trigger strength. It can be 0 for a real link whose source has a near twin.",
        ),
    }


ASSETS = {
    "group": Column("Group"),
    "close": Column("Close (UTC)"),
    "out_degree": Column("Links out", "How many assets it leads."),
    "in_degree": Column("Links in", "How many assets lead it."),
    "observations": Column("Returns"),
    "tested": Column("Tested as a target"),
}
SAME_DATE = {
    "closes_first": Column("Closes first"),
    "closes_later": Column("Closes later"),
    "exposures": Column("Big falls of the first"),
    "events": Column("The later fell too"),
    "lift": Column("Lift"),
}
_GROUPS = {"source": Column("From"), "target": Column("To")}
_POOLED = _GROUPS | {
    "lift": Column(
        "Pooled lift",
        "How often one group's big moves followed the other's, over what their own volatility predicts. It counts "
        "every pair of members, so it is far smaller than one link's.",
    ),
}
GROUP_TOTALS = _GROUPS | {
    "links": Column("Links"),
    "pairs": Column("Pairs tested"),
    "density": Column("Share linked", "Links among the tested pairs of two groups.", percent=True),
}


def pooled_columns(unit: str) -> dict[str, Column]:
    """The columns of the links between groups."""
    return _POOLED | {name: network_columns(unit)[name] for name in ("channel", "q_value", "lag")}
