"""A network's tables, as the terminal shows them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from odni_torch.cli.output import table_text

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.network import Network
    from odni_torch.report.tables import Column

_SHOWN_LINKS = 15


def network_tables(network: "Network") -> list[str]:
    """The paragraphs that follow a network's finding."""
    from odni_torch.report.link_tables import link_columns

    links, by_weight = network.edges(), network.rule().by_weight
    shown = ["source", "target"] + ["lag"] * (len(network.lags) > 1)
    shown += ["transmission", "pass_through", "pass_through_ordinary", "lift", "q_value"]
    shown += ["twins"] * bool(links["twins"].head(_SHOWN_LINKS).notna().any()) + ["weight"] * by_weight
    paragraphs = [explained(links.fillna({"twins": ""})[shown], link_columns(network))]
    if len(overlaps := network.same_date()):
        paragraphs.append(
            f"Falls on the same date, in overlapping hours (not links):\n{table_text(overlaps, 5)}"
        )
    if (pooled := network.group_links()) is not None and pooled["selected"].any():
        selected = pooled[pooled["selected"]].drop(columns="selected")
        paragraphs.append(f"Links between groups, with their events pooled:\n{table_text(selected, 10)}")
    if links.empty and not by_weight:
        paragraphs.append(
            "Commands to try next: odni systemic, or odni infer with --tail scan or --groups FILE."
        )
    return paragraphs


def explained(rows: "pd.DataFrame", columns: Mapping[str, "Column"]) -> str:
    """A table, and under it what the page says that its columns mean; nothing for an empty one."""
    if rows.empty:
        return ""
    described = {name: columns[name] for name in rows if name not in ("source", "target")}
    key = [f"{name}: {column.meaning}" for name, column in described.items()]
    return "\n".join([table_text(rows, _SHOWN_LINKS), *key])
