"""`odni compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.market import link_keywords, naming, read_dataset
from odni_torch.cli.output import Exports, Json, Output, table_text
from odni_torch.options.compare import CompareOptions
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions

if TYPE_CHECKING:
    from odni_torch.analyses.compare import Comparison


def command(
    files: list[Path],
    /,
    *,
    options: Annotated[CompareOptions, Flags],
    out: Path | None = None,
    exports: Exports = None,
    json: Json = False,
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Find the pairs whose pass-through changed between two periods.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the tables and the report. Nothing is written without it.
    """
    from odni_torch.analyses.compare import Comparison, compare

    output = Output(out, exports, json)
    output.check(Comparison)
    dataset = read_dataset(files, reading, context)
    keywords = link_keywords(options, dataset.returns.columns)
    with naming(files):
        result = compare(dataset, **keywords, **compute.keywords())
    output.deliver(result, lambda: [_changes(result)])


def _changes(result: "Comparison") -> str:
    changed = result.edges()
    shown = ["source", "target"] + ["lag"] * (len(result.before.lags) > 1) + ["before", "during", "q_value"]
    shown += ["echoes"] * bool(changed["echoes"].notna().any())
    return table_text(changed[shown], columns=result.columns())
