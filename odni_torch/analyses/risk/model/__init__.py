"""The risk model, on tensors of log returns.

Series are ``[asset, column]``. The columns are successive rows of one market, or one row of many simulated paths,
and each column of a forecast concerns the row after. In reading order: `timetable` and `scale` say how large the next
move will be, `response` how the other assets shift it, and `residuals` what is left. `parts` joins them into a `Model`,
which `fitting` estimates. `copula` draws the assets' next row together, and `paths` goes on from there.
`closed_markets` sharpens a forecast with the markets that have closed that day.
"""
