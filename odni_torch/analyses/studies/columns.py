"""The headings and meanings of a study's columns."""

from odni_torch.analyses.studies.tables import setting_columns
from odni_torch.options.study import StudyOptions
from odni_torch.results import Column

_COLUMNS = {
    "method": Column("Method"),
    "versus": Column("Against"),
    "grid": Column("Grid", "The group of settings that the config names."),
    "runs": Column("Runs", "Simulated markets."),
    "failed": Column("Failed", "Runs in which the method gave no answer. The means leave them out."),
    "f1": Column(
        "F1", "The harmonic mean of precision and recall: 1 if every true link is found and no other."
    ),
    "f1_low": Column("F1 from", "The lower end of a 95% Monte Carlo interval."),
    "f1_high": Column("F1 to", "The upper end of a 95% Monte Carlo interval."),
    "precision": Column("Precision", "The share of the links found that are true."),
    "recall": Column("Recall", "The share of the true links that are found."),
    "average_precision": Column(
        "Average precision", "Precision over all levels of recall. It needs no threshold."
    ),
    "any_false": Column("Runs with a false link", "The share of runs with at least one.", percent=True),
    "links": Column("Links found", "The mean number in a run."),
    "false_links": Column("False links", "The mean number of links found that are not true."),
    "true_links": Column("True links", "The mean number in a market."),
}


def study_columns(study: StudyOptions) -> dict[str, Column]:
    """The main figures, and the options that the study's grids vary."""
    varied = setting_columns(study).values()
    return _COLUMNS | {name: Column(name.replace("_", " ").capitalize()) for name in varied}
