"""A monitor's state and its past, in plain sentences."""

import pandas as pd

from odni_torch.analyses.monitor.alerts import (
    RISE_DAYS,
    alert_possible,
    list_alerts,
    stressed_periods,
    wide_rises,
)
from odni_torch.data.notes import count, label, listing, together
from odni_torch.market import Step
from odni_torch.options.monitor import MonitorOptions

ALERT, QUIET, BLIND = "alert", "no alert", "no alert possible"
_NAMED = 3
# The share of dates on which an asset must have led, to be remembered for it.
_OFTEN = 0.1
_UNUSUAL = {
    "density": "The network is unusually dense",
    "distance": "The network changed unusually much in a day",
    "strength": "The network is unusually strong",
    "links": "There are unusually many significant links",
}


def state(table: pd.DataFrame) -> str:
    today = table.tail(1)
    return ALERT if today["alert"].item() else QUIET if alert_possible(today).item() else BLIND


def reasons(table: pd.DataFrame, options: MonitorOptions) -> list[str]:
    """Why the last date is in its state."""
    today, step = table.iloc[-1], _step(table)
    if state(table) == BLIND:
        return [_why_blind(today, options)]
    names = list_alerts(table.tail(1))["indicator"].tolist()
    if names:
        return [_reading(name, today, options, step) for name in names]
    if pd.notna(today.get("breadth_limit")):
        rises = f"But {today['rising_breadth']:.1%} were extreme rises: if those are bad news, this is no all-clear."
        return [_reading("breadth", today, options, step), *[rises] * wide_rises(table.tail(1)).item()]
    return ["No indicator stands clear of both its own past and its noise floor."]


def finding(table: pd.DataFrame, leaders: pd.DataFrame, options: MonitorOptions) -> str:
    headline = {ALERT: "ALERT on", QUIET: "No alert on", BLIND: "No alert was possible on"}[state(table)]
    paragraphs = [
        " ".join([f"{headline} {label(table['date'].iloc[-1])}.", *reasons(table, options)]),
        _past(table, _step(table).name),
        _who_leads(table, leaders, options),
    ]
    return "\n".join(filter(None, paragraphs))


def cautions(table: pd.DataFrame, options: MonitorOptions) -> list[str]:
    """What an alert, and its absence, do and do not say."""
    if not alert_possible(table).any():
        return []
    if "breadth" not in table:
        return [
            "These alerts follow a slowly changing network, and miss many crises. Their absence is no all-clear."
        ]
    step = _step(table)
    sentences = [
        "An alert says that stress has begun. It is no forecast, and its absence promises no calm.",
        _rises(table, step.name),
    ]
    if step.unit == "bar":
        sentences.append(
            f"Each move is judged against the last {count(options.days, step.name)}, for its time of day."
        )
    return list(filter(None, sentences))


def _step(table: pd.DataFrame) -> Step:
    return Step.of(pd.Index(table["date"]))


def _reading(name: str, today: pd.Series, options: MonitorOptions, step: Step) -> str:
    value, limit = today[name], today[f"{name}_limit"]
    if name == "breadth":
        return (
            f"Over the last few {step.name}s, {value:.1%} of the assets' moves were extreme falls (breadth), against "
            f"a usual {50 * options.tail:g}% and an alert level of {limit:.1%}."
        )
    if name == "triggered_share":
        return (
            f"Within {step.span(RISE_DAYS)}, the share of extreme moves that follow other assets' (triggered "
            f"share) has risen to {value:.1%}, past its alert level of {limit:.1%}."
        )
    return f"{_UNUSUAL[name]}: {name} is {value:.3g}, past its alert level of {limit:.3g}."


def _why_blind(today: pd.Series, options: MonitorOptions) -> str:
    if not options.floors:
        return "Alerts need the noise floors, which were switched off."
    if not today["assets"]:
        return "Fewer than two assets have enough returns in its window."
    if pd.isna(today.get("breadth")):
        return "This network's alerts need about two and a half windows of history."
    if pd.isna(today["breadth_noise"]):
        return "Most assets have stopped trading, or their prices do not move."
    return "No crisis could reach the alert level. Lengthen the window, or lower the alert score."


def _past(table: pd.DataFrame, unit: str) -> str:
    dates, possible = table["date"], alert_possible(table)
    whole = f"{count(len(table), unit)} from {label(dates.iloc[0])}"
    if not possible.any():
        return f"None was possible on any of the {whole}, so this is no all-clear."
    if possible.all():
        text = f"Alerts were possible on all {whole}"
    else:
        first, last = (label(date) for date in dates[possible].iloc[[0, -1]])
        text = f"Of the {whole}, alerts were possible on {possible.sum():,}, between {first} and {last}"
    if not (raised := int(table["alert"].sum())):
        return f"{text}, and none was raised."
    periods = stressed_periods(table)
    spans = [
        label(start) if start == end else f"{label(start)} to {label(end)}"
        for start, end in periods[["start", "end"]].head(_NAMED).itertuples(index=False)
    ]
    named = "It was" if len(periods) == 1 else "The most stressed periods were"
    text += (
        f", and came in {count(len(periods), 'episode')}, on {raised / possible.sum():.1%} of them. "
        f"{named} {', then '.join(spans)}."
    )
    if not table["alert"].iloc[-1] and len(periods) > 1:
        text += f" The last alert was on {label(dates[table['alert']].iloc[-1])}."
    return text


def _rises(table: pd.DataFrame, unit: str) -> str:
    if table.reindex(columns=["breadth_limit"]).isna().all(axis=None):
        return ""
    text = "Breadth counts only falls. Invert a series if a rise is its bad news, as for yen per dollar."
    # Stock markets rebound within their crises, so a few such dates say nothing.
    if 2 * len(dates := table["date"][wide_rises(table)]) <= table["alert"].sum():
        return text
    return (
        f"{text} Extreme rises passed its alert level on {count(len(dates), unit)} that had no alert, "
        f"most recently on {label(dates.iloc[-1])}."
    )


def _who_leads(table: pd.DataFrame, leaders: pd.DataFrame, options: MonitorOptions) -> str:
    today = table.iloc[-1]
    names = leaders.loc[leaders["date"] == today["date"], "asset"]
    if len(names) and options.method == "bayes":
        return f"At the head of the network's order: {listing(names)}. That marks a hub, not a cause."
    if len(names):
        return f"Extreme moves in {listing(names)} tend to come before the others'. That is predictive, not causal."
    if not today["assets"] or not options.floors:
        return ""
    if pd.isna(today["density"]):
        crowded = f"a window holds too few extreme moves to weigh every pair of {today['assets']:,} assets"
        advice = (
            f"No leaders are named: {crowded}. To test for links on the whole history, infer the network."
        )
        return advice if options.pairwise is None else ""
    text = f"No leader stands clear of the noise on {label(today['date'])}."
    days = leaders["asset"].value_counts().head(_NAMED)
    # A Bayesian order lasts no longer than its short window.
    if options.method == "odni" and len(usual := days[days > _OFTEN * len(table)]):
        text += f" Earlier, {together([label(name) for name in usual.index])} led most often."
    return text
