"""The headings and meanings of a study's columns."""

from odni_torch.analyses.studies.tables import setting_columns
from odni_torch.options.study import StudyOptions
from odni_torch.results import Column

# What sentences and pages call each built-in method. Saved tables keep the names that a config uses.
METHOD_NAMES = {
    "odni": "ODNI's weight",
    "odni_fdr": "ODNI's link test",
    "var": "Vector autoregression",
    "covar": "CoVaR",
    "lagged_covar": "Lagged CoVaR",
    "clayton": "Clayton's copula",
    "dcc": "Dynamic correlation",
    "tail_granger": "Granger's test in the tails",
    "diebold_yilmaz": "Diebold and Yilmaz's connectedness",
    "quantile_connectedness": "Quantile connectedness",
    "all_pairs": "Linking every pair",
}
# When each method takes a pair for a link.
_LINKS_WHEN = {
    "odni": "the paper's fit gives the source's big moves a large weight",
    "odni_fdr": "the source's big moves predict the target's beyond its volatility",
    "var": "the source's past returns help to predict the target's in a linear model",
    "covar": "the target's losses are large on the source's bad days",
    "lagged_covar": "the target's losses are large after the source's bad days",
    "clayton": "the two tend to crash on the same day",
    "dcc": "the two are strongly correlated, on average over time",
    "tail_granger": "the source's big moves are correlated with the target's next ones",
    "diebold_yilmaz": "the source accounts for much of the target's forecast error",
    "quantile_connectedness": "the source accounts for much of the target's forecast error in the tails",
    "all_pairs": "there is a pair, so a method that cannot beat it has learnt nothing",
}
_COLUMNS = {
    "versus": Column("Against"),
    "grid": Column("Grid", "The group of settings that the config names."),
    "runs": Column("Runs", "Simulated markets."),
    "failed": Column("Failed", "Runs in which the method gave no answer. The means leave them out."),
    "f1": Column(
        "F1",
        "The harmonic mean of precision and recall: 1 if every true link is found and no other.",
        decimals=3,
    ),
    "f1_low": Column("F1 from", "The lower end of a 95% Monte Carlo interval.", decimals=3),
    "f1_high": Column("F1 to", "The upper end of a 95% Monte Carlo interval.", decimals=3),
    "precision": Column("Precision", "The share of the links found that are true.", decimals=3),
    "recall": Column("Recall", "The share of the true links that are found.", decimals=3),
    "average_precision": Column(
        "Average precision", "Precision over all levels of recall. It needs no threshold.", decimals=3
    ),
    "any_false": Column("Runs with a false link", "The share of runs with at least one.", percent=True),
    "links": Column("Links found", "The mean number in a run."),
    "false_links": Column("False links", "The mean number of links found that are not true."),
    "true_links": Column("True links", "The mean number in a market."),
}


def study_columns(study: StudyOptions) -> dict[str, Column]:
    """The main figures, the methods, and the options that the study's grids vary."""
    named = [
        f"{METHOD_NAMES[method]} ({method}) finds a link where {_LINKS_WHEN[method]}."
        for method in study.methods
        if method in METHOD_NAMES
    ]
    varied = {name: Column(name.replace("_", " ").capitalize()) for name in setting_columns(study).values()}
    return _COLUMNS | varied | {"method": Column("Method", " ".join(named))}
