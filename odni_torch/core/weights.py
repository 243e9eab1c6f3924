"""Fitted probabilities to edge weights (Eqs. 15-20).

A *channel* joins one tail of a source to one tail of a target. `p_cond` is how often the target's event follows
the source's, `p_eff` is the part of that which the fit credits to the source, and `epsilon` is the target's
spontaneous rate. A channel's weight is the excess of `p_cond` over `epsilon`, times the credited share. A pair's is
the larger of its two same-tail channels together and its two cross-tail ones.
"""

import torch
from jaxtyping import Float
from torch import Tensor

# Labels read source first; the numbers are the (source, target) tails, 0 for upper and 1 for lower.
CHANNELS = {"POS->POS": (0, 0), "NEG->NEG": (1, 1), "POS->NEG": (0, 1), "NEG->POS": (1, 0)}


def edge_probability(p_eff: Tensor, p_cond: Tensor) -> Tensor:
    """Eq. 15 solved for P_edge, which is 0 where it cannot be identified."""
    return p_eff / torch.where(p_cond > 0, p_cond, 1)


def channel_weights(p_eff: Tensor, p_cond: Tensor, epsilon: Tensor) -> Tensor:
    """Eqs. 16-17, with `epsilon` shaped to broadcast over sources."""
    return (p_cond - epsilon).clamp(min=0) * edge_probability(p_eff, p_cond)


def by_channel(
    matrix: Float[Tensor, "*batch target_channel source_channel"],
) -> Float[Tensor, "*batch 4 target source"]:
    """The four asset-by-asset blocks of a channel matrix, in the order of `CHANNELS`."""
    blocks = matrix.unflatten(-1, (2, -1)).unflatten(-3, (2, -1))
    return torch.stack([blocks[..., target, :, source, :] for source, target in CHANNELS.values()], -3)


def same_and_cross(channels: Tensor, axis: int = -3) -> tuple[Tensor, Tensor]:
    """Eqs. 18-19 from the four channels' weights."""
    up, down, up_down, down_up = channels.unbind(axis)
    return up + down, up_down + down_up


def pair_weights(channels: Tensor, axis: int = -3) -> Tensor:
    """Eq. 20, before its diagonal is cleared."""
    return torch.maximum(*same_and_cross(channels, axis))


def without_diagonal(matrix: Tensor) -> Tensor:
    return matrix * ~torch.eye(matrix.shape[-1], dtype=torch.bool, device=matrix.device)
