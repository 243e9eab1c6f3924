"""Returns to links, on tensors: encode, fit, test and select. `infer`, `validate` and the studies all run this."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.discoveries import p_values, q_values
from odni_torch.core.history import History
from odni_torch.core.null_model import NullModel
from odni_torch.core.significance import TESTS_PER_CHANNEL, TESTS_PER_DEPTH
from odni_torch.core.timing import Timing
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.threads import side_by_side
from odni_torch.market import Market
from odni_torch.network.controls import control_features
from odni_torch.network.evidence import (
    TEST_PIECE_BYTES,
    Evidence,
    evidence_bytes,
    evidence_tiles,
    read_history,
)
from odni_torch.network.fitting import Encoded, Fit, encode_runs, fit_events
from odni_torch.network.selection import Rule
from odni_torch.network.tensors import require_rows
from odni_torch.options.infer import InferOptions


@dataclass(frozen=True, eq=False)
class Links:
    """Tests of every ordered pair, as ``[..., target, source]`` on the input's device.

    Attributes
    ----------
    p_value, q_value, selected
        Each pair's test, and whether it passes the false discovery rate in its run.
    lag, tail, channel
        The best supported. `channel` is a position among POS->POS, NEG->NEG, POS->NEG and NEG->POS.
    channel_p_value, channel_q_value
        Each channel's own test, as ``[..., 4, target, source]``.
    failed
        ``[..., target]``: the targets that could not be tested, and so have no links.
    """

    p_value: Tensor
    q_value: Tensor
    selected: Tensor
    lag: Tensor
    tail: Tensor
    channel: Tensor
    channel_p_value: Tensor
    channel_q_value: Tensor
    failed: Tensor


@dataclass(frozen=True)
class Pipeline:
    """The options, and all else besides the returns that the fit and the test condition on.

    `controls` are covariates of the test: one set for all runs, or one for each.
    """

    options: InferOptions
    timing: Timing
    memory_bytes: int
    controls: Float[Tensor, "*run covariate time"] | None = None

    @classmethod
    def plain(cls, options: InferOptions, memory_bytes: int) -> Self:
        """For returns with no dates, hours or controls."""
        return cls(options, Timing(options.lags), memory_bytes)

    @classmethod
    def of(cls, market: Market, options: InferOptions, known: int | None = None) -> Self:
        """For a market's returns, with its controls scaled on the first `known` rows."""
        require_rows(len(market.returns), options.lags[-1])
        controls = market.controls
        covariates = None if controls is None else control_features(controls, options, market.device, known)
        return cls(options, market.timing(options.lags), market.memory_bytes, covariates)

    def to(self, device: torch.device, memory_bytes: int) -> Self:
        controls = None if self.controls is None else self.controls.to(device)
        return replace(self, timing=self.timing.to(device), memory_bytes=memory_bytes, controls=controls)

    @property
    def tests_per_channel(self) -> int:
        return TESTS_PER_CHANNEL * len(self.options.depths) * len(self.timing.lags)

    @property
    def tests_per_pair(self) -> int:
        return TESTS_PER_DEPTH * len(self.options.depths) * len(self.timing.lags)

    def encode(self, y: Float[Tensor, "*batch time asset"]) -> Encoded:
        """The tail events that the paper's estimator reads. `fit` and `links` can share them."""
        return encode_runs(y, self.options, self.memory_bytes)

    def fit(self, y: Float[Tensor, "*batch time asset"], encoded: Encoded | None = None) -> Fit:
        """The paper's estimator."""
        return fit_events(*(encoded or self.encode(y)), self.timing, self.options, self.memory_bytes)

    def test_bytes(self, days: int, assets: int) -> tuple[int, int]:
        """Working memory that testing one run takes, and that each of its targets adds."""
        return evidence_bytes(days, assets, self.timing, self.options, self.controls)

    def history(
        self, y: Float[Tensor, "run time asset"], runs: slice = slice(None), encoded: Encoded | None = None
    ) -> History:
        """The events and covariates of some `runs` of `y`."""
        events = None if encoded is None else encoded.events.reshape(*y.shape[:2], -1)[runs]
        controls = self.controls if self.controls is None or self.controls.ndim == 2 else self.controls[runs]
        return read_history(y[runs], self.timing, self.options, controls, events)

    def evidence(
        self,
        history: History,
        targets: Int[Tensor, " target"],
        expected: bool = True,
        visit: Callable[[NullModel], None] | None = None,
    ) -> Iterator[Evidence]:
        """Test the links into `targets`: a tile of them at a time for one run, all at once for several.

        Without `expected`, which only a table of lifts needs, that field is NaN. `visit` is shown each tile's null
        models, possibly from several threads at once.
        """
        _, assets, days = history.seen.shape
        shared, each = self.test_bytes(days, assets)
        return evidence_tiles(
            history, targets, self.options, each, self.memory_bytes - shared, expected, visit
        )

    def links(self, y: Float[Tensor, "*batch time asset"], encoded: Encoded | None = None) -> Links:
        """Test every pair, and select the links of each run at the false discovery rate."""
        return self._select(self.test(y, torch.arange(y.shape[-1], device=y.device), encoded))

    def test(
        self,
        y: Float[Tensor, "*batch time asset"],
        targets: Int[Tensor, " target"],
        encoded: Encoded | None = None,
    ) -> Evidence:
        """The `evidence` on the links into `targets` in every run, as many runs at a time as the budget allows."""
        *batch, days, assets = y.shape
        require_rows(days, self.timing.lags[-1])
        runs = y.reshape(-1, days, assets)
        shared, each = self.test_bytes(days, assets)
        require_memory(shared + each, self.memory_bytes, "testing one run")

        def work(part: slice) -> list[Tensor]:
            tiles = self.evidence(self.history(runs, part, encoded), targets, expected=False)
            return [torch.cat(fields, 1) for fields in zip(*tiles, strict=True)]

        run_bytes = min(shared + each * len(targets), self.memory_bytes)
        label = "Testing runs" if len(runs) > 1 else None
        pieces = side_by_side(
            work,
            len(runs),
            run_bytes,
            self.memory_bytes,
            y.device,
            label,
            "testing one run",
            TEST_PIECE_BYTES,
        )
        joined = [torch.cat(fields) for fields in zip(*pieces, strict=True)]
        return Evidence(*(field.reshape(*batch, *field.shape[1:]) for field in joined))

    def _select(self, found: Evidence) -> Links:
        assets = found.score.shape[-1]
        pairs = assets * (assets - 1)
        p = p_values(found.score, self.tests_per_pair)
        q = q_values(p.flatten(-2), pairs).view_as(p)
        channel_p = p_values(found.by_channel, self.tests_per_channel)
        channel_q = q_values(channel_p.flatten(-3), 4 * pairs).view_as(channel_p)
        return Links(
            p_value=p,
            q_value=q,
            selected=Rule("fdr", self.options.fdr).select_matrices(q),
            lag=torch.tensor(self.timing.lags, device=p.device)[found.lag.long()],
            tail=p.new_tensor(self.options.depths)[found.depth.long()],
            channel=found.channel.long(),
            channel_p_value=channel_p.movedim(-1, -3),
            channel_q_value=channel_q.movedim(-1, -3),
            failed=found.failed,
        )
