"""A network's answer in plain sentences."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.notes import count, label, listing, together
from odni_torch.market import Meaning, Step
from odni_torch.market.hours import Hours
from odni_torch.network import sectors
from odni_torch.network.selection import Rule
from odni_torch.network.transmission import ALL_MOVES, SIZE, TAILS, UNCLEAR
from odni_torch.options.infer import InferOptions

_CAUTION = "A link is predictive, not causal: news that reaches one market before the other makes one too."
CATCHING_UP = "closing times or stale prices make a target catch up like this, and it may not be tradable"
# The verb for one link and for several, and what follows it. The kind that brings a caution comes last.
_KINDS = {
    TAILS: ("is", "are", "contagion (big moves pass on more than ordinary ones)"),
    SIZE: ("carries", "carry", "turbulence but no clear direction"),
    UNCLEAR: ("is", "are", "too weak to classify"),
    ALL_MOVES: ("carries", "carry", "ordinary moves too, with no clear contagion in big ones"),
}
_SOURCES_IN_FULL, _NAMED_SOURCES, _NAMED_TARGETS = 2, 6, 4
_MANY_TIES = 0.3
# A result with fewer links than this also says what it could have missed.
_THIN = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Wording:
    """What the finding and its cautions are written from. `links` are the network's own edges."""

    links: pd.DataFrame
    options: InferOptions
    assets: int
    dates: pd.Index
    step: Step
    lags: tuple[int, ...]
    meaning: Meaning | None
    has_controls: bool
    closes: pd.Series | None
    group_links: pd.DataFrame | None
    detectable_lift: float | None

    def finding(self) -> list[str]:
        """At most three sentences."""
        links, rule = self.links, Rule.of(self.options)
        if links.empty and rule.by_weight:
            return [f"No links among {self.assets:,} assets, chosen {rule}."]
        if links.empty:
            return [
                f"No links among {self.assets:,} assets.",
                f"Over {_period(self.dates, self.step)}, no asset's big moves were found to predict another's "
                f"{later(self.lags, self.step)} beyond what volatility already says, {rule}.",
                *self._closing_remarks[:1],
            ]
        sentences = [leading(links, self.step), reading(self._example, self.meaning)]
        has_kinds = not rule.by_weight and links["transmission"].notna().all()
        return [*filter(None, sentences), kinds(links, self.assets) if has_kinds else self._how_sure]

    def cautions(self) -> list[str]:
        """What a reader must know besides the finding."""
        links, said = self.links, self.finding()
        if links.empty:
            return [remark for remark in self._closing_remarks if remark not in said]
        sentences = [] if self._how_sure in said else [self._how_sure]
        if self.has_controls and links["transmission"].notna().any():
            sentences.append("What a link passes on is measured with the controls held fixed.")
        sentences += plain_average(self._example, self.meaning) + asymmetries(links)
        is_open = (links["transmission"] == UNCLEAR) & (links["pass_through"] > 0)
        if is_open.any() and not catches_up(links).any():
            sentences.append(
                f"A link that is too weak to classify may be no contagion at all: {CATCHING_UP}."
            )
        if self.closes is not None:
            sentences += order_of_closing(links, self.closes)
        return [*sentences, *near_twins(links), _CAUTION, *self._closing_remarks]

    @cached_property
    def _example(self) -> pd.Series:
        """The best supported link of the source that the finding names first."""
        return self.links[self.links["source"].isin(_sources(self.links)[:1])].iloc[0]

    @property
    def _how_sure(self) -> str:
        links, rule = len(self.links), Rule.of(self.options)
        sample = f"{self.assets:,} assets over {_period(self.dates, self.step)}"
        if rule.by_weight:
            return f"The {count(links, 'pair')} among {sample} were chosen {rule}: any of them may be noise."
        if links == 1:
            return f"That is the only link among {sample}, {rule}."
        return f"In all there are {links:,} links among {sample}, and up to about {odds(rule.value)} may be chance."

    @property
    def _closing_remarks(self) -> list[str]:
        """On links between groups; and for an empty or thin result, on what it could have missed."""
        options, sentences = self.options, []
        if self.group_links is not None:
            sentences.append(sectors.describe(self.group_links, options.fdr))
        if len(self.links) < _THIN and not Rule.of(options).by_weight:
            if self.detectable_lift is not None:
                sentences.append(power(self.detectable_lift, sum(options.fit_sides) / 2))
            steps = ["screen for the assets that fall together on the same day"]
            steps += ["scan milder moves too"] * (len(options.depths) == 1)
            steps += ["pool each sector's big moves"] * (self.group_links is None and self.assets >= 20)
            sentences.append(f"To look further, {', '.join(steps)}, or use a longer history.")
        return sentences


def _period(dates: pd.Index, step: Step) -> str:
    """How many rows there are, and their first and last date."""
    name = step.name
    # A number must not run into the next, as in "900 5-minute bars".
    rows = count(len(dates), name) if name[0].isalpha() else f"{len(dates):,} bars of {step.span(1)}"
    return rows if name == "row" else f"{rows} ({label(dates[0])} to {label(dates[-1])})"


def odds(share: float) -> str:
    return f"1 in {1 / share:.0f}" if share <= 0.25 else f"{share:.0%}"


def later(lags: Any, step: Step) -> str:
    """How long after the source's move the target's comes, given one lag or several."""
    first, last = int(np.min(lags)), int(np.max(lags))
    if first == last:
        return step.later(last) if last else "later on the same date"
    return f"on the same date or {step.later(1)}" if last == 1 else f"within {step.span(last)}"


def in_words(names: list, most: int) -> str:
    """Names in a sentence, with a count in place of those beyond `most`."""
    shown = [label(name) for name in names[: most if len(names) > most + 1 else None]]
    if len(shown) < len(names):
        shown.append(f"{len(names) - most:,} others")
    return together(shown)


def _sources(links: pd.DataFrame) -> list[Hashable]:
    """The sources by their number of links, and then by their best link's support."""
    return [source for source, _ in Counter(links["source"]).most_common()]


def leading(links: pd.DataFrame, step: Step) -> str:
    """Who leads whom. It calls no source the largest: counts of links often tie, and are too noisy to rank."""
    sources = _sources(links)
    clauses: list[str] = []
    for source in sources[:_SOURCES_IN_FULL]:
        own = links[links["source"].isin([source])]
        timing, targets = later(own["lag"], step), in_words(own["target"].tolist(), _NAMED_TARGETS)
        if not clauses:
            # A tail that holds over a tenth of all days is hardly one of big moves.
            only_big = own["transmission"].isin([TAILS, SIZE]).all() and own["tail"].max() <= 0.2
            moves, first_timing = "Big moves" if only_big else "Moves", timing
            clauses.append(f"{moves} in {label(source)} tend to be followed {timing} in {targets}")
        else:
            clauses.append(f"{label(source)} leads {targets}" + f" ({timing})" * (timing != first_timing))
    if others := sources[_SOURCES_IN_FULL:]:
        clauses.append(f"{in_words(others, _NAMED_SOURCES)} also lead{'s' * (len(others) == 1)}")
    return f"{'; '.join(clauses)}."


def amount(slope: float, meaning: Meaning | None) -> str:
    """What follows a move of 1%, or of 1 where the numbers are not returns."""
    return f"{slope:.2f}{_percent(meaning)}" if abs(slope) >= 0.095 else f"{slope:.2g}{_percent(meaning)}"


def one_move(meaning: Meaning | None) -> str:
    return f"1{_percent(meaning)}"


def _percent(meaning: Meaning | None) -> str:
    return "%" if meaning is None or meaning.is_returns else ""


def reading(link: Any, meaning: Meaning | None) -> str:
    """One row of `edges` in a trader's words; nothing if its pass-through was not measured."""
    if pd.isna(link["transmission"]):
        return ""
    source, target, one = label(link["source"]), label(link["target"]), one_move(meaning)
    if link["transmission"] == SIZE:
        return f"After a big move in {source}, {target} tends to move more than usual, in no clear direction."
    column = "pass_through_ordinary" if link["transmission"] == ALL_MOVES else "pass_through"
    slope, low, high = (link[column + end] for end in ("", "_low", "_high"))
    if not (low > 0 or high < 0):
        return f"Moves in {source} are followed in {target} by no clear amount."
    size, least, most = (amount(abs(each), meaning) for each in (slope, *sorted([low, high], key=abs)))
    if link["transmission"] == ALL_MOVES:
        cause, effect = f"A fall of {one} in {source}", f"a {'fall' if slope > 0 else 'rise'} of {size}"
    else:
        cause, effect = (
            f"When {source} moves sharply, each {one}",
            f"{size} the {'same' if slope > 0 else 'other'} way",
        )
    condition = f", if {target} has not yet moved" * _has_mostly_moved(link)
    return f"{cause} is followed by {effect} in {target} ({least} to {most}){condition}."


def _has_mostly_moved(link: Any) -> bool:
    """Whether it matters that the target's own last move is held fixed."""
    return bool(
        abs(link["pass_through_plain"] - link["pass_through"])
        > link["pass_through_high"] - link["pass_through"]
    )


def plain_average(link: Any, meaning: Meaning | None) -> list[str]:
    """A remark where the plain average of what follows is not what `reading` says."""
    if link["transmission"] == SIZE or not _has_mostly_moved(link):
        return []
    source, target = label(link["source"]), label(link["target"])
    return [
        f"{target} has usually moved with {source} already. Counting those times too, each {one_move(meaning)} of a "
        f"big move in {source} is followed by {amount(link['pass_through_plain'], meaning)} on average."
    ]


def kinds(links: pd.DataFrame, assets: int) -> str:
    """How many links are of each kind."""
    counts, total = links["transmission"].value_counts(), len(links)
    phrases = {
        kind: f"{one if counts[kind] == 1 else several} {what}"
        for kind, (one, several, what) in _KINDS.items()
        if kind in counts
    }
    if len(phrases) == 1:
        subject = {1: "The link", 2: "Both links"}.get(total, f"All {total:,} links")
        sentence = f"{subject} {phrases[counts.index[0]]}"
    else:
        each = together([f"{counts[kind]:,} {phrase}" for kind, phrase in phrases.items()])
        sentence = f"Of the {total:,} links among {assets:,} assets, {each}"
    return f"{sentence}: {CATCHING_UP}." if catches_up(links).any() else f"{sentence}."


def catches_up(links: pd.DataFrame) -> pd.Series:
    """Marks the links whose target follows all of the source's moves, the same way."""
    return (links["transmission"] == ALL_MOVES) & (links["pass_through_ordinary"] > 0)


def asymmetries(links: pd.DataFrame) -> list[str]:
    """The links in which falls and rises are shown to differ."""
    sentences = []
    for side, other in (("falls", "rises"), ("rises", "falls")):
        if len(found := links[links["stronger_after"] == side]):
            sentences.append(
                f"Big {side} pass on more than big {other} in {count(len(found), 'link')}: "
                f"{in_words([arrow(*ends) for ends in zip(found['source'], found['target'], strict=True)], 4)}."
            )
    return sentences


def arrow(source: Hashable, target: Hashable) -> str:
    return f"{label(source)} to {label(target)}"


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
        f"A sample like this would usually show a link that raises the chance of a big move from {100 * usual:g}% "
        f"to {lift * usual:.0%} ({lift:.1f} times), and weaker links may be there unseen."
    )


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
    """A remark on the pairs of which neither has closed when the other opens."""
    if hours is None:
        return []
    earlier = hours.earlier()
    if not (pairs := int(np.triu(~earlier & ~earlier.T, 1).sum())):
        return []
    remark = (
        f"The hours of {count(pairs, 'pair')} overlap, so one piece of news can move both on the same date. "
        "That never counts as a link."
    )
    if listed := int(hours.overlapping().sum()):
        remark += (
            f" Falls on the same date are shown apart, for the {listed:,} of them in which one closes first."
        )
    return [remark]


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
