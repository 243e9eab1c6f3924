"""A network's answer in plain sentences."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from odni_torch.data.notes import count, label, listing, together
from odni_torch.market.hours import Hours
from odni_torch.network import sectors
from odni_torch.network.selection import Rule

if TYPE_CHECKING:
    from odni_torch.network.result import Network

CAUTION = "A link is predictive, not causal: news that reaches one market before the other makes one too."
_NAMED_SOURCES, _NAMED_TARGETS = 3, 4
_MANY_TIES = 0.3
# A result with fewer links than this also says what it could have missed.
_THIN = 3


def finding(network: "Network", links: pd.DataFrame) -> str:
    """A sentence a line. `links` are the network's own edges."""
    options, dates, assets = network.options, network.dates, len(network.assets)
    rule, unit = network.rule(), network.unit
    span = f" ({label(dates[0])} to {label(dates[-1])})" * (unit != "row")
    period = f"{count(len(dates), unit)}{span}"
    if links.empty:
        sentences = no_links(rule, assets, period, network.lags, unit)
    else:
        sentences = [*leading(links, unit), how_sure(len(links), rule, f"{assets:,} assets over {period}")]
        if (closes := network.closing_times) is not None:
            sentences += order_of_closing(links, closes)
        sentences += [*near_twins(links), CAUTION]
    if (group_links := network.group_links()) is not None:
        sentences.append(sectors.describe(group_links, options.fdr))
    if len(links) < _THIN and not rule.by_weight:
        if (lift := network.detectable_lift()) is not None:
            sentences.append(power(lift, sum(options.fit_sides) / 2))
        scanned, grouped = len(options.depths) > 1, network.groups is not None
        sentences.append(next_steps(scanned=scanned, grouped=grouped, assets=assets))
    return "\n".join(sentences)


def when(lags: Any, unit: str) -> str:
    """How long after the source's move the target's comes, given one lag or several."""
    first, last = int(np.min(lags)), int(np.max(lags))
    if first != last:
        return f"on the same date or the next {unit}" if last == 1 else f"within {last} {unit}s"
    return (
        "later on the same date"
        if last == 0
        else f"the next {unit}"
        if last == 1
        else f"{last} {unit}s later"
    )


def in_words(names: list, most: int) -> str:
    """Names in a sentence, with a count in place of those beyond `most`."""
    shown = [label(name) for name in names[: most if len(names) > most + 1 else None]]
    if len(shown) < len(names):
        shown.append(f"{len(names) - most:,} others")
    return together(shown)


def leading(links: pd.DataFrame, unit: str) -> list[str]:
    """Who leads whom, for the sources of the best supported links."""
    sentences = []
    for source in links["source"].unique()[:_NAMED_SOURCES]:
        own = links[links["source"] == source]
        # A tail that holds over a tenth of all days is hardly one of big moves.
        moves = "Big moves" if own["tail"].min() <= 0.2 else "Even ordinary moves"
        targets = in_words(own["target"].tolist(), _NAMED_TARGETS)
        sentences.append(
            f"{moves} in {label(source)} tend to be followed {when(own['lag'], unit)} in {targets}."
        )
    return sentences


def near_twins(links: pd.DataFrame) -> list[str]:
    """The best supported link whose source could as well be another asset."""
    return [
        f"Similar sources are hard to tell apart: for {label(link.target)}, a near twin ({label(link.twins)}) "
        f"would do about as well as {label(link.source)}."
        for link in links.dropna(subset="twins").head(1).itertuples()
    ]


def power(lift: float, usual: float) -> str:
    """How strong a link the sample could have shown, where `usual` is the probability of a tail day."""
    if not np.isfinite(lift):
        return "This sample is too short to show even a strong link."
    return (
        f"A sample like this would usually show a link that raises the chance of a tail day from {100 * usual:g}% to "
        f"{lift * usual:.0%} ({lift:.1f} times). Weaker links may be there unseen."
    )


def how_sure(links: int, rule: Rule, sample: str) -> str:
    if rule.by_weight:
        return f"These {count(links, 'pair')} among {sample} were chosen {rule}: any of them may be noise."
    if links == 1:
        return f"That is the only link among {sample}, {rule}."
    odds = f"1 in {1 / rule.value:.0f}" if rule.value <= 0.25 else f"{rule.value:.0%}"
    return f"In all there are {links:,} links among {sample}. Up to about {odds} of them may be chance."


def no_links(rule: Rule, assets: int, period: str, lags: tuple[int, ...], unit: str) -> list[str]:
    if rule.by_weight:
        return [f"No links among {assets:,} assets, chosen {rule}."]
    return [
        f"No links among {assets:,} assets.",
        f"Over {period}, no asset's big moves were found to predict another's {when(lags, unit)} beyond what "
        f"volatility already says, {rule}.",
    ]


def next_steps(*, scanned: bool, grouped: bool, assets: int) -> str:
    """What to try after an empty or thin result."""
    steps = ["odni systemic shows who falls together on the same day, and who is most exposed"]
    if not scanned:
        steps.append("--tail scan also tests milder moves")
    if not grouped and assets >= 20:
        steps.append("--groups pools the events of each sector")
    return f"What to try next: {'; '.join(steps)}; a longer history shows weaker links."


def order_of_closing(links: pd.DataFrame, closes: pd.Series) -> list[str]:
    """A remark if most links run from the latest close before the target's, as news across time zones would."""
    source, target = (closes[links[end]].to_numpy() for end in ("source", "target"))
    follow = int(((links["lag"] == 0) | ((links["lag"] == 1) & (source > target))).sum())
    if 2 * follow <= len(links):
        return []
    return [
        f"{follow:,} of the {count(len(links), 'link')} follow the order of closing: the source traded after the "
        "target's last close, so it may only have seen the news first."
    ]


def tied_returns(nodes: pd.DataFrame, zero_share: np.ndarray, wanted: tuple[float, float]) -> list[str]:
    """A remark on series that are unchanged so often, as under a peg, that their tails mean little."""
    rates = nodes[["upper_rate", "lower_rate"]].to_numpy()
    # Ties at a threshold move a few events in any rounded price. Only a tenth of a tail is worth a word.
    uneven = (np.abs(rates - wanted) > 0.1 * np.array(wanted) + 1.5 / nodes[["observations"]].to_numpy()).any(
        1
    )
    shown = np.flatnonzero(uneven | (zero_share >= _MANY_TIES))
    each = [
        f"{label(nodes['asset'].iloc[i])} {rates[i, 0]:.2%} up and {rates[i, 1]:.2%} down "
        f"({zero_share[i]:.0%} zero returns)"
        for i in shown[np.argsort(-zero_share[shown], kind="stable")]
    ]
    return [f"Tail rates of series with many tied returns: {listing(each, 4)}."] if each else []


def overlaps(hours: Hours | None) -> list[str]:
    if not (hours and (pairs := int(hours.overlapping().sum()))):
        return []
    return [
        f"The hours of {count(pairs, 'pair')} overlap, so one piece of news can move both on the same "
        "date. That never counts as a link, and is shown apart (same_date)."
    ]


def overfitting(nodes: pd.DataFrame) -> list[str]:
    if not (nodes["upper_epsilon"] == 0).mean() > 0.5:
        return []
    return ["There are more sources than events, so the paper's weights overfit. Rely on the q-values."]


def failures(untested: pd.Index, unconverged: pd.Index) -> tuple[str, ...]:
    sentences = []
    if len(untested):
        sentences.append(f"{listing(untested)} had too few usable days to be tested as a target.")
    if len(unconverged):
        sentences.append(
            f"The fit stopped before it converged for {listing(unconverged)}, so weights into them are approximate."
        )
    return tuple(sentences)
