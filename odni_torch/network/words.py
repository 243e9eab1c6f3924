"""A network's finding in plain words."""

from typing import TYPE_CHECKING

import numpy as np

from odni_torch.core.weights import CHANNELS
from odni_torch.errors import listed, require
from odni_torch.network.panel import describe
from odni_torch.options.infer import InferOptions

if TYPE_CHECKING:
    from odni_torch.network.result import Network

_MANY_TIES = 0.05


def known_channel(label: str) -> str:
    require(label in CHANNELS, f"channel {label!r} is unknown. Use {', '.join(CHANNELS)}.")
    return label


def selection(options: InferOptions) -> str:
    if options.rule == "fdr":
        return f"at a {100 * options.fdr:g}% false discovery rate"
    return f"by weight ({options.rule} {getattr(options, options.rule):g}), with no control of false links"


def finding(network: "Network") -> str:
    links, rule = int(network._nodes["in_degree"].sum()), selection(network.options)
    among = f"{len(network.assets):,} assets ({network.pair_count:,} ordered pairs, {len(network.record.dates):,} rows)"
    if not links:
        meaning = (
            " No asset's tail events predict another's beyond what volatility already says, or the sample is"
            " too short to show it. The weights are still estimated, but none stands out from noise."
        )
        return f"No links among {among} {rule}.{meaning if network.options.rule == 'fdr' else ''}"
    senders, receivers = (
        ", ".join(f"{name} ({count})" for name, count in zip(table["asset"], table[degree], strict=True))
        for table, degree in ((network.senders(5), "out_degree"), (network.receivers(5), "in_degree"))
    )
    count = f"{links:,} link{'s' * (links > 1)}"
    return f"{count} among {among} {rule}. Main senders: {senders}. Main receivers: {receivers}."


def problems(network: "Network") -> list[str]:
    record, found = network.record, []
    if record.failed.any():
        names = listed(network.assets[record.targets[record.failed]])
        found.append(
            f"The volatility baseline did not converge for {names}, so no links into them are reported."
        )
    if not record.converged.all():
        names = listed(network.assets[~record.converged.reshape(2, -1).all(0)])
        found.append(
            f"The fit stopped before it converged for {names}, so weights into them are approximate."
        )
    return found


def notes(network: "Network") -> list[str]:
    record, nodes, found = network.record, network._nodes, []
    if record.set_aside:
        found.append(f"Set aside: {describe(record.set_aside)}.")
    wanted = np.array(record.options.sides(record.options.fit_depth))
    rates = nodes[["upper_rate", "lower_rate"]].to_numpy()
    uneven = (np.abs(rates - wanted) * nodes[["observations"]].to_numpy() > 1.5).any(1)
    if len(shown := np.flatnonzero(uneven | (record.tied >= _MANY_TIES))):
        each = [
            f"{network.assets[i]} {rates[i, 0]:.2%} up and {rates[i, 1]:.2%} down ({record.tied[i]:.0%} zero returns)"
            for i in shown[np.argsort(-record.tied[shown], kind="stable")]
        ]
        found.append(f"Realised tail rates of series with tied returns, as under a peg: {listed(each, 6)}.")
    if len(record.hours) and (same_day := int(((edges := network.edges())["lag"] == 0).sum())):
        found.append(
            f"{same_day} of the links are within one date, where one piece of news can move both closes. "
            f"{edges['overlap'].sum()} (column overlap) may only reflect overlapping trading hours."
        )
    if (nodes["upper_epsilon"] == 0).mean() > 0.5:
        found.append("There are more sources than events, so the weights overfit. Rely on the q-values.")
    return found + problems(network)
