"""A comparison in plain sentences, and what its columns mean."""

import math

import pandas as pd

from odni_torch.analyses.compare.changes import FEWEST_DAYS, SHORTLIST
from odni_torch.data.notes import count, label
from odni_torch.market import Meaning, Step
from odni_torch.network.words import amount, arrow, in_words, later, odds, one_move
from odni_torch.results.columns import Column

COLUMNS = {
    "before": Column(
        "Before",
        "Pass-through in the period before: 0.5 means that a fall of 1% in the source is followed by one of 0.5% "
        "in the target, if that has not yet moved.",
    ),
    "during": Column("During", "The same in the period during."),
    "change": Column("Change"),
    "echoes": Column(
        "Echoes", "Other sources that show the same change in this target, but only when each is taken alone."
    ),
    "q_value_alone": Column("q-value alone", "The q-value if the target's other sources are not held fixed."),
    "detectable_change": Column(
        "Detectable change", "A change this large would be found four times in five."
    ),
}


def verdict(changed: pd.DataFrame, pairs: int, before: pd.Index, during: pd.Index) -> str:
    first, second = (f"{label(dates[0])} to {label(dates[-1])}" for dates in (before, during))
    periods, share = f"between before ({first}) and during ({second})", "the share of a move that passes on"
    if changed.empty:
        return f"There is no clear change in any of {count(pairs, 'pair')} {periods}, in {share}."
    # A pair that changed at several lags counts once, by the clearest.
    changes = changed.drop_duplicates(["source", "target"])["change"]
    ways = {"rose": (changes > 0).sum(), "fell": (changes < 0).sum()}
    moved = " and ".join(f"{way} in {number:,}" for way, number in ways.items() if number)
    return f"{len(changes):,} of {count(pairs, 'pair')} changed {periods}: {share} {moved}."


def clearest(pair: pd.Series, step: Step, meaning: Meaning | None) -> str:
    before, during = (
        amount(abs(slope), meaning) + " the other way" * int(slope < 0)
        for slope in pair[["before", "during"]]
    )
    return (
        f"The clearest change: a {one_move(meaning)} move in {label(pair['source'])} was followed "
        f"{later(pair['lag'], step)} in {label(pair['target'])} by {before} before and by {during} during, "
        f"where {label(pair['target'])} had not yet moved."
    )


def missable(change: float, meaning: Meaning | None) -> str:
    if math.isnan(change):
        return "No pair has enough days in both periods to show even a large change."
    return (
        f"In a typical pair, these samples could have missed a change of up to {amount(change, meaning)} for each "
        f"{one_move(meaning)} move."
    )


def how_sure(changes: int, fdr: float) -> list[str]:
    return [f"Up to about {odds(fdr)} of such changes may be chance."] * bool(changes)


def echoes(pairs: pd.DataFrame) -> list[str]:
    if pairs.empty:
        return []
    names = in_words([arrow(*ends) for ends in zip(pairs["source"], pairs["target"], strict=True)], 3)
    return [
        f"Not counted: {count(len(pairs), 'pair')} that changed when taken alone, but not clearly with the target's "
        f"other sources held fixed ({names}). Another source's change, or more volatile common news, can do that."
    ]


def unmeasured(pairs: pd.DataFrame, tests: int) -> list[str]:
    sentences = []
    if len(pairs) < tests:
        sentences.append(
            f"Of each target's sources, the {SHORTLIST} most correlated with it in either period were measured, and "
            "the others count as unchanged."
        )
    if short := int(pairs["change"].isna().sum()):
        sentences.append(
            f"{count(short, 'pair')} could not be compared, for want of {FEWEST_DAYS} shared days in each period."
        )
    return sentences


def method(volatility_ratio: float, *, has_controls: bool) -> str:
    return (
        f"The typical asset's moves were {volatility_ratio:.1f} times as large during as before, which alone is no "
        f"change." + " The controls are held fixed." * has_controls
    )


def networks(before: int, during: int) -> str:
    return (
        f"The period before has {count(before, 'link')}, and the period during has {during:,}. A link that only "
        "one period shows is no evidence of a change: shorter or noisier samples show fewer."
    )
