"""`odni inspect`: how each file was read, and the health of each series."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.output import Json, Switch, print_json
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.data import Dataset

_SHOWN = 60
_TAKEN = {
    "prices": "log returns",
    "log_returns": "log returns",
    "returns": "returns",
    "levels": "differences",
    "values": "values",
}


def command(
    *files: Path,
    save: Path | None = None,
    replace: Switch = False,
    all_series: bool = False,
    json: Json = False,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
) -> None:
    """Show how price files are read, and the health of each series.

    Parameters
    ----------
    files
        Price files or folders of them: CSV, Excel, Parquet, Stata or R.
    save
        Write the clean table to this CSV file.
    replace
        Let --save replace a file that holds something else.
    all_series
        List every series, however many there are.
    """
    from odni_torch.data.dataset import doubt_dates
    from odni_torch.reading import read_panel

    require(save or not replace, "--replace has no effect without --save. Add it, or leave --replace out.")
    require(
        save is None or save.suffix.lower() == ".csv",
        f"{save}: --save writes CSV. Give a name that ends in .csv.",
    )
    dataset = read_panel(files, reading)
    assert dataset.health is not None
    doubts = dataset.doubts or list(filter(None, [doubt_dates(dataset, reading.shifts())]))
    finding = _finding(dataset, doubts)
    if save is not None:
        _save(dataset, save, replace)
    if json:
        facts = {key: getattr(dataset, key) for key in ("notes", "warnings", "health", "inputs")}
        print_json({"finding": finding, "holds": dataset.kind, "doubts": doubts, **facts, "saved": save})
        return
    saved = [f"Saved the {dataset.kind} to {save}."] if save else []
    print(finding, "\n".join(dataset.notes), _health_text(dataset.health, all_series), *saved, sep="\n\n")


def _finding(dataset: "Dataset", doubts: list[str]) -> str:
    from odni_torch.data.calendars import row_unit
    from odni_torch.data.notes import count, label

    table, returns = dataset.table, dataset.returns
    series, span = (
        count(table.shape[1], "series"),
        f"from {label(table.index[0])} to {label(table.index[-1])}",
    )
    if doubts:
        return "\n".join([f"{series} {span}. The analyses will refuse them as they stand:", *doubts])
    rows = count(len(returns), row_unit(returns.index))
    return f"{series} of {dataset.kind.replace('_', ' ')} {span}, giving {rows} of {_TAKEN[dataset.kind]}."


def _health_text(health: "pd.DataFrame", all_series: bool) -> str:
    from odni_torch.data.notes import label

    health = health.drop(columns=["non_positive", "infinite", "suspected_splits", "longest_flat"])
    hidden = 0 if all_series else max(len(health) - _SHOWN, 0)
    if hidden:
        health = health.sort_values("findings", key=lambda found: -found.str.len(), kind="stable")[:_SHOWN]
    spelled = {
        column: health[column].astype(object).map(label, na_action="ignore").fillna("")
        for column in ("asset", "first", "last")
    }
    text = health.assign(**spelled).to_string(index=False, float_format="{:.1%}".format)
    rest = f"\n... and {hidden:,} more with fewer findings. Pass --all-series to list them."
    return text + rest if hidden else text


def _save(dataset: "Dataset", target: Path, replace: bool) -> None:
    from odni_torch.reading.tables import first_heading
    from odni_torch.results.exports import write_csv
    from odni_torch.results.folders import adding
    from odni_torch.results.ownership import sha256

    require(not target.is_dir(), f"{target} is a folder. Give --save the name of a file.")
    require(
        not (target.exists() and any(target.samefile(each["path"]) for each in dataset.inputs)),
        f"{target} is one of the inputs. Give --save another path.",
    )
    with adding(target.parent) as stage:
        write_csv(dataset.table.rename_axis(first_heading(dataset)), stage / target.name, index=True)
        require(
            replace or not target.exists() or sha256(target) == sha256(stage / target.name),
            f"{target} exists, and holds something else. Give --save another path, or add --replace.",
        )
