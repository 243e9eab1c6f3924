"""`monitor`: a market's stress on a rolling window, continuing any earlier run."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from odni_torch.analyses.monitor.history import conflict
from odni_torch.analyses.monitor.result import Monitor, read_history, require_continued
from odni_torch.analyses.monitor.rolling import Run
from odni_torch.data.dataset import as_dataset
from odni_torch.errors import InputError, require
from odni_torch.execution.verbs import verb
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorOptions
from odni_torch.options.workers import WorkerOptions


@verb(MonitorOptions)
def monitor(
    returns: Any,
    *,
    previous: Monitor | str | Path | None = None,
    destination: str | Path | None = None,
    method: Literal["odni", "bayes"] = MonitorOptions.method,
    window: int | None = MonitorOptions.window,
    since: Any = MonitorOptions.since,
    floors: bool = MonitorOptions.floors,
    alert_score: float = MonitorOptions.alert_score,
    seed: int = MonitorOptions.seed,
    tail: float = MonitorOptions.tail,
    lag: int = MonitorOptions.lag,
    pairwise: bool | None = MonitorOptions.pairwise,
    significant: bool = MonitorOptions.significant,
    fdr: float = MonitorOptions.fdr,
    ess: float = MonitorOptions.ess,
    max_parents: int = MonitorOptions.max_parents,
    arc_penalty: float | None = MonitorOptions.arc_penalty,
    effort: float = MonitorOptions.effort,
    graphs: int = MonitorOptions.graphs,
    device: Any = "auto",
    memory: Any = None,
    workers: int | WorkerOptions | None = None,
    progress: bool | None = None,
) -> Monitor:
    """Follow a market's stress on a rolling window, and raise an alert when it is unusual.

    Parameters
    ----------
    previous
        An earlier result, or the folder that it was saved in. If it has these options and this market, all its
        dates are kept, and only new and revised ones are computed.
    destination
        The folder in which the result will be saved. Finished work waits there, so that a killed run resumes, and
        a run that cannot continue `previous` is refused before any work.

    Returns
    -------
    Monitor
        `state` is the last date's, `periods` lists the runs of alerts, and `indicators` has a row per date.

    Examples
    --------
    >>> result = odni.monitor(odni.load_indices(), window=250)
    >>> on_alert = result.indicators.query("alert")[["date", "breadth", "triggered_share"]]
    """
    options = MonitorOptions.among(locals())
    compute, folder = ComputeOptions(device=device, memory=memory), Path(destination) if destination else None
    run = Run(as_dataset(returns), options, compute, WorkerOptions.of(workers), folder)
    require(
        isinstance(previous, Monitor | str | Path | None),
        f"previous is a {type(previous).__name__}. Give an earlier Monitor, or the folder that it was saved in.",
    )
    if previous is None:
        return run.result()
    try:
        earlier = previous.history() if isinstance(previous, Monitor) else read_history(previous)
    except InputError as error:
        if folder:
            raise
        result = run.result()
        return replace(result, problems=(f"Every date was computed again: {error}", *result.problems))
    if earlier and folder:
        require_continued(folder, earlier, options, run.mean_return)
    if earlier and (reason := conflict(earlier, options, run.mean_return)):
        return replace(run.result(), reuse=(f"Every date was computed, since the previous run {reason}.",))
    return run.result(earlier)
