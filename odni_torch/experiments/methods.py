"""The methods of a study behind one call: ODNI, the baselines, and the user's own."""

import importlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from odni_torch import network
from odni_torch.core.discoveries import by_weight, share_of
from odni_torch.errors import InputError, OdniError, require
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.experiments.evaluation import as_tensor
from odni_torch.options.infer import InferOptions

ODNI_METHODS = ("odni", "odni_fdr")
# Copies of its input that a baseline, or a user's method, is taken to hold.
_COPIES = 8


def baselines() -> dict[str, Callable[..., Any]]:
    """The baselines by name. They bring in a compiler, which a study of ODNI alone should not wait for."""
    from odni_torch.baselines import METHODS

    return METHODS


def built_in(name: str) -> bool:
    return name in ODNI_METHODS or name in baselines()


def unknown_method(name: str) -> str:
    choices = ", ".join([*ODNI_METHODS, *baselines()])
    return f"unknown method '{name}'. Use {choices}, or give your own with --methods module:function."


class Answer(NamedTuple):
    """A method's pair scores, all NaN for a failed run; its own selection, if it makes one; why it failed."""

    scores: Tensor
    selected: Tensor | None = None
    error: str = ""


@dataclass(frozen=True)
class Trial:
    """A method under one set of options. `function` is the user's own, if given as a callable."""

    method: str
    odni: InferOptions | None = None
    keywords: dict[str, Any] = field(default_factory=dict, compare=False)
    function: Callable[..., Any] | None = field(default=None, compare=False)

    @property
    def uses_true_graph(self) -> bool:
        """Whether its threshold is chosen for the best F1."""
        if self.odni is None:
            return True
        return self.method == "odni" and self.odni.rule == "fdr"

    def load(self) -> Callable[..., Any]:
        """The callable of a method other than ODNI, checked against its keywords."""
        function = self.function or baselines().get(self.method) or _imported(self.method)
        try:
            with suppress(ValueError):  # compiled functions show no signature
                inspect.signature(function).bind(None, **self.keywords)
        except TypeError as error:
            raise InputError(f"method {self.method}: {error}. Check it against method_options.") from None
        return function

    def source(self) -> str:
        """The text of the module that holds a user's method, so that an edit there starts a study afresh."""
        with suppress(TypeError, OSError):
            return inspect.getsource(inspect.getmodule(self.load()))  # type: ignore[arg-type]
        return ""

    def __call__(self, returns: Tensor, budget: int) -> Answer:
        try:
            return self._odni(returns, self.odni, budget) if self.odni else self._rival(returns, budget)
        except InputError as error:
            share = (
                " A method has under a third of a study's memory." if "working memory" in str(error) else ""
            )
            raise InputError(f"method {self.method}: {error}{share}") from error

    def _odni(self, returns: Tensor, options: InferOptions, budget: int) -> Answer:
        if self.method == "odni_fdr":
            links = network.find_links(returns, options, memory=budget)
            return Answer(_unless(links.failed.any(-1), -links.p_value.double()), links.selected)
        fit = network.estimate(returns, options, memory=budget)
        # The paper's EM stops at its step limit by design; only Newton's certificate can fail.
        weights = _unless(~fit.converged.all(-1) & (options.solver == "newton"), fit.weights)
        if self.uses_true_graph:
            return Answer(weights)
        assets = weights.shape[-1]
        count = options.top or share_of(assets * (assets - 1), options.share or 0)
        return Answer(weights, by_weight(weights, options.threshold, count))

    def _rival(self, returns: Tensor, budget: int) -> Answer:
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
            return as_tensor(scores).to(y)

        size = chunk_size(_COPIES * returns[0].nbytes, budget, returns.device, "one run")
        scores = torch.cat(list(in_chunks(lambda runs: scores_of(returns[runs]), len(returns), size)))
        return Answer(scores, error=errors[0] if errors else "")


def _unless(failed: Tensor, scores: Tensor) -> Tensor:
    return scores.masked_fill(failed[:, None, None], torch.nan)


def _imported(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    require(module and function, unknown_method(name))
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:
        raise InputError(f"method {name}: {type(error).__name__}: {error}. Check that it imports.") from error
