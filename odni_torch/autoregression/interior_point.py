"""Batches of quantile regressions on several variables, by an interior-point method.

The regression at quantile tau is a linear programme (Koenker and Bassett, 1978). Its dual gives each row a share
`a` between 0 and 1, and maximises ``y'a`` subject to ``X'a = (1 - tau) X'1``. At the optimum the share is 1 for a row
above the fitted plane and 0 for one below. Mehrotra's predictor and corrector approach it from inside (Portnoy and
Koenker, 1997). Every problem takes about as many steps, each a weighted least-squares fit, which suits a GPU.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

_MOST_STEPS, _STEPS_BETWEEN_CHECKS = 100, 10
# A problem is solved once its duality gap is this share of the loss that it started from.
_GAP = 1e-11
# How far a step may go towards the nearest bound.
_REACH = 0.9995


class _Point(NamedTuple):
    """A point on the way to the optimum, or a step. All but the coefficients stay positive.

    `rest` is ``1 - share``, kept apart so that it loses no digits near 0. A residual is ``above - below``.
    """

    share: Float[Tensor, "fit equation row"]
    rest: Float[Tensor, "fit equation row"]
    above: Float[Tensor, "fit equation row"]
    below: Float[Tensor, "fit equation row"]
    coefficients: Float[Tensor, "fit equation regressor"]

    def gap(self) -> Float[Tensor, "fit equation 1"]:
        return (self.share * self.below + self.rest * self.above).sum(-1, keepdim=True)


def working_bytes(rows: int, regressors: int, equations: int) -> int:
    """The memory that one fit of `quantile_regression` takes."""
    return 8 * (rows * (regressors**2 + 30 * equations) + 4 * equations * regressors**2)


def quantile_regression(
    x: Float[Tensor, "fit row regressor"], y: Float[Tensor, "fit row equation"], level: float
) -> Float[Tensor, "fit regressor equation"]:
    """The coefficients that leave the share `level` of each column of `y` below its fitted plane.

    `x` holds any constant. To weight a row, multiply it in both `x` and `y`; a row of zeros has no say. An
    equation that is not solved, as when its regressors are collinear, gets NaN.
    """
    y = y.mT
    # The equations of a fit share their regressors, so all their weighted products are one matrix product.
    outer = (x[..., None] * x[..., None, :]).flatten(2)
    factor = torch.linalg.cholesky_ex(x.mT @ x).L
    start = _solve(factor[:, None], y @ x)
    residuals = y - start @ x.mT
    margin = residuals.abs().mean(-1, keepdim=True)
    share = torch.full_like(residuals, 1 - level)
    point = _Point(share, 1 - share, residuals.relu() + margin, (-residuals).relu() + margin, start)

    small = _GAP * point.gap()
    for step in range(1, _MOST_STEPS + 1):
        point = _advance(point, x, outer, small)
        if step % _STEPS_BETWEEN_CHECKS == 0 and not (point.gap() > small).any():
            break
    # Rounding may stop a problem with many ties a little short.
    return point.coefficients.where(point.gap() <= 1e4 * small, torch.nan).mT


def _advance(point: _Point, x: Tensor, outer: Tensor, small: Tensor) -> _Point:
    """One step of predictor and corrector, for each problem whose gap is not yet `small`."""
    share, rest, above, below, _ = point
    weight = 1 / (below / share + above / rest)
    factor, fault = torch.linalg.cholesky_ex((weight @ outer).unflatten(2, (x.shape[2], -1)))

    def newton(aim_below: Tensor | float, aim_above: Tensor | float) -> _Point:
        """The step after which ``share * below`` and ``rest * above`` would meet their aims, to first order."""
        pull_below, pull_above = aim_below / share - below, aim_above / rest - above
        pull = pull_below - pull_above
        coefficients = _solve(factor, (weight * pull) @ x)
        change = weight * (pull - coefficients @ x.mT)
        return _Point(
            change,
            -change,
            pull_above + above * change / rest,
            pull_below - below * change / share,
            coefficients,
        )

    gap, predictor = point.gap(), newton(0.0, 0.0)
    # The less the predictor gains, the nearer the corrector keeps to the middle.
    aim = (_moved(point, predictor).gap() / gap) ** 3 * gap / (2 * x.shape[1])
    corrector = newton(aim - predictor.share * predictor.below, aim - predictor.rest * predictor.above)
    goes_on = (gap > small) & (fault == 0)[..., None]
    return _Point(
        *(new.where(goes_on, old) for new, old in zip(_moved(point, corrector), point, strict=True))
    )


def _moved(point: _Point, step: _Point) -> _Point:
    """`point` after as much of `step` as keeps it inside. The shares and the plane each go their own length."""
    falls = [(-change / now).amax(-1, keepdim=True) for now, change in zip(point[:4], step[:4], strict=True)]
    of_shares, of_plane = (_REACH / torch.maximum(*pair).clamp(min=_REACH) for pair in (falls[:2], falls[2:]))
    lengths = (of_shares, of_shares, of_plane, of_plane, of_plane)
    return _Point(*map(torch.addcmul, point, step, lengths))


def _solve(factor: Tensor, right: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(factor, right[..., None], upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
