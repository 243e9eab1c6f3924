"""A validation's answer in plain sentences."""

import pandas as pd

from odni_torch.analyses.validation.verdicts import FAILED, HELD, LEVEL, NOT_TRIED, UNCLEAR, Verdict
from odni_torch.data.notes import count, label, listing, together
from odni_torch.market import Step
from odni_torch.options.validation import ValidateOptions

SAVED_WITHOUT_RETEST = (
    "There is no telling whether the links held: this result holds only their later lifts, which shared volatility "
    "raises too. Validate the data again for a verdict."
)
_HEADLINES = {
    HELD: "The links held on later data.",
    FAILED: "The links did not hold on later data.",
    UNCLEAR: "The later data cannot tell whether the links held as a whole.",
}
_OUTCOMES = {
    HELD: "passed the same test on the rest",
    FAILED: "had clearly weakened",
    UNCLEAR: "could not be judged either way",
    NOT_TRIED: "had too few later returns to be tried",
}
_NULLS = {
    "shuffle": "each asset's days are shuffled, which removes all dependence",
    "sign_flip": "each day's signs are flipped at random, which keeps shared volatility",
}
# With fewer null markets than this, no p-value can reach `LEVEL`.
_FEWEST_MARKETS = 19


def held_out(verdict: Verdict, verdicts: pd.Series, split: float, step: Step) -> list[str]:
    """Whether the links found on the first rows held on the rest, given each one's verdict."""
    first = f"the first {split:.0%} of the {step.name}s"
    if verdicts.empty:
        return [f"There is nothing to confirm: {first} show no link to try on the rest."]
    tally = verdicts.value_counts()
    outcomes = [
        f"{tally.get(outcome, 'none')} {phrase}"
        for outcome, phrase in _OUTCOMES.items()
        if outcome in tally or outcome == HELD
    ]
    headline = _HEADLINES[verdict]
    if verdict != UNCLEAR and {HELD, FAILED} <= set(tally.index):
        headline = headline.replace(".", ", with some exceptions.")
    return [headline, f"Of {count(len(verdicts), 'link')} found on {first}, {together(outcomes)}."]


def never_tried(untried: pd.DataFrame, reported: int) -> list[str]:
    """Which of the links of the whole sample have no test on later data."""
    if untried.empty:
        return []
    names = [
        f"{label(source)} → {label(target)}" for source, target in untried[["source", "target"]].to_numpy()
    ]
    return [
        f"The whole sample shows {count(reported, 'link')}, of which {len(names):,} "
        f"{'was' if len(names) == 1 else 'were'} never tried on later data: {listing(names, 5)}."
    ]


def largest_weights_held_out(table: pd.DataFrame) -> list[str]:
    """Whether selecting by weight gains anything. Shared volatility lets any pairs beat a null market."""
    table = table.dropna(subset="lift")
    if table.empty:
        return []
    return [
        f"Among the pairs of largest weight, a target's tail event was {table['lift'].mean():.2f} times as frequent "
        f"as usual after its source's on later data, against {table['all_pairs_lift'].mean():.2f} times among all "
        "pairs. Only the difference is owed to the weights."
    ]


def against_nulls(null: pd.DataFrame, options: ValidateOptions) -> list[str]:
    """In how many channels the significant links, or else those of largest weight, stand out from each null."""
    tested = null.dropna(subset="p_value")
    selection = "fdr" if tested.query("selection == 'fdr'")["null"].isin(list(_NULLS)).any() else "top"
    which = "The links" if selection == "fdr" else "The pairs of largest weight"
    sentences = []
    for name, meaning in _NULLS.items():
        rows = tested[(tested["selection"] == selection) & (tested["null"] == name)]
        if rows.empty:
            continue
        surrogates = int(rows["surrogates"].max())
        least, passed = 1 / (surrogates + 1), int((rows["p_value"] <= LEVEL).sum())
        if surrogates < _FEWEST_MARKETS:
            # The retests are some of the surrogates, so either option can be the limit.
            limits = ("surrogates", "retests") if selection == "fdr" else ("surrogates",)
            short = [f"--{limit}" for limit in limits if getattr(options, limit) < _FEWEST_MARKETS]
            return [
                f"{count(surrogates, 'null market')} cannot give a p-value under {least:.2g}. "
                f"Raise {together(short)} to {_FEWEST_MARKETS} or more."
            ]
        sentence = f"{which} beat markets in which {meaning}, in {passed} of {count(len(rows), 'channel')}"
        if (rows["p_value"] <= least).any():
            sentence += f" (p = {least:.2g} is the least that {surrogates:,} such markets allow)"
        sentences.append(f"{sentence}.")
    return sentences


def stable(stability: pd.DataFrame, resamples: int) -> list[str]:
    """How many of the significant links most resamples select again."""
    shares = stability.loc[stability["selection"] == "fdr", "stability"]
    if shares.empty:
        return []
    return [
        f"Of the {count(len(shares), 'link')} on the whole sample, {(shares > 0.5).sum():,} came back in most of "
        f"{count(resamples, 'resample')}. Near twins take turns as the source."
    ]
