"""The columns of a `Connectedness`' tables."""

from odni_torch.results import Column

COLUMNS = {
    "quantile": Column(
        "Quantile", "The quantile of each series that the model fits.", percent=True, decimals=1
    ),
    "band": Column("Band", "The frequencies, named by the dates within which an effect plays out."),
    "over": Column("Over"),
    "total": Column(
        "Total", "The percent of a typical series' surprises that go with the others.", decimals=2
    ),
    "floor": Column("Floor", "The total of the same series when they are moved out of step.", decimals=1),
    "excess": Column("Above floor", decimals=1),
    "corrected": Column(
        "Corrected", "The total times n / (n - 1), so that n series can reach 100.", decimals=1
    ),
    "low": Column("Total low", decimals=1),
    "high": Column("Total high", "With Total low, a 95% bootstrap interval for the total.", decimals=1),
    "p_value": Column(
        "p-value",
        "The chance of such an excess in unrelated series; at least 1 / (surrogates + 1).",
        short="p",
    ),
    "centred": Column("Centred", "The total once the surprises' common offset is removed.", decimals=1),
    "centred_floor": Column("Its floor", decimals=1),
    "asset": Column("Series"),
    "source": Column("Source", "The series that gives."),
    "target": Column("Target", "The series whose forecast-error variance is divided."),
    "to": Column("To others", "Its shares of the other series' surprises, summed, in percent.", decimals=1),
    "from": Column("From others", "The percent of its own surprises that go with the others.", decimals=1),
    "net": Column("Net", "What it gives, less what it takes, in percentage points.", decimals=1),
    "net_low": Column("Net low", decimals=1),
    "net_high": Column("Net high", "With Net low, a 95% bootstrap interval for the net figure.", decimals=1),
    "role": Column("On balance", "What the tests show, with an allowance for looking at every series."),
    "clear": Column("Clear", "Whether the direction passes a test at a 5% false discovery rate."),
}
