"""What a `Connectedness` says."""

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from odni_torch.analyses.connectedness.measures import GIVES, GIVES_MOST, TAKES, TAKES_MOST, Measures
from odni_torch.autoregression.decomposition import band_names, net_of
from odni_torch.data.notes import count, label, together

if TYPE_CHECKING:
    from odni_torch.analyses.connectedness.result import Connectedness

_HIGH_FLOOR = 10
_MOST_NAMED = 3


def finding(result: "Connectedness", leading: list[Measures], bands: list[Measures]) -> str:
    """What exceeds the floor and who gives it, then why the floor is high, the bands, the course and the scope.

    `leading` has a part for each quantile, and `bands` are those of the first.
    """
    first = leading[0]
    answer = [
        _across_quantiles(leading) if len(leading) > 1 else _against_floor(first, result.options.drifts)
    ]
    if first.above_floor:
        answer.append(_givers(first, result.series, len(leading) > 1))
    paragraphs = [" ".join(answer), _on_the_floor(leading, result.options.drifts), _by_band(bands, result)]
    return "\n".join(filter(None, [*paragraphs, _over_time(first, result), _scope(result)]))


def quantile_name(level: float | None) -> str:
    if level is None:
        return "the mean"
    return "the median" if level == 0.5 else f"the {100 * level:g}% quantile"


def band_words(band: str | None, result: "Connectedness") -> str:
    """A band in the data's own time: "within 5 trading days", "beyond 30 minutes"."""
    spans = [result.step.span(cut) for cut in result.options.cuts]
    between = [f"between {short} and {long}" for short, long in pairwise(spans)]
    phrases = [f"within {spans[0]}", *between, f"beyond {spans[-1]}"]
    return phrases[band_names(result.options.cuts).index(band or "")]


def where(part: Measures, capital: bool = False) -> str:
    """The opening of a sentence on this part, up to its article: "At the median, the "."""
    places = [f"at {quantile_name(part.quantile)}"] if part.quantile else []
    places += [f"in the band {part.band}"] if part.band else []
    opening = f"{' '.join(places)}, the " if places else "the "
    return opening[0].upper() + opening[1:] if capital else opening


def _against_floor(part: Measures, on_average: bool) -> str:
    total = f"{'on average ' * on_average}{part.total:.2f}%"
    floor = f"unrelated series would give about {part.floor:.1f}%"
    if not part.above_floor:
        return (
            f"There is little sign of spillovers. {where(part, capital=True)}total is {total}, which is within "
            f"chance of the {part.floor:.1f}% that unrelated series would give."
        )
    opening = (
        f"{where(part, capital=True)}total connectedness is {part.total - part.floor:.1f} points above chance"
    )
    if part.quantile or part.band:
        return f"{opening}: it is {total}, where {floor}."
    shared = (
        f"{total} of a typical series' surprises (its forecast-error variance) are shared with the others"
    )
    return f"{opening}: {shared}, where {floor}."


def _across_quantiles(leading: list[Measures]) -> str:
    the = where(replace(leading[0], quantile=None), capital=True)
    if not any(part.above_floor for part in leading):
        opening = f"There is little sign of spillovers at any of the {len(leading)} quantiles. {the}total is"
        figures = [
            f"{part.total:.1f}% at {quantile_name(part.quantile)}" for part in _ends_and_middle(leading)
        ]
        floors = [f"{part.floor:.1f}%" for part in _ends_and_middle(leading)]
        return f"{opening} {together(figures)}, but unrelated series would give about {together(floors)}."
    figures = [
        (f"by {part.total - part.floor:.1f} points" if part.above_floor else "by no more than chance")
        + f" at {quantile_name(part.quantile)} ({part.total:.1f}% against {part.floor:.1f}%)"
        for part in _ends_and_middle(leading)
    ]
    return f"{the}total connectedness exceeds that of unrelated series {together(figures)}."


def _ends_and_middle(leading: list[Measures]) -> list[Measures]:
    if len(leading) <= _MOST_NAMED:
        return leading
    return [leading[0], min(leading[1:-1], key=lambda part: abs((part.quantile or 0) - 0.5)), leading[-1]]


def _givers(part: Measures, series: pd.Index, say_where: bool) -> str:
    """The series that the bootstrap shows to give or to take: the first alone, if it is shown to be the first."""
    if part.intervals is None:
        return "Without intervals, no series can be named as a giver or a taker."
    net, roles = net_of(part.table), np.array(part.intervals.roles)
    clauses = []
    for sign, verb, role, most in ((1, "give", GIVES, GIVES_MOST), (-1, "take", TAKES, TAKES_MOST)):
        named = [place for place in np.argsort(-sign * net) if roles[place] in (role, most)]
        if named and roles[named[0]] == most:
            clauses.append(f"{label(series[named[0]])} {most} ({net[named[0]]:+.1f} points)")
        elif named:
            names = [f"{label(series[place])} ({net[place]:+.1f})" for place in named[:_MOST_NAMED]]
            names += [count(len(named) - _MOST_NAMED, "other")] * (len(named) > _MOST_NAMED)
            clauses.append(f"{together(names)} {verb}{'s' * (len(named) == 1)}")
    there = f" at {quantile_name(part.quantile)}" if say_where else ""
    if not clauses:
        return f"No series clearly gives more than it takes{there}."
    return f"On balance{there}, {', while '.join(clauses)}."


def _on_the_floor(leading: list[Measures], drifts: bool) -> str:
    """Why a floor is high, where it is."""
    if all(part.floor <= _HIGH_FLOOR for part in leading):
        return ""
    if all(part.quantile in (None, 0.5) for part in leading):
        remedy = "forget more slowly" if drifts else "more dates"
        return f"So many series on so few dates inflate the total: give fewer series or lags, or {remedy}."
    shown = [part.centred for part in _ends_and_middle(leading) if part.centred]
    totals = together([f"{total:.1f}%" for total, _ in shown])
    floors = together([f"{floor:.1f}%" for _, floor in shown])
    there = " at those quantiles" if len(shown) > 1 else ""
    return (
        "Away from the median, the usual total is high even for unrelated series, since it counts as a tie that all "
        f"their surprises lie mostly on one side of zero. With that offset removed, the total{there} is {totals}, "
        f"against {floors} for unrelated series."
    )


def _by_band(bands: list[Measures], result: "Connectedness") -> str:
    if not bands:
        return ""
    figures = [f"{part.total:.1f} points {band_words(part.band, result)}" for part in bands]
    floors = together([f"{part.floor:.1f}" for part in bands])
    opening = where(replace(bands[0], band=None), capital=True)
    return (
        f"{opening}total splits by frequency into {together(figures)}; unrelated series would give {floors}."
    )


def _over_time(part: Measures, result: "Connectedness") -> str:
    """The latest total and the lasting peak. A brief spike is left to `cautions.examined`, which gives its cause."""
    if np.isnan(totals := part.over_time.totals).all():
        return ""
    ends, options = result.ends, result.options
    latest = np.flatnonzero(~np.isnan(totals))[-1]
    peak = part.over_time.lasting_peak(options)
    how = f"In windows of {result.step.span(options.window)}" if options.window else "Date by date"
    doubt = f", though {part.over_time.peak_cause}" if part.over_time.peak_cause else ""
    return (
        f"{how}, {where(part)}total was {totals[latest]:.1f}% on "
        f"{label(ends[latest])}, against a mean of {np.nanmean(totals):.1f}% and about {part.over_time.floor:.1f}% "
        f"for unrelated series on so few dates. Its highest lasting level was {totals[peak]:.1f}%, around "
        f"{label(ends[peak])}{doubt}."
    )


def _scope(result: "Connectedness") -> str:
    options, dates = result.options, result.dates
    chosen = f", as chosen by {options.lags.upper()}," if isinstance(options.lags, str) else ""
    made = "" if result.measured == "values" else f"the {result.measured} of "
    return (
        f"This covers {made}{len(result.series):,} series on "
        f"{count(len(dates), result.step.name)}, {label(dates[0])} to {label(dates[-1])}, with "
        f"{count(result.lags, 'lag')}{chosen} and forecasts {result.step.span(options.steps_ahead)} ahead. "
        "Moves on the same date count too, so it shows what moves together, not a cause."
    )
