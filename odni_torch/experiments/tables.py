"""A study's arrays as tidy tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from odni_torch.core.intervals import wilson
from odni_torch.execution.stores import Arrays
from odni_torch.experiments.evaluation import Accuracy
from odni_torch.experiments.plan import Plan, trials
from odni_torch.options.study import StudyOptions
from odni_torch.simulation import asset_names

_RATES = ("precision", "recall", "f1", "fpr", "average_precision", "false_share", "any_false")
_COUNTS = ("links", "false_links", "true_links")


def setting_columns(study: StudyOptions) -> dict[str, str]:
    """Each varied option's column. ODNI's option threshold makes way for the chosen threshold."""
    return {option: "odni_threshold" if option == "threshold" else option for option in study.varied}


def runs_table(study: StudyOptions, plan: Plan, arrays: Arrays) -> pd.DataFrame:
    """One row per setting, method and run."""
    first_item = {market: index * plan.runs for index, market in enumerate(plan.markets)}
    labels, places, columns = [], [], setting_columns(study)
    for setting in study.settings:
        cell = {"grid": setting.grid} if study.grids else {}
        cell |= {column: _cell(setting.value(option)) for option, column in columns.items()}
        for trial in trials(setting, study, {}):
            labels.append({"method": trial.method, **cell, "uses_true_graph": trial.uses_true_graph})
            places.append((first_item[setting.simulation], plan.markets[setting.simulation].index(trial)))
    first, column = np.repeat(places, plan.runs, axis=0).T
    run = np.tile(np.arange(plan.runs), len(labels))
    table = pd.DataFrame(labels).take(np.repeat(np.arange(len(labels)), plan.runs)).reset_index(drop=True)
    table.insert(1, "run", run)
    accuracy = pd.DataFrame(arrays["accuracy"][first + run, column], columns=Accuracy._fields)
    # odni_fdr ranks pairs by minus their p-value; its threshold reads better as the largest p-value selected.
    accuracy.loc[table["method"] == "odni_fdr", "threshold"] *= -1
    return pd.concat(
        [table.iloc[:, :-1], accuracy.astype(dict.fromkeys(_COUNTS, "Int64")), table.iloc[:, -1]], axis=1
    ).assign(failed=accuracy["links"].isna(), error=arrays["error"][first + run, column])


def _cell(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def summary_table(runs: pd.DataFrame, study: StudyOptions) -> pd.DataFrame:
    """One row per setting and method: means over the runs, each with its 95% Monte Carlo interval."""
    keys = ["method", *(["grid"] if study.grids else []), *setting_columns(study).values(), "uses_true_graph"]
    counts = runs[list(_COUNTS)].astype(float)
    shares = {
        "false_share": counts["false_links"] / counts["links"].clip(lower=1),
        "any_false": counts["false_links"].clip(upper=1),
    }
    groups = runs.assign(**counts, **shares).groupby(keys, sort=False, dropna=False)
    table = {"runs": groups.size(), "failed": groups["failed"].sum()}
    for name in (*_RATES, "threshold"):
        mean, count = groups[name].mean(), groups[name].count()
        low, high = (
            wilson(mean, count) if name == "any_false" else _t_interval(mean, groups[name].sem(), count)
        )
        if name in _RATES:
            low, high = low.clip(0, 1), high.clip(0, 1)
        table |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table | {name: groups[name].mean() for name in _COUNTS}).reset_index()


def _t_interval(mean: pd.Series, error: pd.Series, count: pd.Series) -> tuple[pd.Series, pd.Series]:
    half = stdtrit(count - 1, 0.975) * error
    return mean - half, mean + half


def example_table(methods: Sequence[str], example: Arrays) -> pd.DataFrame:
    """The pairs of one run that are true or selected: method, source, target, true, selected, score."""
    names = np.array(asset_names(len(example["graph"])))
    shown = (example["graph"] | example["selected"]) & ~np.eye(len(names), dtype=bool)
    method, target, source = shown.nonzero()
    scores = example["scores"][shown]
    return pd.DataFrame(
        {
            "method": np.array(methods)[method],
            "source": names[source],
            "target": names[target],
            "true": example["graph"][target, source],
            "selected": example["selected"][shown],
            "score": np.where(np.array(methods)[method] == "odni_fdr", -scores, scores),
        }
    )
