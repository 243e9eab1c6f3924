"""Pass-through: the share of a source's move that reappears in the target's return.

For each link the target's return is regressed on the source's earlier one::

    target[t] = slope * source[t - lag] + constant + own * target[t - lag] + (anything else given) + error

A slope of 0.5 says that a fall of 1% is followed, on average, by one of 0.5%. Unlike a correlation it stays put
when only volatility changes. Three things make it fit for returns:

- Each day is weighted by one over the target's scale, so that a turbulent year does not outvote ten calm ones.
- The source is instrumented by a copy of itself clipped at four of its scales. One wild day then cannot decide the
  slope, which is still unbiased, as it would not be if the regressor itself were clipped.
- Errors are HC3 (MacKinnon and White, 1985), which assumes nothing of how the variance moves from day to day.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.timing import Timing
from odni_torch.core.volatility import SCALE_HALF_LIFE, exponential_means

# The kinds of day by which a source's returns are split.
FALL, RISE, ORDINARY = range(3)
CLIP = 4.0
# The share of a scale that is the series' overall mean size. It keeps the days of a peg from taking all the weight.
LONG_RUN_SHARE = 0.25
# What `tail_contrasts` gives, in order.
CONTRASTS = ("fall", "rise", "ordinary", "tail", "excess", "asymmetry", "plain")
# In standard errors. Two assets whose same-day slope is well below this are taken not to move together.
CLEARLY_TOGETHER = 3.0


class Slopes(NamedTuple):
    """Each link's slope on each kind of day, and their covariance. A kind with no days has NaN.

    `information` is the weighted sum of instrument times source: slopes averaged by it give the pooled slope.
    `together` is the slope of the target's own earlier return on the source, which is how far the two had
    already moved together, and `together_variance` is its variance were they unrelated. `own` is the coefficient
    of that earlier return.
    """

    slope: Float[Tensor, "link kind"]
    covariance: Float[Tensor, "link kind kind"]
    information: Float[Tensor, "link kind"]
    together: Float[Tensor, "link kind"]
    together_variance: Float[Tensor, "link kind"]
    own: Float[Tensor, " link"]
    days: Float[Tensor, " link"]


class Sources(NamedTuple):
    """Series by their row in `Regressions`, each at a lag in rows. A row of -1 is no series."""

    row: Int[Tensor, "link *slot"]
    lag: Int[Tensor, "link *slot"]


class Regressions:
    """A batch of markets, ready for the pass-through of any of their links.

    Series are numbered ``run * assets + asset``, so one call takes links from many runs. With `tails`, the upper
    and the lower tail days of each series, a source gets a slope for each kind of day; without, one for all days.
    `controls` are moves, 0 where missing, that enter every regression at the link's lag, or at 1 if that is 0.
    """

    def __init__(
        self,
        y: Float[Tensor, "run time asset"],
        timing: Timing,
        tails: Bool[Tensor, "run 2 asset time"] | None = None,
        controls: Float[Tensor, "control time"] | None = None,
    ) -> None:
        returns = y.mT.flatten(0, 1).to(torch.float32, memory_format=torch.contiguous_format)
        self.rows, self.longest = returns.shape[-1], timing.lags[-1]
        seen, x = (returns == returns).float(), returns.nan_to_num(0)
        scale = scales(x, seen)
        clipped = x.clamp(-CLIP * scale, CLIP * scale)
        self.weight = seen / scale
        self.standardised = clipped * self.weight
        self._x, self._clipped, self._seen = map(self._lagged, (x, clipped, seen))
        self._tails = (
            None if tails is None else self._lagged(tails.transpose(1, 2).flatten(0, 1).flip(1).float())
        )
        self._controls = None if controls is None else self._lagged(controls.float())
        self._session = None if timing.session is None else self._lagged(timing.session)

    def slopes(self, target: Int[Tensor, " link"], source: Sources, given: Sources | None = None) -> Slopes:
        """The pass-through from each `source` to its `target`, holding the other sources `given` fixed."""
        back = self.longest - source.lag
        own_back = self.longest - source.lag.clamp(min=1)
        usable = self._seen[source.row, back].mul_(self._seen[target, own_back])
        if self._session is not None:
            usable *= self._session[own_back] == self._session[self.longest]
        weight = self.weight.index_select(0, target).mul_(usable)

        others = [self._x[target, own_back][:, None]]
        if self._controls is not None:
            others.append(self._controls[:, own_back].transpose(0, 1))
        if given is not None:
            others.append(self._x[given.row, self.longest - given.lag] * (given.row >= 0)[..., None])
        kinds, shared = 1 if self._tails is None else 3, 1 + sum(part.shape[1] for part in others)

        # The rows are the instruments, what is its own instrument, the regressors, and the target.
        rows = weight.new_empty(len(target), 2 * kinds + shared + 1, self.rows)
        instruments, own, regressors, response = rows.split([kinds, shared, kinds, 1], 1)
        own[:, 0] = weight
        for part, out in zip(others, own[:, 1:].split([part.shape[1] for part in others], 1), strict=True):
            torch.mul(part, weight[:, None], out=out)
        torch.mul(self._x[:, -1].index_select(0, target), weight, out=response[:, 0])
        tails = None if self._tails is None else self._tails[source.row, :, back]
        for series, out in ((self._clipped, instruments), (self._x, regressors)):
            torch.mul(series[source.row, back], weight, out=out[:, -1])
            if tails is not None:
                torch.mul(out[:, -1:], tails, out=out[:, :ORDINARY])
                out[:, ORDINARY].sub_(out[:, FALL]).sub_(out[:, RISE])
        return _instrumented(rows, kinds, weight.sign_().sum(-1).double())

    def _lagged(self, series: Tensor) -> Tensor:
        """A view ``[..., place, time]`` whose place ``longest - lag`` holds the series `lag` rows ago, or 0."""
        return torch.nn.functional.pad(series, (self.longest, 0)).unfold(-1, self.rows, 1)


def link_bytes(rows: int, others: int, series: int = 0) -> int:
    """Working memory for one link with so many controls and `others` given, and for preparing so many `series`."""
    return 4 * rows * (26 + 4 * others + 14 * series)


def scales(
    x: Float[Tensor, "series time"], seen: Float[Tensor, "series time"]
) -> Float[Tensor, "series time"]:
    """Each day's expected absolute return: mostly the exponential mean of earlier ones, partly their overall mean.

    A missing return, which is 0 in `x`, counts as one of the overall mean size.
    """
    size = x.abs()
    usual = (size.sum(-1, keepdim=True) / seen.sum(-1, keepdim=True).clamp(min=1)).clamp_(min=1e-12)
    excess = torch.nn.functional.pad(size.addcmul_(seen, usual, value=-1), (1, -1))
    return torch.add(usual, exponential_means(excess, (SCALE_HALF_LIFE,), 0.0)[0], alpha=1 - LONG_RUN_SHARE)


def _instrumented(rows: Float[Tensor, "link row time"], kinds: int, days: Float[Tensor, " link"]) -> Slopes:
    """Solve the regressions that `Regressions.slopes` has laid out.

    With instruments Z and regressors X, the coefficients are ``inverse(Z X') Z y``. Column t of ``inverse(Z X') Z``
    is how far day t's error moves them. HC3 sums the squares of those moves, taking for each error the residual
    over one less the day's leverage, which is what the residual would be had the day been left out of the fit.
    """
    instruments, regressors = rows[:, : -kinds - 1], rows[:, kinds:-1]
    moments = (instruments @ rows[:, kinds:].mT).double()
    # Rolling brings each regressor's own instrument onto the diagonal. One that is always 0 gets no coefficient.
    diagonal = moments.roll(-kinds, 1).diagonal(dim1=1, dim2=2)
    absent, information = diagonal <= 0, diagonal[:, -kinds:]
    inverse = torch.linalg.inv_ex(moments[..., :-1] + absent.diag_embed().roll(kinds, 1)).inverse
    coefficients = inverse @ moments[..., -1:]

    influence = inverse.float() @ instruments
    left_out = torch.baddbmm(rows[:, -1:], coefficients.mT.float(), regressors, alpha=-1)
    leverage = regressors.mul_(influence).sum(1, keepdim=True)
    moves = influence[:, -kinds:].mul_(left_out.div_(leverage.neg_().add_(1).clamp_(min=0.01)))
    return Slopes(
        slope=coefficients[:, -kinds:, 0].masked_fill(absent[:, -kinds:], torch.nan),
        covariance=(moves @ moves.mT).double(),
        information=information,
        together=moments[:, :kinds, 1] / information,
        together_variance=diagonal[:, 1:2] / days[:, None] / information,
        own=coefficients[:, 1, 0],
        days=days,
    )


def tail_contrasts(fit: Slopes) -> tuple[Float[Tensor, "link 7"], Float[Tensor, "link 7"]]:
    """Estimates and standard errors of the `CONTRASTS` of each link's three slopes.

    After the three come the slope over both tails, its excess over what catching up would give, and the fall's
    slope less the rise's. Last is the tail slope when the target's own earlier return is not held fixed, which
    has no standard error here.

    A source's move is part common news and part its own, and its tail days often hold more of the common part.
    A target that only catches up with common news then has a steeper slope in the tails, with no contagion at
    all. But its same-day slope on the source is steeper there in the same proportion. So the excess is the tail
    slope less the ordinary one times that proportion, where the proportion is above 1.
    """
    fall, rise, ordinary = torch.eye(3, dtype=fit.slope.dtype, device=fit.slope.device)
    tail = fit.information * (fall + rise)
    tail = tail / tail.sum(-1, keepdim=True)

    usual = fit.together[:, ORDINARY, None]
    in_tails = (tail * fit.together).nansum(-1, keepdim=True)
    steeper_by = in_tails - usual
    # This is steeper_by / usual, damped so that two assets that do not move together never divide noise by noise.
    damping = CLEARLY_TOGETHER**2 * fit.together_variance[:, ORDINARY, None]
    proportion = 1 + (steeper_by * usual / (usual.square() + damping)).clamp_(min=0)

    excess = tail - proportion * ordinary
    weights = torch.stack(torch.broadcast_tensors(fall, rise, ordinary, tail, excess, fall - rise), 1)
    # A slope that is missing spoils only the contrasts that use it.
    estimates = (weights * fit.slope[:, None]).masked_fill_(weights == 0, 0).sum(-1)
    variances = ((weights @ fit.covariance) * weights).sum(-1)
    errors = variances.sqrt().masked_fill_(estimates.isnan(), torch.nan)
    plain = estimates[:, CONTRASTS.index("tail"), None] + fit.own[:, None] * in_tails
    return torch.cat([estimates, plain], 1), torch.nn.functional.pad(errors, (0, 1), value=torch.nan)
