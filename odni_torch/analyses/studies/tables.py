"""A study's arrays as tidy tables."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from odni_torch.analyses.studies.evaluation import Accuracy
from odni_torch.analyses.studies.methods import trials
from odni_torch.analyses.studies.plan import Plan
from odni_torch.core.intervals import wilson
from odni_torch.execution.stores import Arrays
from odni_torch.options.study import StudyOptions
from odni_torch.simulation import asset_names

_RATES = ("precision", "recall", "f1", "fpr", "average_precision", "false_share", "any_false")
_COMPARED = ("f1", "precision", "recall", "average_precision")
COUNTS = ("links", "false_links", "true_links")


def setting_columns(study: StudyOptions) -> dict[str, str]:
    """Each varied option's column. Two of them make way for a measure of the same name."""
    renamed = {"threshold": "odni_threshold", "links": "planted_links"}
    return {option: renamed.get(option, option) for option in study.varied}


def setting_keys(study: StudyOptions) -> list[str]:
    """The columns that say which setting a row is of."""
    return [*(["grid"] if study.grids else []), *setting_columns(study).values()]


def labels_table(study: StudyOptions) -> pd.DataFrame:
    """One row per setting, method and run, in that order, with the columns that say which it is."""
    labels, columns = [], setting_columns(study)
    for setting in study.settings:
        cell = {"grid": setting.grid} if study.grids else {}
        cell |= {column: _cell(setting.value(option)) for option, column in columns.items()}
        for trial in trials(setting, study, {}):
            labels.append({"method": trial.method, **cell, "uses_true_graph": trial.uses_true_graph})
    table = pd.DataFrame(labels).take(np.arange(len(labels)).repeat(study.runs)).reset_index(drop=True)
    table.insert(1, "run", np.tile(np.arange(study.runs), len(labels)))
    return table


def runs_table(plan: Plan, arrays: Arrays) -> pd.DataFrame:
    """`labels_table`, with each row's accuracy."""
    study, table = plan.study, labels_table(plan.study)
    first_item = {market: index * study.runs for index, market in enumerate(plan.markets)}
    places = [
        (first_item[setting.simulation], plan.markets[setting.simulation].index(trial))
        for setting in study.settings
        for trial in trials(setting, study, {})
    ]
    first, column = np.repeat(places, study.runs, axis=0).T
    run = table["run"].to_numpy()
    accuracy = pd.DataFrame(arrays["accuracy"][first + run, column], columns=Accuracy._fields)
    return pd.concat(
        [table.iloc[:, :-1], accuracy.astype(dict.fromkeys(COUNTS, "Int64")), table.iloc[:, -1]], axis=1
    ).assign(failed=accuracy["links"].isna(), error=arrays["error"][first + run, column])


def _cell(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def summary_table(runs: pd.DataFrame, study: StudyOptions) -> pd.DataFrame:
    """One row per setting and method: means over the runs, each with its 95% Monte Carlo interval."""
    counts = runs[list(COUNTS)].astype(float)
    shares = {
        "false_share": counts["false_links"] / counts["links"].clip(lower=1),
        "any_false": counts["false_links"].clip(upper=1),
    }
    groups = runs.assign(**counts, **shares).groupby(_row_keys(study), sort=False, dropna=False)
    table = {"runs": groups.size(), "failed": groups["failed"].sum()}
    for name in (*_RATES, "threshold"):
        mean, count = groups[name].mean(), groups[name].count()
        low, high = (
            wilson(mean, count) if name == "any_false" else _t_interval(mean, groups[name].sem(), count)
        )
        if name in _RATES:
            low, high = low.clip(0, 1), high.clip(0, 1)
        table |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table | {name: groups[name].mean() for name in COUNTS}).reset_index()


def spread_table(runs: pd.DataFrame, study: StudyOptions) -> pd.DataFrame:
    """The summary's rows, with each measure's standard deviation over the runs."""
    groups = runs.groupby(_row_keys(study), sort=False, dropna=False)
    return groups[[*_COMPARED, "threshold"]].std().reset_index()


def _row_keys(study: StudyOptions) -> list[str]:
    return ["method", *setting_keys(study), "uses_true_graph"]


def differences_table(runs: pd.DataFrame, study: StudyOptions) -> pd.DataFrame:
    """One row per setting and pair of methods: `method` less `versus` on the same markets, with 95% intervals."""
    pairs = np.array(list(combinations(range(len(study.methods)), 2)), dtype=int).reshape(-1, 2)
    settings = runs[setting_keys(study)].iloc[:: study.runs * len(study.methods)]
    table = settings.take(np.arange(len(settings)).repeat(len(pairs))).reset_index(drop=True)
    names = np.tile(np.array(study.methods)[pairs], (len(settings), 1))
    table.insert(0, "method", names[:, 0])
    table.insert(1, "versus", names[:, 1])
    for measure in _COMPARED:
        values = by_run(runs, study, measure)
        found = np.empty((4, len(settings), len(pairs)))
        for place, (one, other) in enumerate(pairs):
            found[..., place] = mean_interval(values[:, one] - values[:, other])
        mean, low, high, count = found.reshape(4, -1)
        if measure == "f1":
            table["runs"] = count.astype(int)
        table[measure], table[f"{measure}_low"], table[f"{measure}_high"] = (
            mean,
            low.clip(-1),
            high.clip(max=1),
        )
    return table


def is_linkless(table: pd.DataFrame) -> bool:
    """Whether these rows of the runs or the summary are all of markets with no links."""
    return "true_links" in table and table["true_links"].max() == 0


def by_run(runs: pd.DataFrame, study: StudyOptions, column: str) -> np.ndarray:
    """A column of `runs_table` as ``[setting, method, run]``."""
    return runs[column].to_numpy(float, na_value=np.nan).reshape(-1, len(study.methods), study.runs)


def mean_interval(values: np.ndarray, alpha: float = 0.05) -> np.ndarray:
    """The mean of each row's numbers that are not NaN, its interval's two ends, and their count."""
    rows = pd.DataFrame(values.T)
    mean, count = rows.mean(), rows.count()
    return np.stack([mean, *_t_interval(mean, rows.sem(), count, alpha), count])


def _t_interval(
    mean: pd.Series, error: pd.Series, count: pd.Series, alpha: float = 0.05
) -> tuple[pd.Series, pd.Series]:
    half = stdtrit(count - 1, 1 - alpha / 2) * error
    return mean - half, mean + half


def example_table(plan: Plan, example: Arrays) -> pd.DataFrame:
    """The pairs of one run that are true or selected: method, source, target, true, selected, score."""
    methods = plan.study.methods
    names = np.array(asset_names(len(example["graph"])))
    shown = (example["graph"] | example["selected"]) & ~np.eye(len(names), dtype=bool)
    method, target, source = shown.nonzero()
    scores, tested = example["scores"][shown], np.array(methods)[method] == "odni_fdr"
    # odni_fdr ranks pairs by minus their p-value, whose later digits depend on the batch.
    scores[tested] = [float(f"{-score:.2g}") for score in scores[tested]]
    return pd.DataFrame(
        {
            "method": np.array(methods)[method],
            "source": names[source],
            "target": names[target],
            "true": example["graph"][target, source],
            "selected": example["selected"][shown],
            "score": scores,
        }
    )
