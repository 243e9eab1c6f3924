"""Ridge regression by Gram matrices, which are summed over days in float32 and factorised in float64.

A penalty is in days of evidence: it is added to the diagonal, where each day adds about 1.
"""

import torch
from jaxtyping import Float
from torch import Tensor

# Just enough to solve for covariates that repeat each other.
RIDGE = 0.1
# More than a float32 sum of squares can have lost, as a share of it.
_ROUNDING = 1e-5

Gram = Float[Tensor, "*batch covariate covariate"]


def in_float64(gram: Gram) -> Gram:
    """A copy in float64, whose diagonal is raised so that rounding cannot have left it indefinite."""
    gram = gram.to(torch.float64, copy=True)
    gram.diagonal(dim1=-2, dim2=-1).mul_(1 + _ROUNDING)
    return gram


def ridge_inverse(gram: Gram, penalty: Tensor | float = RIDGE) -> Gram:
    """The float64 matrix that turns sums of products with a response into its coefficients.

    `penalty` is a number, or one for each covariate.
    """
    gram = in_float64(gram)
    gram.diagonal(dim1=-2, dim2=-1).add_(penalty)
    return torch.linalg.inv_ex(gram).inverse


def whitening(gram: Gram, columns: Tensor) -> Gram:
    """``inv(L) @ columns``, where L is the Cholesky factor of a float64 `gram` with the least ridge added in place.

    Row k of ``inv(L)`` makes covariate k orthonormal to those before it. `columns` may reorder the covariates, or
    leave some out.
    """
    gram.diagonal(dim1=-2, dim2=-1).add_(RIDGE)
    factor = torch.linalg.cholesky_ex(gram, upper=True).L.mT
    return torch.linalg.solve_triangular(factor, columns.to(gram.dtype), upper=False)


def extended(gram: Tensor, products: Tensor) -> Tensor:
    """A Gram matrix with more covariates, given their `products` with the old ones and then with each other."""
    old = gram.shape[-1]
    return torch.cat([torch.cat([gram, products[..., :old].mT], -1), products], -2)
