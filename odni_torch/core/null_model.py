"""What a target's own past and the market's volatility say of its next day, and what they leave unexplained."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.covariates import tamed
from odni_torch.core.history import History
from odni_torch.core.responses import GRADED, SIGN, SIZE, write_responses
from odni_torch.core.scale import RIDGE, fit_scale, ridged, scale_of

# A target needs this many usable days, and two for each covariate.
FEWEST_DAYS = 50
# After the three residuals, each depth's daily rows hold these.
IN_TAIL, GRADED_SQUARE = 3, 4
DAILY_ROWS = 5
# The regression of size on the covariates mends, to first order, what is left after these.
_SCALE_STEPS = 2
# In days of evidence. On a short sample, a free fit would learn a source from the market covariates.
_SCALE_PENALTY = 20.0


class Layout(NamedTuple):
    """The covariates, in order: the constant, controls, the own past, volatility, and the scaled ones.

    The scaled ones are the controls and the constant over the target's scale, since a move of a given size
    counts for more in calm times.
    """

    controls: int
    own_past: int
    volatility: int

    @property
    def scaled(self) -> int:
        """Where the scaled covariates start."""
        return 1 + self.controls + self.own_past + self.volatility

    @property
    def total(self) -> int:
        return self.scaled + self.controls + 1

    def directed(self, own_past: bool = True) -> slice:
        """The covariates before volatility, which with the scaled ones may say which way the target moves."""
        return slice(1 + self.controls + own_past * self.own_past)


class NullModel(NamedTuple):
    """The fitted null models of some targets. A *problem* is a target in a run.

    Covariates and daily rows are 0 on days that do not count, so the constant marks the others. Size is
    regressed on all covariates. Sign and graded leave out those of volatility: the market's signed return is
    among them, and would absorb links such as New York to Tokyo.
    """

    run: Int[Tensor, " problem"]
    target: Int[Tensor, " problem"]
    scale: Float[Tensor, "problem day"]
    covariates: Float[Tensor, "problem covariate day"]
    gram: Float[Tensor, "problem covariate covariate"]
    daily: Float[Tensor, "problem depth row day"]
    coefficients: Float[Tensor, "problem depth 3 covariate"]
    layout: Layout

    @property
    def days(self) -> Float[Tensor, " problem"]:
        return self.gram[:, 0, 0]

    @property
    def testable(self) -> Bool[Tensor, " problem"]:
        """Whether enough days count for a test to be trusted."""
        return self.days >= max(FEWEST_DAYS, 2 * self.layout.total)

    def take(self, problems: Tensor) -> "NullModel":
        tensors = {name: part for name, part in self._asdict().items() if name != "layout"}
        return self._replace(**{name: part.index_select(0, problems) for name, part in tensors.items()})


def fit_null(history: History, targets: Int[Tensor, " target"], own_depth: int) -> NullModel:
    """Fit the scale of each run's `targets`, read their days against it, and regress the readings."""
    timing, depths = history.timing, history.depths
    covariates, layout, rough_scale = _covariates(history, targets, own_depth)
    usable, known, scaled = covariates[:, 0], covariates[:, : layout.scaled], covariates[:, layout.scaled :]
    x = timing.past(history.moves.x.index_select(1, targets), 0).flatten(0, 1) * usable

    gram, size = known @ known.mT, x.abs()
    scale = scale_of(known, fit_scale(known, size, gram, penalty=_SCALE_PENALTY, steps=_SCALE_STEPS))
    z = x.div_(scale)
    scale = rough_scale.lerp_(scale, usable)
    if history.profile is not None:
        scale *= timing.past(history.profile.index_select(1, targets), 0).flatten(0, 1)
    weight = torch.div(usable, scale, out=scaled[:, -1])
    torch.mul(covariates[:, 1 : 1 + layout.controls], weight[:, None], out=scaled[:, :-1])
    gram = extended(gram, scaled @ covariates.mT)

    daily = x.new_empty(len(x), len(depths), DAILY_ROWS, x.shape[-1])
    write_responses(z, usable, depths, daily[:, :, :3])
    daily[:, :, IN_TAIL] = daily[:, :, SIZE]
    coefficients = _regress(daily[:, :, :3], covariates, gram, layout)
    torch.square(daily[:, :, GRADED], out=daily[:, :, GRADED_SQUARE])

    run = torch.arange(history.runs, device=x.device).repeat_interleave(len(targets))
    return NullModel(run, targets.repeat(history.runs), scale, covariates, gram, daily, coefficients, layout)


def _covariates(history: History, targets: Tensor, own_depth: int) -> tuple[Tensor, Layout, Tensor]:
    """The covariates, with room for the scaled ones; and a scale for the days that do not count."""
    timing, usable = history.timing, history.usable(targets)
    own = history.own_covariates(targets)
    marks = [*own[:2], *history.tails(targets, own_depth).unbind(1)]
    controls = [] if history.controls is None else history.controls[:, :, None].unbind(1)
    own_past = [timing.past(row, lag) for lag in sorted({1, *timing.asked}) for row in marks]
    volatility = [row[..., timing.first - 1 : -1] for row in (*own[2:], *history.market)]
    volatility += [timing.past(row, 0) for row in history.earlier_today(targets)]

    layout = Layout(len(controls), len(own_past), len(volatility))
    covariates = usable.new_empty(*usable.shape[:2], layout.total, usable.shape[-1])
    covariates[:, :, 0] = usable
    for position, row in enumerate([*controls, *own_past, *volatility], 1):
        torch.mul(row, usable, out=covariates[:, :, position])
    monthly_level = volatility[1]
    return covariates.flatten(0, 1), layout, monthly_level.exp().flatten(0, 1)


def _regress(responses: Tensor, covariates: Tensor, gram: Tensor, layout: Layout) -> Tensor:
    """Turn `responses` into their residuals, in place, and return the coefficients."""
    moments = responses.flatten(1, 2) @ covariates.mT
    used = torch.ones(3, layout.total, dtype=torch.bool, device=gram.device)
    used[SIGN:, layout.directed().stop : layout.scaled] = False
    whiten = whitening(gram[:, None], used)
    moments = moments.unflatten(1, (-1, 3)).permute(0, 2, 3, 1).double()
    coefficients = (whiten.mT @ (whiten @ moments)).permute(0, 3, 1, 2).float()
    responses -= (coefficients.flatten(1, 2) @ covariates).view_as(responses)
    return coefficients


def footprint(x: Tensor, up: Tensor, down: Tensor) -> list[Tensor]:
    """How one series enters a null model: its return and size, both tamed, and its two tail events."""
    return [*tamed(x), up, down]


def whitening(gram: Tensor, used: Tensor | None = None) -> Tensor:
    """The float64 matrix that makes the covariates orthonormal. Those that are not `used` become 0."""
    matrix = ridged(gram if used is None else gram * (used[..., None] & used[..., None, :]))
    matrix.diagonal(dim1=-2, dim2=-1).add_(RIDGE)
    chosen = torch.eye(gram.shape[-1], dtype=matrix.dtype, device=gram.device)
    chosen = chosen if used is None else chosen * used[..., None, :]
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(matrix).L, chosen, upper=False)


def extended(gram: Tensor, products: Tensor) -> Tensor:
    """A Gram matrix with more covariates, given their `products` with the old ones and then with each other."""
    old = gram.shape[-1]
    return torch.cat([torch.cat([gram, products[..., :old].mT], -1), products], -2)
