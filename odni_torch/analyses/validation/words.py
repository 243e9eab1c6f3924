"""A validation's answer in plain sentences."""

import pandas as pd
from scipy.special import bdtrc

from odni_torch.data.notes import count

_LEVEL = 0.05
# Where chance alone gives fewer later events than this, links that double the rate are often missed.
_FEWEST_EXPECTED = 5
_NULLS = {
    "shuffle": "each asset's days are shuffled, which removes all dependence",
    "sign_flip": "each day's signs are flipped at random, which keeps shared volatility",
}


def held_out(links: pd.DataFrame, split: float, unit: str) -> list[str]:
    """Whether the links found on the first rows held on the rest."""
    first = f"the first {split:.0%} of the {unit}s"
    if links.empty:
        return [f"There is nothing to confirm: {first} show no link to try on the rest."]
    links = links.dropna(subset="lift")
    if links.empty:
        return [
            f"The links found on {first} cannot be tried, as their assets have no tail events afterwards."
        ]
    ahead, total = int(links["ahead"].sum()), len(links)
    if bdtrc(ahead - 1, total, 0.5) <= _LEVEL:
        verdict = "The links held on later data."
    elif 2 * ahead > total:
        verdict = "The links mostly held on later data, but they are too few, or too weak, to be sure."
    elif (expected := links["expected"].sum()) < _FEWEST_EXPECTED:
        exposures = count(links["exposures"].sum(), "tail event")
        return [
            "The later data are too short to tell whether the links held.",
            f"For the {count(total, 'link')} found on {first}, the rest hold {exposures} of a source while its "
            f"target was quiet. The target followed {links['events'].sum()} of them, where chance gives "
            f"{expected:.1f}. Use a longer history, or hold more of it out with --split.",
        ]
    else:
        verdict = "The links did not hold on later data."
    return [
        verdict,
        f"Of {count(total, 'link')} found on {first}, {ahead:,} beat the median pair on the rest, where half would by "
        f"chance. After a source's tail event, its target's was {links['lift'].mean():.1f} times as frequent as "
        f"usual, against {links['median_pair_lift'].mean():.1f} times for the median pair.",
    ]


def channels_held_out(table: pd.DataFrame) -> list[str]:
    """The same for a result that kept only each channel's mean."""
    table = table.dropna(subset="lift")
    if table.empty:
        return ["There is nothing to confirm: the earlier rows show no channel link to try on the rest."]
    ahead = int((table["lift"] > table["all_pairs_lift"]).sum())
    return [
        f"On later data the links were ahead of the average pair in {ahead} of {count(len(table), 'channel')}."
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


def against_nulls(null: pd.DataFrame) -> list[str]:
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
        least, passed = 1 / (surrogates + 1), int((rows["p_value"] <= _LEVEL).sum())
        if least > _LEVEL:
            option = "--retests" if selection == "fdr" else "--surrogates"
            markets = count(surrogates, "null market")
            return [f"{markets} cannot give a p-value under {least:.2g}. Raise {option} to 19 or more."]
        sentence = f"{which} beat markets in which {meaning}, in {passed} of {count(len(rows), 'channel')}"
        if (rows["p_value"] <= least).any():
            sentence += f" (p = {least:.2g} is the least that {surrogates:,} such markets allow)"
        sentences.append(f"{sentence}.")
    return sentences


def stable(stability: pd.DataFrame, resamples: int) -> list[str]:
    shares = stability.loc[stability["selection"] == "fdr", "stability"]
    if shares.empty:
        return []
    return [
        f"Of the {count(len(shares), 'link')} on the whole sample, {(shares > 0.5).sum():,} came back in most of "
        f"{count(resamples, 'resample')}. Near twins take turns as the source."
    ]
