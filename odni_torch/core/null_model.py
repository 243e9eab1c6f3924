"""What a target's own past and the market's volatility say of its next day, and what they leave unexplained."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.covariates import tamed
from odni_torch.core.history import History, as_floats
from odni_torch.core.responses import GRADED, SIZE, responses
from odni_torch.core.scale import OUTLIER, RIDGE, fit_scale, ridged, scale_of
from odni_torch.core.schedules import Schedule, dated_schedule, periodic_schedule

# A target needs this many usable days, and two for each covariate.
FEWEST_DAYS = 50
# After the three residuals, each depth's daily rows hold these.
IN_TAIL, GRADED_SQUARE, EXPECTED = 3, 4, slice(5, 7)
DAILY_ROWS = 7


class NullModel(NamedTuple):
    """The fitted null models of some targets. A *problem* is a target in a run; runs are ascending.

    Covariates and daily rows are 0 on days that do not count, so covariate 0, the constant, marks the others.
    Size is regressed on all covariates. Sign and graded are regressed on the `directed` ones alone, since the
    market's signed return, which raises volatility, would absorb links such as New York to Tokyo.
    """

    run: Int[Tensor, " problem"]
    target: Int[Tensor, " problem"]
    covariates: Float[Tensor, "problem covariate day"]
    gram: Float[Tensor, "problem covariate covariate"]
    daily: Float[Tensor, "problem depth row day"]
    coefficients: Float[Tensor, "problem depth 3 covariate"]
    directed: Bool[Tensor, " covariate"]
    own_past: Bool[Tensor, " covariate"]

    @property
    def days(self) -> Float[Tensor, " problem"]:
        return self.gram[:, 0, 0]

    def take(self, problems: Tensor) -> "NullModel":
        return NullModel(*(part.index_select(0, problems) for part in self[:-2]), *self[-2:])


def fit_null(history: History, targets: Int[Tensor, " target"], own_depth: int) -> NullModel:
    """Fit the scale of each run's `targets`, read their days against it, and regress the readings."""
    timing, device = history.timing, targets.device
    covariates, directed, own_past, rough_scale = _covariates(history, targets, own_depth)
    usable, controls = covariates[:, 0], 0 if history.controls is None else history.controls.shape[1]
    x = timing.past(history.moves.x.index_select(1, targets), 0).flatten(0, 1) * usable

    # The last rows wait for the scale: a move of a given size counts for more in calm times.
    known, scaled = covariates[:, : -1 - controls], covariates[:, -1 - controls :]
    gram, size = known @ known.mT, x.abs()
    scale = scale_of(known, fit_scale(known, size, gram))
    schedules = _follow_schedules(scale, size, usable, timing.slots)
    weight = torch.div(usable, scale, out=scaled[:, -1])
    torch.mul(covariates[:, 1 : 1 + controls], weight[:, None], out=scaled[:, :-1])
    gram = extended(gram, scaled @ covariates.mT)

    readings = responses(x.mul_(weight), usable, history.depths)
    daily = readings.new_empty(*readings.shape[:2], DAILY_ROWS, readings.shape[-1])
    daily[:, :, IN_TAIL] = readings[:, :, SIZE]
    for schedule in schedules:
        for reading in readings.flatten(1, 2).unbind(1):
            schedule.centre(reading, usable)
    coefficients = _regress(readings, covariates, gram, directed)
    fitted = (coefficients.flatten(1, 2) @ covariates).view_as(readings)
    torch.sub(readings, fitted, out=daily[:, :, :3])
    torch.square(daily[:, :, GRADED], out=daily[:, :, GRADED_SQUARE])

    _expect_events(history, targets, rough_scale.lerp_(scale, usable), daily[:, :, EXPECTED])
    run = torch.arange(history.runs, device=device).repeat_interleave(len(targets))
    return NullModel(
        run, targets.repeat(history.runs), covariates, gram, daily, coefficients, directed, own_past
    )


def _covariates(history: History, targets: Tensor, own_depth: int) -> tuple[Tensor, ...]:
    """All covariates, with room for the scaled ones; which are directed, and the own past; and a scale for unusable days."""
    timing, usable = history.timing, history.usable(targets)
    own = history.own_covariates(targets)
    footprint = [*own[:2], *history.tails(targets, own_depth).unbind(1)]
    controls = [] if history.controls is None else history.controls[:, :, None].unbind(1)
    direction = [
        *controls,
        *(timing.past(row, lag) for lag in sorted({1, *timing.asked}) for row in footprint),
    ]
    volatility = [row[..., timing.first - 1 : -1] for row in (*own[2:], *history.market)]
    volatility += [timing.past(row, 0) for row in history.earlier_today(targets)]

    count = 1 + len(direction) + len(volatility) + len(controls) + 1
    covariates = usable.new_empty(*usable.shape[:2], count, usable.shape[-1])
    covariates[:, :, 0] = usable
    for position, row in enumerate([*direction, *volatility], 1):
        torch.mul(row, usable, out=covariates[:, :, position])
    directed = torch.ones(count, dtype=torch.bool, device=targets.device)
    directed[1 + len(direction) : -1 - len(controls)] = False
    own_past = torch.zeros_like(directed)
    own_past[1 + len(controls) : 1 + len(direction)] = True
    return covariates.flatten(0, 1), directed, own_past, volatility[1].exp().flatten(0, 1)


def _follow_schedules(scale: Tensor, size: Tensor, usable: Tensor, slots: Tensor | None) -> list[Schedule]:
    """Multiply `scale`, in place, by each schedule's profile."""
    finders: list[Callable[[Tensor, Tensor], Schedule]] = [periodic_schedule]
    if slots is not None:
        finders.insert(0, partial(dated_schedule, slots=slots[-size.shape[-1] :]))
    schedules = []
    for find in finders:
        relative = (size / scale).clamp_(max=OUTLIER)
        if len((schedule := find(relative, usable)).series):
            scale[schedule.series] *= schedule.profile(relative, usable)
            schedules.append(schedule)
    return schedules


def _regress(readings: Tensor, covariates: Tensor, gram: Tensor, directed: Tensor) -> Tensor:
    moments = (readings.flatten(1, 2) @ covariates.mT).unflatten(1, (-1, 3))
    used = models(directed)
    inverse = torch.cholesky_inverse(factorised(gram[:, None], used))
    by_reading = inverse[:, [0, 1, 1]] * used[[0, 1, 1], None]
    return torch.einsum("prij,pdrj->pdri", by_reading, moments.double()).float()


def _expect_events(history: History, targets: Tensor, scale: Tensor, out: Tensor) -> None:
    """Write the probability that the scale alone gives the paper's events, on the days at risk of them.

    A logistic law turns the scale into a probability, with the threshold that gives the observed count.
    """
    timing = history.timing
    seen = history.seen.index_select(1, targets)
    moved = timing.past(history.moved.index_select(1, targets), 0)
    at_risk = as_floats(moved & timing.past(seen, timing.first)).flatten(0, 1)
    calm = scale.reciprocal_()
    if history.past_size is not None:
        calm *= timing.past(history.past_size.index_select(1, targets), 0).flatten(0, 1).nan_to_num(1)
    days = at_risk.sum(-1, keepdim=True).clamp(min=1)
    typical = (calm * at_risk).sum(-1, keepdim=True).clamp(min=1e-6) / days
    for depth, chances in enumerate(out.unbind(1)):
        tails = history.tails(targets, depth).transpose(1, 2)
        counts = timing.past(tails, 0).sum(-1).flatten(0, 1)
        log_odds = (counts.mean(-1, keepdim=True) / days).logit(1e-6)
        cut = log_odds / typical
        for _ in range(2):
            chance = (calm * cut).sigmoid_().mul_(at_risk)
            total = chance.sum(-1, keepdim=True).clamp(min=1e-6)
            cut *= log_odds / (total / days).logit(1e-6)
        # A target that is in a tail already is not at risk of it (Eq. 10).
        torch.mul(chance[:, None], (counts / total)[..., None], out=chances)
        chances = chances.unflatten(0, (history.runs, -1))
        chances.addcmul_(chances, timing.past(tails, timing.first), value=-1)


def footprint(x: Tensor, up: Tensor, down: Tensor) -> list[Tensor]:
    """How one series enters a null model: its return and size, both tamed, and its two tail events."""
    return [*tamed(x), up, down]


def models(directed: Bool[Tensor, " covariate"]) -> Bool[Tensor, "2 covariate"]:
    """The covariates of the size model, and those of the model of sign and graded."""
    return torch.stack([torch.ones_like(directed), directed])


def factorised(gram: Tensor, used: Tensor) -> Tensor:
    """The float64 Cholesky factor of the `used` covariates' Gram matrix, with the others left uncoupled."""
    matrix = ridged(gram * (used[..., None] & used[..., None, :]))
    matrix.diagonal(dim1=-2, dim2=-1).add_(RIDGE)
    return torch.linalg.cholesky_ex(matrix).L


def extended(gram: Tensor, products: Tensor) -> Tensor:
    """A Gram matrix with more covariates, given their `products` with the old ones and then with each other."""
    old = gram.shape[-1]
    return torch.cat([torch.cat([gram, products[..., :old].mT], -1), products], -2)
