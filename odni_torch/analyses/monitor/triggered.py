"""The triggered share: ODNI's likelihood with one weight a channel for all pairs."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.monitor.tail_days import WindowEvents
from odni_torch.core.newton import Progress, newton
from odni_torch.core.problems import Rows, count_true

_NEWTON_STEPS = 100


class TiedModel:
    """A batch of windows, in which an asset's chance of entering a tail is ``spontaneous + a * same + b * opposite``.

    `same` and `opposite` count the other assets that were in that tail, and in the other one, on the source day.
    As in Eq. 8, an asset that was in the tail itself is not at risk. One with no return that day was in no tail.
    """

    def __init__(self, events: WindowEvents, observed: Bool[Tensor, "window asset day"]) -> None:
        self.events, self.observed = events, observed
        windows, self.assets, self.days = observed.shape
        self.trading = count_true(observed, 1).int()
        self.in_tail = self._by_day(events.real, events.day)
        flags = observed.new_zeros(windows, 2, self.assets, self.days)
        self._flags = flags.scatter_(-1, events.day, events.real)

    def triggered_share(self, order: Int[Tensor, " day"], lag: int) -> Float[Tensor, " window"]:
        """The share of events that Eq. 12 credits to other assets, with each window's days taken in `order`."""
        rows = self._rows(order, lag)
        events = rows.repeats.sum(-1)
        rates = newton(rows, Progress.at(_first_guess(rows)), _NEWTON_STEPS).rates
        # At the optimum, a rate times its exposure is the number of events credited to it.
        credited = (rates * rows.exposure)[:, 1:].sum(-1)
        return credited.view(-1, 2).sum(1) / events.view(-1, 2).sum(1)

    def _by_day(self, marked: Tensor, day: Tensor) -> Int[Tensor, "window tail day"]:
        """How many of the `marked` events fall on each day, given each event's `day`."""
        day = day.flatten(2)
        totals = day.new_zeros(*day.shape[:2], self.days, dtype=torch.int32)
        return totals.scatter_add_(-1, day, marked.flatten(2).int())

    def _rows(self, order: Tensor, lag: int) -> Rows:
        place = order.argsort()
        before, after = order.roll(lag)[place], order.roll(-lag)[place]
        day, real = self.events
        source_day = before[day]
        entered = real & ~self._flags.gather(-1, source_day)
        turned = entered & self._flags.gather(-1, source_day.flip(1)).flip(1)
        # An asset that was in the opposite tail does not count itself, so a source day gives two rows.
        has_next = place < self.days - lag
        repeats = torch.cat(
            [self._by_day(flags, source_day) * has_next for flags in (entered ^ turned, turned)], -1
        )
        base, opposite = self.assets + 1, self.in_tail.flip(1)
        counts = self.in_tail * base + opposite
        active, repeats = _merged(repeats, torch.cat([counts, counts - opposite.sign()], -1), base)

        seen_next = self.observed[:, None].expand(-1, 2, -1, -1).gather(-1, after[day])
        carried = self._by_day(real & seen_next, day) * has_next
        at_risk = self.trading[:, None, after] * has_next - carried
        exposure = [
            at_risk.sum(-1),
            (at_risk * self.in_tail).sum(-1),
            (at_risk * opposite).sum(-1) - carried.flip(1).sum(-1),
        ]
        return Rows(active, repeats, torch.stack(exposure, -1).flatten(0, 1).clamp(min=1).double())


def _merged(repeats: Tensor, key: Tensor, base: int) -> tuple[Tensor, Tensor]:
    """The covariates and repeats of the rows that occur, whose `key` is ``same * base + opposite``.

    Among few assets, many days share their covariates.
    """
    repeats, key = repeats.flatten(0, 1), key.flatten(0, 1).long()
    if base**2 < repeats.shape[1]:
        repeats = repeats.new_zeros(len(key), base**2).scatter_add_(1, key, repeats)
        key = torch.arange(base**2, device=key.device).expand_as(repeats)
    repeats, kept = repeats.topk(max(1, int(repeats.count_nonzero(1).max())), sorted=False)
    key = key.gather(1, kept)
    return torch.stack([torch.ones_like(key), key // base, key % base], -1).double(), repeats.double()


def _first_guess(rows: Rows) -> Tensor:
    """Two EM steps from a typical split of the events."""
    split = rows.exposure.new_tensor([0.8, 0.1, 0.1])
    rates = split * rows.repeats.sum(-1, keepdim=True) / rows.exposure
    for _ in range(2):
        rates = rates * rows.em_factor(rates)
    return rates
