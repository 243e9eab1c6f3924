"""The result of a Monte Carlo study."""

from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from odni_torch.display import Viewable
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.experiments.tables import summary_table
from odni_torch.options.study import StudyOptions

FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class MonteCarlo(Viewable):
    """How well each method recovered the true links.

    Attributes
    ----------
    runs
        One row per setting, method and run. Where `uses_true_graph`, the threshold is that of the best F1.
    example
        Run 0 of the first setting: each method's selected pairs and the true ones.
    options
        The study as it ran.
    """

    _view = "monte_carlo"

    runs: pd.DataFrame
    example: pd.DataFrame
    options: StudyOptions

    def summary(self) -> pd.DataFrame:
        """Means per setting and method, each with a 95% Monte Carlo interval in its `_low` and `_high` columns."""
        return summary_table(self.runs, self.options)

    def save(self, folder: str | Path) -> None:
        """Write runs.csv, summary.csv, example.csv and run.json."""
        record = {
            "format": FORMAT,
            "study": "monte_carlo",
            "options": asdict(self.options),
            "versions": versions(),
        }
        with staged(folder) as stage:
            write_csv(self.runs, stage / "runs.csv")
            write_csv(self.summary(), stage / "summary.csv")
            write_csv(self.example, stage / "example.csv")
            write_json(record, stage / "run.json")

    def __repr__(self) -> str:
        return f"MonteCarlo({', '.join(self.options.methods)}; {self.options.runs:,} runs a setting)"
