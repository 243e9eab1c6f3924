"""The scale model: a return's expected size is ``exp(coefficients @ covariates)``."""

import torch
from jaxtyping import Float
from torch import Tensor

# In days of evidence: just enough to solve for covariates that repeat each other.
RIDGE = 0.1
_OUTLIER = 5.0
_LOG_RANGE = (-5.0, 3.0)


def fit_scale(
    covariates: Float[Tensor, "problem covariate time"],
    size: Float[Tensor, "problem time"],
    gram: Float[Tensor, "problem covariate covariate"],
    penalty: Tensor | float = RIDGE,
    steps: int = 3,
) -> Float[Tensor, "problem covariate"]:
    """Fit the Laplace likelihood of standardised returns of these sizes, by Fisher scoring.

    The covariates must be 0 on days that do not count, and `gram` is ``covariates @ covariates.mT``. That is
    also the information, whatever the coefficients, so one inverse serves every step. `penalty`, a number or
    one per covariate, shrinks the coefficients to 0.
    """
    ridge = (penalty * torch.ones_like(gram[:, 0])).double()
    inverse = torch.linalg.inv_ex(ridged(gram) + ridge.diag_embed()).inverse

    def step(coefficients: Tensor, residual: Tensor) -> Tensor:
        gradient = (residual[:, None] @ covariates.mT)[:, 0] - ridge * coefficients
        return coefficients + (inverse @ gradient[..., None])[..., 0].to(size.dtype)

    coefficients = step(torch.zeros_like(gram[:, 0], dtype=size.dtype), (size + 0.3).log_())
    for _ in range(steps):
        relative = size / scale_of(covariates, coefficients)
        coefficients = step(coefficients, relative.clamp_(max=_OUTLIER).sub_(1))
    return coefficients


def scale_of(
    covariates: Float[Tensor, "*batch covariate time"], coefficients: Float[Tensor, "... covariate"]
) -> Float[Tensor, "*batch time"]:
    """The expected size of each day's standardised return."""
    return (coefficients[..., None, :] @ covariates)[..., 0, :].clamp_(*_LOG_RANGE).exp_()


def ridged(gram: Tensor) -> Tensor:
    """A Gram matrix in float64, its diagonal raised by more than float32 sums can have lost."""
    gram = gram.to(torch.float64, copy=True)
    gram.diagonal(dim1=-2, dim2=-1).mul_(1 + 1e-5)
    return gram
