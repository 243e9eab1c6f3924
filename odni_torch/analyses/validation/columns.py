"""The headings and meanings of a validation's columns."""

from odni_torch.analyses.validation.verdicts import LINK_LEVEL
from odni_torch.results import Column

NULL_NAMES = {
    "shuffle": "Shuffled days",
    "sign_flip": "Flipped signs",
    "shuffle_fixed": "Shuffled days, same links",
    "sign_flip_fixed": "Flipped signs, same links",
}
COLUMNS = {
    "selection": Column(
        "Selection",
        "Significant pairs, or those of largest weight as in the ODNI paper.",
        words={"fdr": "Significant", "top": "Largest weight"},
    ),
    "verdict": Column(
        "Verdict",
        f"Held: its later p-value is at most {LINK_LEVEL}. Did not hold: it is not, and the score is clearly below "
        "the expected one.",
    ),
    "score": Column(
        "Later score",
        "Standard errors above chance on the later dates, by the test that found the link, net of volatility.",
        decimals=1,
    ),
    "expected_score": Column(
        "Expected score", "What the later dates would give if the link were as strong as before.", decimals=1
    ),
    "training_score": Column("Earlier score", decimals=1),
    "training_q_value": Column("Earlier q-value"),
    "p_value": Column("p-value", "How often chance alone gives evidence this strong."),
    "exposures": Column("Source's big moves", "On the later dates, while the target was quiet."),
    "events": Column("Followed", "How many of those the target's big move followed."),
    "lift": Column(
        "Later lift",
        "How many times likelier the target's big move was after the source's, on the later dates. Shared "
        "volatility raises it too, so it decides no verdict.",
    ),
    "median_pair_lift": Column("Median pair's lift", "The later lift that half of all pairs beat."),
    "links": Column("Links"),
    "baseline": Column("Usual probability", "Of the target's big move, on any later date.", percent=True),
    "conditional": Column(
        "Probability after the source", "Of the target's big move, after the source's.", percent=True
    ),
    "all_pairs_lift": Column(
        "All pairs' lift", "The mean of every pair. Only the excess over it is owed to the links."
    ),
    "null": Column(
        "Null market",
        "A copy of the market with the links destroyed. Shuffling removes all dependence; flipping signs removes "
        "only direction. Links are chosen anew in each market, unless it keeps the same links as the paper does.",
        words=NULL_NAMES,
    ),
    "observed_lift": Column("Real lift"),
    "null_lift": Column("Null lift"),
    "surrogates": Column("Markets", "The p-value is at least 1 in one more than this number."),
    "p_shuffle": Column(
        "p, shuffled", "Against shuffled days: a test of any dependence, shared volatility too."
    ),
    "p_sign_flip": Column("p, flipped", "Against flipped signs: a test of direction."),
    "stability": Column(
        "Found again", "The share of resamples in which the link is chosen again.", percent=True
    ),
}
