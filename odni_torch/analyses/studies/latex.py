"""A study's tables as LaTeX."""

import numpy as np
import pandas as pd

from odni_torch.analyses.studies.tables import is_linkless, setting_keys
from odni_torch.options.study import StudyOptions
from odni_torch.results import latex

_MEASURES = {"f1": "F1", "precision": "Precision", "recall": "Recall"}


def tabular(table: pd.DataFrame, study: StudyOptions, digits: int) -> str:
    """The summary or the differences as a booktabs table, each figure with its 95% interval."""
    names = [*setting_keys(study), *table.columns.intersection(["method", "versus"])]
    columns = {
        latex.escaped(name.replace("_", " ").capitalize()): table[name].map(latex.escaped) for name in names
    }
    notes = ["Means over runs, with 95% Monte Carlo intervals."]
    if "versus" in table:
        notes.append("Each figure is the method's less that of the other, on the same markets.")
    elif table["uses_true_graph"].any():
        columns["Method"] += np.where(table["uses_true_graph"], "$^*$", "")
        notes.append("A star marks a threshold that was chosen for the best F1, using the true graph.")
    measures = {"any_false": "Runs with a false link"} if is_linkless(table) else _MEASURES
    for name, heading in measures.items():
        figures = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        columns[heading] = [_figure(mean, low, high, digits) for mean, low, high in figures]
    return latex.tabular(columns.items(), "l" * len(names) + "r" * len(measures), notes)


def _figure(mean: float, low: float, high: float, digits: int) -> str:
    if np.isnan(mean):
        return "--"
    interval = "" if np.isnan(low) else f"\\ [{low:z.{digits}f}, {high:z.{digits}f}]"
    return f"${mean:z.{digits}f}{interval}$"
