"""A study in sentences, and in a table short enough to read."""

from collections import Counter

import numpy as np
import pandas as pd

from odni_torch.analyses.studies.columns import METHOD_NAMES
from odni_torch.analyses.studies.tables import by_run, is_linkless, mean_interval, setting_keys
from odni_torch.core.intervals import wilson
from odni_torch.data.notes import count, together
from odni_torch.options.simulation import SimulationOptions
from odni_torch.options.study import StudyOptions

ORACLE = "* At the threshold with the best F1, chosen using the true graph, which no user of real data has."
_FITTED = "The generator's default weight range was fitted to the F1 of the paper, which does not state it."
_RECOVERY_COLUMNS = ["precision", "recall", "f1", "f1_low", "f1_high", "links", "false_links"]
_FALSE_ALARM_COLUMNS = ["any_false", "false_links"]


def finding(runs: pd.DataFrame, summary: pd.DataFrame, study: StudyOptions) -> str:
    """Which method recovers links best, if the intervals tell; and how often each errs where there are none."""
    if runs["failed"].all():
        return "Every run failed, so there is nothing to compare."
    linked = (by_run(runs, study, "true_links") > 0).any((1, 2))
    rows = summary.assign(
        label=starred(summary.assign(method=summary["method"].astype(str).replace(METHOD_NAMES)))
    )
    linked_rows = linked.repeat(len(study.methods))
    lines = []
    if linked.any():
        lines += _recovery(by_run(runs, study, "f1")[linked], rows[linked_rows], study)
    if not linked.all():
        lines.append(_false_alarms(rows[~linked_rows].dropna(subset="any_false")))
    return "\n".join(filter(None, lines))


def failures(runs: pd.DataFrame) -> tuple[str, ...]:
    """A sentence for each method that failed in some run."""
    sentences = []
    for method, failed in runs[runs["failed"]].groupby("method"):
        reason = next((f" ({error})" for error in failed["error"] if error), "")
        sentences.append(f"{method} failed in {len(failed):,} of its runs{reason}. Its means leave them out.")
    return tuple(sentences)


def caveats(table: pd.DataFrame, study: StudyOptions) -> list[str]:
    """What to know in reading these rows of a study."""
    markets = [setting.simulation for setting in study.settings if setting.simulation]
    fitted = any(
        (market.generator, market.template, market.weight) == ("cross_garch", None, SimulationOptions.weight)
        for market in markets
    )
    return [ORACLE] * bool(table["uses_true_graph"].any()) + [_FITTED] * fitted


def starred(table: pd.DataFrame) -> pd.Series:
    """Each row's method, with a star if it used the true graph."""
    return table["method"].astype(str) + table["uses_true_graph"].map({True: "*", False: ""})


def brief_table(summary: pd.DataFrame, study: StudyOptions) -> pd.DataFrame:
    """The summary's main columns."""
    figures = _FALSE_ALARM_COLUMNS if is_linkless(summary) else _RECOVERY_COLUMNS
    return summary[setting_keys(study)].map(str).assign(method=starred(summary)).join(summary[figures])


def _recovery(f1: np.ndarray, rows: pd.DataFrame, study: StudyOptions) -> list[str]:
    """`f1` is ``[setting, method, run]``, and `rows` the summary's rows for those settings."""
    settings, methods, _ = f1.shape
    labels = rows["label"].to_numpy().reshape(settings, methods)
    means = rows.dropna(subset="f1").groupby("label")["f1"].agg(["mean", "min", "max"])
    means = means.sort_values("mean", ascending=False)
    markets = count(study.runs, "simulated market") + f" in each of {settings:,} settings" * (settings > 1)
    if settings > 1:
        scores = [
            f"{label} {mean:.3f} ({low:.3f} to {high:.3f} by setting)"
            for label, mean, low, high in means.itertuples()
        ]
    else:
        scores = [f"{label} {mean:.3f}" for label, mean in means["mean"].items()]
    listing = (
        f"Mean F1, which is 1 if every true link is found and no other, over {markets}: {', '.join(scores)}."
    )
    if len(means) < 2:
        return [listing]
    if study.runs == 1:
        return ["One run cannot show which method is best.", listing]

    # The leader must beat every other method on the same markets. Settings share the 5% chance of an error.
    mean_f1 = np.nan_to_num(rows["f1"].to_numpy().reshape(settings, methods), nan=-1)
    leader, each = mean_f1.argmax(1), np.arange(settings)
    gaps = f1[each, leader, None] - f1
    gap, low, high, _ = mean_interval(gaps.reshape(-1, study.runs), 0.05 / settings).reshape(
        4, settings, methods
    )
    rivals = (mean_f1 >= 0) & (np.arange(methods) != leader[:, None])
    level = rivals & ~(low > 0)
    clear = rivals.any(1) & ~level.any(1)
    if settings > 1:
        return [_tally(Counter(labels[each, leader][clear]), settings), listing]

    best = labels[0, leader[0]]
    nearest = np.where(rivals if clear[0] else level, mean_f1, -np.inf)[0].argmax()
    margin = f"{gap[0, nearest]:.3f} above that of {labels[0, nearest]}"
    if np.isfinite(low[0, nearest]):
        margin += f" (95% interval {low[0, nearest]:.3f} to {high[0, nearest]:.3f})"
    if clear[0]:
        return [f"{best} recovers the links best: its F1 is {margin}.", listing]
    tied = together([best, *labels[level]])
    return [
        f"No method is clearly ahead: these runs cannot tell {tied} apart.",
        f"The F1 of {best} is {margin}.",
        listing,
    ]


def _tally(wins: Counter[str], settings: int) -> str:
    if not wins:
        return f"No method is clearly ahead in any of the {settings:,} settings."
    (best, most), *others = wins.most_common()
    share = f"all {settings:,}" if most == settings else f"{most:,} of {settings:,}"
    rest = "".join(f", {label} in {number:,}" for label, number in others)
    undecided = settings - wins.total()
    open_ones = f" In the other {undecided:,} no method is clearly ahead." * bool(undecided)
    return f"{best} recovers the links best in {share} settings{rest}.{open_ones}"


def _false_alarms(rows: pd.DataFrame) -> str:
    sentences = []
    for label, own in rows.groupby("label", sort=False):
        done = own["runs"] - own["failed"]
        alarms, total = round((own["any_false"] * done).sum()), done.sum()
        low, high = wilson(np.float64(alarms / total), total)
        sentences.append(
            f"{label} reported a link in {alarms:,} of {count(total, 'market')} that had none "
            f"({alarms / total:.1%}; 95% interval {low:.1%} to {high:.1%})."
        )
        if len(own) > 1 and alarms:
            sentences.append(f"In its worst setting the share was {own['any_false'].max():.1%}.")
    return " ".join(sentences)
