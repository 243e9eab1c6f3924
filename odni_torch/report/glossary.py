"""What the tables' columns mean. A page shows these on its column headings, and below its tables."""

GLOSSARY = {
    "channel": "The source's tail, then the target's. NEG is the lower tail (a fall), POS the upper (a rise).",
    "lag": "Rows from the source's event to the target's. 0 is the same date, after an earlier close.",
    "weight": "The paper's attributed trigger strength. It can be 0 for a real link whose source has a near twin.",
    "lift": "How many times likelier the target's event is after the source's than on any row.",
    "adjusted_lift": "Events that followed, over those that volatility and the target's other sources predict.",
    "lift_low": "Lower end of the lift's 95% interval.",
    "lift_high": "Upper end of the lift's 95% interval.",
    "events": "Times that the target's event followed the source's.",
    "q_value": "The smallest false discovery rate at which the link is selected.",
    "tail": "The depth that carries the link: the share of rows in both tails together.",
    "overlap": "The two markets' hours overlap, so the link may only reflect shared news.",
    "all_pairs_lift": "The lift of every pair, selected or not. Only the excess over it is owed to the selection.",
    "stability": "Share of block-bootstrap resamples in which the link is selected again.",
    "uses_true_graph": "The threshold is that of the best F1, which no user can choose without the true graph.",
    "any_false": "Share of runs with at least one false link.",
    "log_loss_t": "The model's loss against the network's. Above 2, the network is clearly better.",
    "floor": "The indicator's value on data with no structure.",
    "shifted_p_value": "How often indicators shifted in time give as many significant days.",
}
