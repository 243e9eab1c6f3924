"""A `MonitorStudy` as earlier releases stored it."""

from pathlib import Path

from odni_torch.results.exports import read_csv
from odni_torch.results.migrations import forecast, monitor, version_1
from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    return fields | {
        "monitors": {ess: monitor.from_version_2(each) for ess, each in fields["monitors"].items()},
        "forecasts": {ess: forecast.from_version_2(each) for ess, each in fields["forecasts"].items()},
    }


def from_version_1(folder: Path, header: Fields) -> Fields:
    fields = version_1.result(header)
    homes = {ess: folder / f"ess_{ess:.12g}" for ess in fields["options"]["ess"]}
    return fields | {
        "monitors": homes,
        "forecasts": {ess: home / "forecast" for ess, home in homes.items()},
        "rmse": read_csv(folder / "rmse.csv"),
    }
