"""A network's tables, as the terminal shows them."""

from typing import TYPE_CHECKING

from odni_torch.cli.output import table_text

if TYPE_CHECKING:
    from odni_torch.network import Network

_SHOWN_LINKS = 15


def network_tables(network: "Network") -> list[str]:
    """The paragraphs that follow a network's finding."""
    from odni_torch.network.columns import SAME_DATE, pooled_columns

    links, by_weight = network.edges(), network.rule().by_weight
    shown = ["source", "target"] + ["lag"] * (len(network.lags) > 1)
    shown += ["transmission", "pass_through", "pass_through_ordinary", "lift", "q_value"]
    shown += ["twins"] * bool(links["twins"].head(_SHOWN_LINKS).notna().any()) + ["weight"] * by_weight
    paragraphs = [table_text(links[shown], _SHOWN_LINKS, columns=network.columns())]
    if len(overlaps := network.same_date()):
        table = table_text(overlaps[list(SAME_DATE)], 5, columns=SAME_DATE)
        paragraphs.append(f"Falls on the same date, in overlapping hours (not links):\n{table}")
    if (pooled := network.group_links()) is not None and pooled["selected"].any():
        columns = pooled_columns(network.unit)
        table = table_text(pooled.loc[pooled["selected"], list(columns)], 10, columns=columns)
        paragraphs.append(f"Links between groups, with their events pooled:\n{table}")
    if links.empty and not by_weight:
        paragraphs.append(
            "Commands to try next: odni systemic, or odni infer with --tail scan or --groups FILE."
        )
    return paragraphs
