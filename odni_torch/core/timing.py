"""Which earlier days count as a target's past."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool, Int
from torch import Tensor


@dataclass(frozen=True)
class Timing:
    """The lags that compete, and what limits them.

    `session` numbers each row's trading session: no lag reaches across two. `earlier` marks the sources whose day
    is over before the target's begins, which are also sources at lag 0. `slots` numbers each row's place in one or
    more calendars, such as its weekday or time of day.
    """

    asked: tuple[int, ...]
    session: Int[Tensor, " time"] | None = None
    earlier: Bool[Tensor, "asset asset"] | None = None
    slots: Int[Tensor, "*calendar time"] | None = None

    @property
    def lags(self) -> tuple[int, ...]:
        return self.asked if self.earlier is None else (0, *self.asked)

    @property
    def first(self) -> int:
        """The shortest lag asked for. A target is at risk when it was quiet this long ago (Eq. 10)."""
        return self.asked[0]

    def rows(self, part: slice) -> "Timing":
        """The timing of some of the rows."""
        session, slots = (None if each is None else each[..., part] for each in (self.session, self.slots))
        return replace(self, session=session, slots=slots)

    def to(self, device: torch.device) -> "Timing":
        return Timing(
            self.asked,
            *(None if part is None else part.to(device) for part in (self.session, self.earlier, self.slots)),
        )

    def past(self, series: Tensor, lag: int) -> Tensor:
        """`series[..., time]` as they stood `lag` rows before each row from `first` on; else zero."""
        return self.shifted(series[..., None], lag)[..., 0]

    def last_close(self, series: Tensor) -> Tensor:
        """`series[..., time]` one row before each row from `first` on, even if that row ended another session."""
        return series[..., self.first - 1 : -1]

    def shifted(self, values: Tensor, lag: int) -> Tensor:
        """`values[..., time, column]` as they stood `lag` rows before each row from `first` on; else zero."""
        days = values.shape[-2]
        past = values[..., max(self.first - lag, 0) : days - lag, :]
        if lag > self.first:
            past = torch.nn.functional.pad(past, (0, 0, lag - self.first, 0))
        if self.session is None:
            return past
        return past * (self.session == self.session.roll(lag))[self.first :, None]

    def stacked(self, values: Tensor) -> Tensor:
        """`shifted` for every lag, side by side."""
        blocks = [self.shifted(values, lag) for lag in self.lags]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks, -1)

    def allowed(self, targets: Int[Tensor, " target"], assets: int) -> Bool[Tensor, "target lag asset"]:
        """Whether each source asset, at each lag, comes before each target asset."""
        allowed = torch.ones(len(targets), len(self.lags), assets, dtype=torch.bool, device=targets.device)
        if self.earlier is not None:
            allowed[:, 0] = self.earlier[targets]
        return allowed
