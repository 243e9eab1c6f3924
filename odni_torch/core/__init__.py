"""The methods, as functions from tensors to tensors that serve any batch of markets on any device.

Both main methods start from the tail events of `tails`, lined up in time by `timing`.

The paper's fit
    `problems` poses one likelihood for each tail of each target. `solve` maximises it: by `ascent` and then
    `newton`, on a `working_set` if the sources are many, or by the paper's own `em`. `weights` turns the rates into
    the paper's weights.
The link test
    `history` holds what a market's targets share. `null_model` predicts each target from its own past and from
    volatility (`covariates`, `schedules`, `scale`), and reads its days against that (`responses`). `moments` sums
    those over the `sources`' events, `significance` scores the sums, `stepwise` gives stronger sources their turn
    first (`parents`), and `discoveries` controls the share of false links.
"""
