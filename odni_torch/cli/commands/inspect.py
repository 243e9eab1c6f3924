"""`odni inspect`: how each file was read, and the health of each series."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.app import Flags
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions

if TYPE_CHECKING:
    from odni_torch.data import Dataset

_SHOWN = 60


def command(
    *files: Path,
    save: Path | None = None,
    all_series: bool = False,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
) -> None:
    """Show how price files are read, and the health of each series.

    Parameters
    ----------
    files
        Price files or folders of them: CSV, Excel or Parquet.
    save
        Write the clean table to this CSV file.
    all_series
        List every series, however many there are.
    """
    from odni_torch.data.notes import count, label
    from odni_torch.reading import read_panel

    panel = read_panel(files, reading)
    if save is not None:
        _require_target(save, panel)
    table = panel.table
    print(*panel.notes, sep="\n")
    print(
        f"\n{count(table.shape[1], 'series')} of {panel.kind} in {count(len(table), 'row')}, "
        f"{label(table.index[0])} to {label(table.index[-1])}, giving {count(len(panel.returns), 'row')} of returns.\n"
    )
    assert panel.health is not None
    health = panel.health.drop(columns=["non_positive", "infinite", "suspected_splits", "longest_flat"])
    hidden = 0 if all_series else max(len(health) - _SHOWN, 0)
    if hidden:
        health = health.sort_values("findings", key=lambda found: -found.str.len(), kind="stable").head(
            _SHOWN
        )
    spelled = {
        column: health[column].astype(object).map(label, na_action="ignore").fillna("")
        for column in ("asset", "first", "last")
    }
    print(health.assign(**spelled).to_string(index=False, float_format="{:.1%}".format))
    if hidden:
        print(f"... and {hidden:,} more with fewer findings. Pass --all-series to list them.")
    if save is not None:
        _save(panel, save)
        print(f"\nSaved the {panel.kind} to {save}.")


def _require_target(target: Path, panel: "Dataset") -> None:
    require(target.suffix.lower() == ".csv", f"{target}: --save writes CSV. Give a name that ends in .csv.")
    require(
        not (target.exists() and any(target.samefile(each["path"]) for each in panel.inputs)),
        f"{target} is one of the inputs. Give --save another path.",
    )


def _save(panel: "Dataset", target: Path) -> None:
    from odni_torch.execution.output import staged, write_csv

    with staged(target.parent) as stage:
        write_csv(panel.table, stage / target.name, index=True)
        if not _reads_back(panel, stage / target.name):
            # The names or values mislead the reader's guesses, so the first heading says what they are.
            declared = panel.table.rename_axis(f"{panel.table.index.name} [{panel.kind}]")
            write_csv(declared, stage / target.name, index=True)


def _reads_back(panel: "Dataset", path: Path) -> bool:
    from odni_torch.reading.loading import load

    try:
        loaded = load(path, ReadOptions())
    except InputError:
        return False
    return loaded.kind == panel.kind and loaded.table.equals(panel.table)
