"""What `odni predict --walk-forward` prints."""

from typing import TYPE_CHECKING

from odni_torch.cli.output import table_text

if TYPE_CHECKING:
    from odni_torch.analyses.risk import WalkForward


def score_tables(result: "WalkForward") -> list[str]:
    """The checks behind the verdict, then the model beside its rivals."""
    checks, columns = result.checks(), result.columns()
    checks = checks[checks["scope"] == checks["scope"].iloc[0]].drop(columns=["scope", "forecasts"])
    losses = result.risk_scores()[["scope", "level", "model", "breach_rate", "loss_ratio", "loss_t"]]
    tables = {
        "Checks behind the verdict": checks,
        "Value at risk": losses,
        "Crashes and surges": result.summary()[["model", "log_loss", "log_loss_t"]],
    }
    return [f"{title}:\n{table_text(rows, len(rows), columns=columns)}" for title, rows in tables.items()]
