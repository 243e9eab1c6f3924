"""Pass-through: the share of a source's move that reappears in the target's return.

For each link the target's return is regressed on the source's earlier one::

    target[t] = slope * source[t - lag] + constant + own * target[t - lag] + (anything else given) + error

A slope of 0.5 says that a fall of 1% is followed, on average, by one of 0.5%. Unlike a correlation it stays put
when only volatility changes. Three things make it fit for returns:

- Each day is weighted by one over the target's scale, so that a turbulent year does not outvote ten calm ones. The
  scale is that of before the source moved: a later one would favour the days on which the target was left behind.
- The source, like the target's own earlier return, is instrumented by a copy of itself clipped at four of its
  scales. One wild day then cannot decide the slope, which is still unbiased, as it would not be if the regressor
  itself were clipped.
- Errors are HC3 (MacKinnon and White, 1985), which assumes nothing of how the variance moves from day to day.
"""

from functools import cached_property, partial
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.indicators import as_floats
from odni_torch.core.timing import Timing
from odni_torch.core.volatility import SCALE_HALF_LIFE, exponential_means

# A source's days are split into tail falls, tail rises and ordinary days, in that order.
_ORDINARY = 2
CLIP = 4.0
# The share of a scale that is the series' overall mean size. It keeps the days of a peg from taking all the weight.
LONG_RUN_SHARE = 0.25
# What `tail_contrasts` gives, in order.
CONTRASTS = ("fall", "rise", "ordinary", "tail", "excess", "asymmetry", "plain")
# In standard errors. Two assets whose same-day slope is well below this are taken not to move together.
CLEARLY_TOGETHER = 3.0
# More than float32 sums can have lost, so that a series given twice still has a solution.
_RIDGE = 1e-5


class Slopes(NamedTuple):
    """The regressions of some links.

    Attributes
    ----------
    slope, covariance
        Of any other sources that were given, and then of the link's source on each kind of day. An empty place
        among those given, like a kind with no days, has a slope of NaN.
    information
        The weighted sum of instrument times source. Slopes averaged by it give the pooled slope.
    together, together_variance
        The slope of the target's own earlier return on the source, which is how far the two had already moved
        together; and its variance, were they unrelated.
    own
        The coefficient of the target's own earlier return.
    days
        On how many days the target, its earlier return and the source's were all observed.
    freedom
        Where the source has one slope, the degrees of freedom of its variance. They are few if a handful of large
        moves carry the slope (after Bell and McCaffrey, 2002).
    """

    slope: Float[Tensor, "link slope"]
    covariance: Float[Tensor, "link slope slope"]
    information: Float[Tensor, "link kind"]
    together: Float[Tensor, "link kind"]
    together_variance: Float[Tensor, "link kind"]
    own: Float[Tensor, " link"]
    days: Float[Tensor, " link"]
    freedom: Float[Tensor, " link"] | None


class LaggedSources(NamedTuple):
    """Series by their row in `LinkRegressions`, each at a lag in rows. A row of -1 is no series."""

    row: Int[Tensor, "link *slot"]
    lag: Int[Tensor, "link *slot"]


class _Shifted:
    """Some series, any of which can be read as it stood up to `longest` rows earlier. Before its start it is 0."""

    def __init__(self, series: Float[Tensor, "series time"], longest: int) -> None:
        padded = torch.nn.functional.pad(series, (longest, 0))
        self.now, self._longest, self._width = padded[:, longest:], longest, padded.shape[1]
        # A view with a row for every place in memory at which a lagged series can start.
        self._windows = padded.flatten().unfold(0, series.shape[1], 1)

    def at(self, row: Tensor, lag: Tensor | int = 0) -> Float[Tensor, "*link time"]:
        """A copy of each series `row` at its `lag`."""
        starts = row * self._width + (self._longest - lag)
        return self._windows.index_select(0, starts.flatten()).unflatten(0, starts.shape)


class LinkRegressions:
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
        self.series, self.rows = returns.shape
        seen, x = as_floats(returns == returns), returns.nan_to_num(0)
        scale = scales(x, seen)
        clipped = x.clamp(-CLIP * scale, CLIP * scale)

        lagged = partial(_Shifted, longest=timing.lags[-1])
        self._x, self._clipped, self._seen, self._weight = map(lagged, (x, clipped, seen, seen / scale))
        sides = () if tails is None else (tails[:, 1], tails[:, 0])
        self._tails = [lagged(as_floats(side.flatten(0, 1))) for side in sides]
        self._controls = None if controls is None else lagged(controls.float())
        self._session = None if timing.session is None else lagged(timing.session[None].float())

    def slopes(
        self, target: Int[Tensor, " link"], source: LaggedSources, given: LaggedSources | None = None
    ) -> Slopes:
        """The pass-through from each `source` to its `target`, holding the other sources `given` fixed."""
        own_lag = source.lag.clamp(min=1)
        weight = self._weight.at(target, own_lag).mul_(self._seen.at(*source)).mul_(self._seen.at(target))
        if self._session is not None:
            weight *= self._session.at(torch.zeros_like(target), own_lag) == self._session.now

        others = [weight.new_ones(1, 1, 1)]
        if self._controls is not None:
            controls = torch.arange(len(self._controls.now), device=target.device)
            others.append(self._controls.at(controls, own_lag[:, None]))
        if given is not None:
            others.append(self._x.at(given.row.clamp(min=0), given.lag).mul_((given.row >= 0)[..., None]))
        kinds, widths = len(self._tails) + 1, [part.shape[1] for part in others]

        # The rows are the instruments, what is its own instrument, the regressors, and the target. The first and
        # the third are each the source on every kind of day, and then the target's own earlier return.
        rows = weight.new_empty(len(target), 2 * (kinds + 1) + sum(widths) + 1, self.rows)
        instruments, *plain, regressors, response = rows.split([kinds + 1, *widths, kinds + 1, 1], 1)
        for part, out in zip(others, plain, strict=True):
            torch.mul(part, weight[:, None], out=out)
        torch.mul(self._x.at(target), weight, out=response[:, 0])
        tails = [side.at(*source) for side in self._tails]
        for series, out in ((self._clipped, instruments), (self._x, regressors)):
            torch.mul(series.at(target, own_lag), weight, out=out[:, kinds])
            ordinary = torch.mul(series.at(*source), weight, out=out[:, kinds - 1])
            for kind, in_tail in enumerate(tails):
                ordinary -= torch.mul(ordinary, in_tail, out=out[:, kind])
        given_count = 0 if given is None else given.row.shape[1]
        return _instrumented(rows, kinds, given_count, weight.sign_().sum(-1).double())

    def link_bytes(self, given: int) -> int:
        """Working memory that `slopes` takes for each link, with so many other sources `given`."""
        return link_bytes(self.rows, given + (0 if self._controls is None else len(self._controls.now)))

    def rough_scores(
        self, targets: Int[Tensor, " target"], lag: int, assets: int
    ) -> Float[Tensor, "run target source"]:
        """Normal scores of the correlation at `lag` of every source with some `targets`, by one product.

        They leave out the target's own past, so they only serve to say which pairs deserve a regression.
        """
        series, earlier = self._standardised.unflatten(0, (-1, assets)), slice(self.rows - lag)
        now = series[:, targets, lag:]
        if self._session is not None:
            now *= self._session.now[:, lag:] == self._session.now[:, earlier]
        return now @ series[..., earlier].mT * self.rows**0.5

    @cached_property
    def _standardised(self) -> Tensor:
        """The clipped returns over their scales, as vectors of length 1."""
        return torch.nn.functional.normalize(self._clipped.now * self._weight.now, dim=-1)


def preparation_bytes(rows: int, series: int) -> int:
    """The memory that `LinkRegressions` takes."""
    return 4 * 14 * rows * series


def link_bytes(rows: int, others: int) -> int:
    """Working memory for the slopes of one link, with so many controls and `others` given."""
    return 4 * rows * (28 + 4 * others)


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


def _instrumented(
    rows: Float[Tensor, "link row time"], kinds: int, given: int, days: Float[Tensor, " link"]
) -> Slopes:
    """Solve the regressions that `LinkRegressions.slopes` has laid out.

    With instruments Z and regressors X, the coefficients are ``inverse(Z X') Z y``. Column t of ``inverse(Z X') Z``
    is how far day t's error moves them. HC3 sums the squares of those moves, taking for each error the residual
    over one less the day's leverage, which is what the residual would be had the day been left out of the fit.
    """
    clipped, own, reported = kinds + 1, -1, slice(-1 - kinds - given, -1)
    instruments, regressors = rows[:, : -clipped - 1], rows[:, clipped:-1]
    # Rolling brings each regressor's own instrument onto the diagonal.
    moments = (instruments @ rows[:, clipped:].mT).double().roll(-clipped, 1)
    gram, with_target = moments[..., :-1], moments[..., -1:]
    diagonal = gram.diagonal(dim1=1, dim2=2)
    is_absent, information = diagonal <= 0, diagonal[:, -clipped:own]
    inverse = torch.linalg.inv_ex(gram + (_RIDGE * diagonal).masked_fill_(is_absent, 1).diag_embed()).inverse
    coefficients = inverse @ with_target

    influence = inverse.roll(clipped, 2).float() @ instruments
    freedom = _effective_days(influence[:, own - 1]) if kinds == 1 else None
    left_out = torch.baddbmm(rows[:, -1:], coefficients.mT.float(), regressors, alpha=-1)
    leverage = regressors.mul_(influence).sum(1, keepdim=True)
    moves = influence[:, reported].mul_(left_out.div_(leverage.neg_().add_(1).clamp_(min=0.01)))
    return Slopes(
        slope=coefficients[:, reported, 0].masked_fill(is_absent[:, reported], torch.nan),
        covariance=(moves @ moves.mT).double(),
        information=information,
        together=gram[:, -clipped:own, own] / information,
        together_variance=diagonal[:, own:] / days[:, None] / information,
        own=coefficients[:, own, 0],
        days=days,
        freedom=freedom,
    )


def _effective_days(influence: Float[Tensor, "link time"]) -> Float[Tensor, " link"]:
    """How many days of equal influence would give as steady a sum of squares."""
    shares = torch.nn.functional.normalize(influence, dim=-1).square_()
    return shares.square_().sum(-1).reciprocal_().double()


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

    usual = fit.together[:, _ORDINARY, None]
    in_tails = (tail * fit.together).nansum(-1, keepdim=True)
    steeper_by = in_tails - usual
    # This is steeper_by / usual, damped so that two assets that do not move together never divide noise by noise.
    damping = CLEARLY_TOGETHER**2 * fit.together_variance[:, _ORDINARY, None]
    proportion = 1 + (steeper_by * usual / (usual.square() + damping)).clamp_(min=0)

    excess = tail - proportion * ordinary
    weights = torch.stack(torch.broadcast_tensors(fall, rise, ordinary, tail, excess, fall - rise), 1)
    # A slope that is missing spoils only the contrasts that use it.
    estimates = (weights * fit.slope[:, None]).masked_fill_(weights == 0, 0).sum(-1)
    variances = ((weights @ fit.covariance) * weights).sum(-1)
    errors = variances.sqrt().masked_fill_(estimates.isnan(), torch.nan)
    plain = estimates[:, CONTRASTS.index("tail"), None] + fit.own[:, None] * in_tails
    return torch.cat([estimates, plain], 1), torch.nn.functional.pad(errors, (0, 1), value=torch.nan)
