"""The methods of a study behind one call: ODNI, the baselines, and the user's own."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from odni_torch.analyses.studies.own_code import Function
from odni_torch.errors import InputError, OdniError, require
from odni_torch.execution.chunks import BudgetError, chunk_size, in_chunks
from odni_torch.execution.devices import to_tensor
from odni_torch.network.fitting import Encoded
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.selection import Rule
from odni_torch.options.infer import InferOptions
from odni_torch.options.study import Setting, StudyOptions

ODNI_METHODS = ("odni", "odni_fdr")
# Copies of its input that a baseline, or a user's method, is taken to hold.
_COPIES = 8


def baselines() -> dict[str, Function]:
    """The baselines by name. They bring in a compiler, which a study of ODNI alone should not wait for."""
    from odni_torch.baselines import METHODS

    return METHODS


def built_in(name: str) -> bool:
    return name in ODNI_METHODS or name in baselines()


def unknown_method(name: str) -> str:
    choices = ", ".join([*ODNI_METHODS, *baselines()])
    return f"unknown method '{name}'. Use {choices}, or give your own with --methods module:function."


class Answer(NamedTuple):
    """A method's pair scores, all NaN for a failed run; any selection of its own, and its cut-off; why it failed."""

    scores: Tensor
    selected: Tensor | None = None
    cutoff: Tensor | None = None
    error: str = ""


class Runs:
    """The returns of a batch of runs, which remembers its latest tail events: ODNI's two methods share them."""

    def __init__(self, returns: Tensor) -> None:
        self.returns = returns
        self._encoded: dict[InferOptions, Encoded] = {}

    def encoded(self, pipeline: Pipeline) -> Encoded:
        if pipeline.options not in self._encoded:
            self._encoded.clear()
            self._encoded[pipeline.options] = pipeline.encode(self.returns)
        return self._encoded[pipeline.options]


@dataclass(frozen=True)
class Trial:
    """A method under one set of options. `function` is the user's own."""

    method: str
    odni: InferOptions | None = None
    keywords: dict[str, Any] = field(default_factory=dict, compare=False)
    function: Function | None = field(default=None, compare=False)

    @property
    def uses_true_graph(self) -> bool:
        """Whether its threshold is chosen for the best F1."""
        if self.odni is None:
            return True
        return self.method == "odni" and not Rule.of(self.odni).by_weight

    def load(self) -> Function:
        """The callable of a method other than ODNI."""
        return self.function or baselines()[self.method]

    def check(self) -> None:
        """Refuse keywords that the method does not take."""
        if self.odni is None:
            try:
                with suppress(ValueError):  # compiled functions show no signature
                    inspect.signature(self.load()).bind(None, **self.keywords)
            except TypeError as error:
                raise InputError(f"method {self.method}: {error}. Check it against method_options.") from None

    def __call__(self, runs: Runs, memory_bytes: int) -> Answer:
        try:
            return (
                self._odni(runs, self.odni, memory_bytes)
                if self.odni
                else self._rival(runs.returns, memory_bytes)
            )
        except InputError as error:
            share = " A method has under a third of a study's memory." * isinstance(error, BudgetError)
            raise InputError(f"method {self.method}: {error}{share}") from error

    def _odni(self, runs: Runs, options: InferOptions, memory_bytes: int) -> Answer:
        pipeline = Pipeline.plain(options, memory_bytes)
        returns, encoded = runs.returns, runs.encoded(pipeline)
        if self.method == "odni_fdr":
            links, assets = pipeline.links(returns, encoded), returns.shape[-1]
            # Benjamini and Hochberg's cut-off. Unlike the p-values, it is the same to the last bit in any batch.
            cutoff = links.selected.sum((1, 2)).double() * (options.fdr / (assets * (assets - 1)))
            return Answer(_unless(links.failed.any(-1), -links.p_value.double()), links.selected, cutoff)
        fit = pipeline.fit(returns, encoded)
        # The paper's EM stops at its step limit by design; only Newton's certificate can fail.
        failed = ~fit.converged.all(-1) & (options.solver == "newton")
        # Equal weights differ in their last bits by batch, which must not rank them.
        weights = _unless(failed, fit.weights.round(decimals=9))
        return Answer(weights, None if self.uses_true_graph else Rule.of(options).select_matrices(weights))

    def _rival(self, returns: Tensor, memory_bytes: int) -> Answer:
        function, errors = self.load(), list[str]()

        def scores_of(y: Tensor) -> Tensor:
            shape = (len(y), y.shape[-1], y.shape[-1])
            try:
                # A user's method gets a copy, since the next method needs these returns unchanged.
                scores = function(y if built_in(self.method) else y.clone(), **self.keywords)
            except (OdniError, torch.OutOfMemoryError, MemoryError):
                raise
            except Exception as error:
                if len(y) > 1:
                    return torch.cat([scores_of(run) for run in y.split(1)])
                errors.append(f"{type(error).__name__}: {error}"[:160])
                return y.new_full(shape, torch.nan)
            given = tuple(getattr(scores, "shape", ()))
            require(
                given == shape,
                f"it gave shape {given}, and must give scores of shape {shape}.",
            )
            return to_tensor(scores, "its answer").to(y)

        size = chunk_size(_COPIES * returns[0].nbytes, memory_bytes, returns.device, "one run")
        scores = torch.cat(list(in_chunks(lambda runs: scores_of(returns[runs]), len(returns), size)))
        return Answer(scores, error=errors[0] if errors else "")


def _unless(failed: Tensor, scores: Tensor) -> Tensor:
    return scores.masked_fill(failed[:, None, None], torch.nan)


def trials(setting: Setting, study: StudyOptions, functions: Mapping[str, Function]) -> list[Trial]:
    """Each method of the study as it runs in `setting`."""
    return [
        Trial(name, setting.odni)
        if name in ODNI_METHODS
        else Trial(name, None, study.method_options.get(name, {}), functions.get(name))
        for name in study.methods
    ]
