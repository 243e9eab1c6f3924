"""What a target's own past and the market's volatility say of its next day, before any source is heard.

Shared volatility alone makes tail events follow one another in every pair of assets, so a link must beat what
volatility predicts. For each target, `fit_null`

1. fits its *scale*, the size that its next return is expected to have (`core.scale`);
2. reads each day's return against that scale, in four ways (`core.responses`);
3. prepares the least-squares regression of those responses on the covariates.

A source is then tested on what the regression leaves (`core.significance`).
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.design import Design
from odni_torch.core.history import History
from odni_torch.core.indicators import as_floats
from odni_torch.core.responses import GRADED, RESPONSES, SIGN, read_responses
from odni_torch.core.ridge import in_float64, whitening
from odni_torch.core.runs import RunGrid
from odni_torch.core.scale import design_scale

# A target needs this many usable days, and two for each covariate.
FEWEST_DAYS = 50
# The regression of size on the covariates mends, to first order, what is left after these.
_SCALE_STEPS = 2
# In days of evidence. On a short sample, a free fit would learn a source from the market covariates.
_SCALE_PENALTY = 20.0


class Layout(NamedTuple):
    """How many covariates there are of each kind, in the order of the `Design`.

    `given` are the constant and the user's controls. `scaled` are the same over the target's scale, since a move
    of a given size counts for more in calm times.

    The tests use three regressions, each on more covariates than the last: the given and scaled ones alone; the
    own past too; and volatility too. Sign and graded stop short of volatility, because the market's signed return
    is among those covariates, and would absorb links such as New York to Tokyo.
    """

    given: int
    market_volatility: int
    own_past: int
    own_volatility: int
    scaled: int

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def without_past(self) -> int:
        """How many covariates the first regression has."""
        return self.given + self.scaled

    @property
    def directed(self) -> int:
        """How many the second has: those that may say which way the target moves."""
        return self.without_past + self.own_past


class NullModel(NamedTuple):
    """The fitted null models of some targets. A *problem* is a target in a run.

    `whiten` turns the covariates into orthonormal ones, in the order in which the three regressions of the
    `Layout` take them up. Each regression is then a sum over the first few. `loadings` are the responses'
    coefficients on those orthonormal covariates.
    """

    run: Int[Tensor, " problem"]
    target: Int[Tensor, " problem"]
    days: Float[Tensor, " problem"]
    scale: Float[Tensor, "problem day"]
    responses: Float[Tensor, "problem depth 4 day"]
    whiten: Float[Tensor, "problem covariate covariate"]
    loadings: Float[Tensor, "problem depth 4 covariate"]
    design: Design
    layout: Layout

    @property
    def usable(self) -> Float[Tensor, "problem day"]:
        """1 on the days that count, else 0."""
        return self.design.usable

    @property
    def testable(self) -> Bool[Tensor, " problem"]:
        """Whether enough days count for a test to be trusted."""
        return self.days >= max(FEWEST_DAYS, 2 * self.layout.total)

    def take(self, problems: Int[Tensor, " kept"]) -> "NullModel":
        """The null models of some of the problems."""
        fields = self._asdict().items()
        taken = {name: part.index_select(0, problems) for name, part in fields if isinstance(part, Tensor)}
        design = self.design.take(problems, RunGrid(self.design.grid.runs, taken["run"]))
        return NullModel(**taken, design=design, layout=self.layout)

    def residuals(self) -> Float[Tensor, "problem depth 4 day"]:
        """What the covariates leave of each response: all of them for size and excess, else the directed ones."""
        loadings = self.loadings.clone()
        loadings[:, :, SIGN:, self.layout.directed :] = 0
        return self._less_fitted(self.responses.flatten(1, 2), loadings.flatten(1, 2)).view_as(self.responses)

    def graded_residuals(self) -> Float[Tensor, "problem 1 day"]:
        """The `residuals` of the graded response alone, which are the same at every depth."""
        loadings = self.loadings[:, 0, GRADED:, : self.layout.directed]
        return self._less_fitted(self.responses[:, 0, GRADED:], loadings)

    def _less_fitted(self, rows: Tensor, loadings: Tensor) -> Tensor:
        coefficients = loadings.double() @ self.whiten[:, : loadings.shape[-1]]
        fitted = self.design.fitted(coefficients.float())
        return torch.addcmul(rows, fitted, self.usable[:, None], value=-1, out=fitted)


def fit_null(history: History, targets: Int[Tensor, " target"], own_depth: int) -> NullModel:
    """Fit the null models of each run's `targets`. Their own tail events enter at the depth `own_depth`."""
    timing = history.timing
    design, layout, rough_scale = _design(history, targets, own_depth)
    usable, scaled = design.usable, design.own[:, -layout.scaled :]
    x = timing.past(history.moves.x.index_select(1, targets), 0).flatten(0, 1) * usable

    # The scaled covariates are still 0, so the scale cannot depend on them.
    gram = design.gram()
    scale = design_scale(design, x.abs(), gram, _SCALE_PENALTY, _SCALE_STEPS)
    responses = read_responses(x.div_(scale), usable, history.depths)
    scale = rough_scale.lerp_(scale, usable)
    if history.timetables is not None:
        usual, row = history.timetables
        scale *= timing.past(usual[row[:, targets].flatten()], 0)

    weight = (usable / scale).view(history.runs, len(targets), 1, -1)
    torch.mul(weight, design.shared[:, None, : layout.given], out=scaled.unflatten(0, weight.shape[:2]))
    products = design.products(scaled)
    gram[:, -layout.scaled :], gram[:, :, -layout.scaled :] = products, products.mT

    order = _nested_order(layout, x.device)
    reordering = torch.eye(layout.total, device=x.device)[order]
    whiten = whitening(in_float64(gram[:, order[:, None], order]), reordering)
    loadings = (design.products(responses.flatten(1, 2)).double() @ whiten.mT).float()

    run = torch.arange(history.runs, device=x.device).repeat_interleave(len(targets))
    loadings = loadings.unflatten(1, (-1, RESPONSES))
    return NullModel(
        run, targets.repeat(history.runs), gram[:, 0, 0], scale, responses, whiten, loadings, design, layout
    )


def _design(history: History, targets: Tensor, own_depth: int) -> tuple[Design, Layout, Tensor]:
    """The covariates, with zeros in the place of the scaled ones; and a scale for the days that do not count."""
    timing, usable = history.timing, as_floats(history.usable(targets))
    own = history.own_covariates(targets)
    move_and_events = [*own[:2], *history.tails(targets, own_depth).unbind(1)]
    own_past = [timing.past(row, lag) for lag in sorted({1, *timing.asked}) for row in move_and_events]
    volatility = [timing.last_close(row) for row in own[2:]]
    volatility += [timing.past(row, 0) for row in history.earlier_today(targets)]

    given, known = history.given, len(own_past) + len(volatility)
    layout = Layout(given, history.shared.shape[1] - given, len(own_past), len(volatility), given)
    rows = usable.new_empty(*usable.shape[:2], known + layout.scaled, usable.shape[-1])
    for position, row in enumerate([*own_past, *volatility]):
        torch.mul(row, usable, out=rows[:, :, position])
    rows[:, :, known:] = 0

    same_days = torch.equal(usable.amin(1), usable.amax(1))
    design = Design(
        history.shared, rows.flatten(0, 1), usable.flatten(0, 1), RunGrid(history.runs), same_days
    )
    monthly_level = volatility[1]
    return design, layout, monthly_level.exp().flatten(0, 1)


@lru_cache(maxsize=16)
def _nested_order(layout: Layout, device: torch.device) -> Int[Tensor, " covariate"]:
    """The covariates' places in the design, in the order in which the three regressions take them up."""
    given, market, own_past, own_volatility, scaled = torch.arange(layout.total, device=device).split(layout)
    return torch.cat([given, scaled, own_past, own_volatility, market])
