"""What `odni predict --walk-forward` prints."""

from typing import TYPE_CHECKING

from odni_torch.cli.output import table_text

if TYPE_CHECKING:
    from odni_torch.analyses.risk import WalkForward


def score_tables(result: "WalkForward") -> list[str]:
    losses = result.risk_scores()
    losses[["level", "breach_rate"]] = losses[["level", "breach_rate"]].map("{:.2%}".format)
    key = (
        "Lower losses are better. loss_ratio is the network's loss over that model's.\n"
        "A loss's t above 2 means that the network wins clearly; breach_t compares the breach rate with the level."
    )
    return [
        f"Value at risk:\n{table_text(losses, digits=4)}",
        f"Crashes and surges:\n{table_text(result.summary(), digits=4)}\n{key}",
    ]
