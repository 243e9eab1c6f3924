"""The scale model: a return's expected size is ``exp(coefficients @ covariates)``.

It is fitted by the Laplace likelihood, whose estimate of a scale is the mean absolute return. That is consistent
whatever the returns' true law, and far less moved by one wild day than the normal likelihood's mean square.
"""

import math
from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.design import Design
from odni_torch.core.ridge import RIDGE, ridge_inverse

# A day counts as at most this many times its scale.
_OUTLIER = 5.0
_LOG_RANGE = (-5.0, 3.0)


def fit_scale(
    covariates: Float[Tensor, "problem covariate time"],
    size: Float[Tensor, "problem time"],
    gram: Float[Tensor, "problem covariate covariate"],
    penalty: Tensor | float = RIDGE,
    steps: int = 3,
) -> Float[Tensor, "problem covariate"]:
    """The coefficients for standardised returns of these sizes.

    The covariates must be 0 on days that do not count, and `gram` is ``covariates @ covariates.mT``. `penalty`,
    a number or one per covariate, shrinks the coefficients to 0.
    """

    def products(values: Tensor) -> Tensor:
        return (values[:, None] @ covariates.mT)[:, 0]

    return _scoring(products, lambda fit: scale_of(covariates, fit), size, gram, penalty, steps)


def design_scale(
    design: Design,
    size: Float[Tensor, "problem time"],
    gram: Float[Tensor, "problem covariate covariate"],
    penalty: float,
    steps: int,
) -> Float[Tensor, "problem time"]:
    """Each day's scale, by `fit_scale` on a `Design`."""

    def products(values: Tensor) -> Tensor:
        return design.products(values.mul_(design.usable)[:, None])[:, 0]

    def scale(coefficients: Tensor) -> Tensor:
        return _bounded_exp(design.fitted(coefficients[:, None])[:, 0])

    return scale(_scoring(products, scale, size, gram, penalty, steps))


def _scoring(
    products: Callable[[Tensor], Tensor],
    scale: Callable[[Tensor], Tensor],
    size: Tensor,
    gram: Tensor,
    penalty: Tensor | float,
    steps: int,
) -> Tensor:
    """Fisher scoring, started from a ridge regression of the log sizes.

    A step regresses ``size / scale - 1`` on the covariates. The information is `gram` whatever the coefficients,
    so one inverse serves every step. `products` sums daily values times each covariate, and `scale` gives the
    days' scales under some coefficients.
    """
    inverse = ridge_inverse(gram, penalty)

    def step(coefficients: Tensor, residual: Tensor) -> Tensor:
        gradient = products(residual).double() - penalty * coefficients
        return coefficients + (inverse @ gradient[..., None])[..., 0].to(size.dtype)

    coefficients = step(torch.zeros_like(gram[:, 0], dtype=size.dtype), (size + 0.3).log_())
    for _ in range(steps):
        relative = size / scale(coefficients)
        coefficients = step(coefficients, relative.clamp_(max=_OUTLIER).sub_(1))
    return coefficients


def scale_of(
    covariates: Float[Tensor, "*batch covariate time"], coefficients: Float[Tensor, "... covariate"]
) -> Float[Tensor, "*batch time"]:
    """The expected size of each day's standardised return."""
    return _bounded_exp((coefficients[..., None, :] @ covariates)[..., 0, :])


def _bounded_exp(log_scale: Tensor) -> Tensor:
    # Some processors compute a power of 2 four times as fast as one of e.
    return log_scale.clamp_(*_LOG_RANGE).mul_(1 / math.log(2)).exp2_()
