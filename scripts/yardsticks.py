"""What speed targets are stated against. Measure them in the same run as the product."""

import time

import numpy as np


def seconds(call, repeat=1):
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def literal_loop(events, lag=1, steps=2000, tol=1e-6):
    """Eqs. 8-14 as printed, one target at a time, on a bool array [T, 2n]; returns P_cond and P_eff."""
    k = events.shape[1]
    p_cond, p_eff = np.zeros((2, k, k))
    for b in range(k):
        quiet, others = ~events[:-lag, b], np.arange(k) != b
        x, y = events[:-lag][quiet][:, others] * 1.0, events[lag:, b][quiet] * 1.0
        cond, edge, eps = y @ x / np.maximum(x.sum(0), 1), np.full(k - 1, 0.5), 0.2
        exposure = np.maximum(cond * x.sum(0), 1e-300)
        for _ in range(steps):
            rate = eps + x @ (edge * cond)
            rho = x * (edge * cond) / rate[:, None]
            new, new_eps = (y[:, None] * rho).sum(0) / exposure, (y * eps / rate).mean()
            change, edge, eps = abs(new - edge).sum() + abs(new_eps - eps), new, new_eps
            if change < tol:
                break
        p_cond[b, others], p_eff[b, others] = cond, cond * edge
    return p_cond, p_eff


def dense_iteration_seconds(days, channels):
    """Cost of one float32 EM step done as two days x channels x channels matrix products."""
    import torch

    x, theta = torch.rand(days, channels), torch.rand(channels, channels)
    return seconds(lambda: (x / (1 + x @ theta.T)).T @ x, 3)


def bytes_moved(call):
    """Bytes that `call`'s tensor operations read and write, and how many operations there are.

    A GPU is bound by this traffic, so bytes over its bandwidth (3.35e12 a second on an H100) is a floor on its time.
    """
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    class Count(TorchDispatchMode):
        moved = operations = 0

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            out = op(*args, **(kwargs or {}))
            if not op.is_view and "empty" not in op.__name__:
                tensors = [t for t in tree_leaves((args, kwargs, out)) if isinstance(t, torch.Tensor)]
                self.moved += sum(
                    min(t.nbytes, t.untyped_storage().nbytes()) for t in tensors if t.layout == torch.strided
                )
                self.operations += 1
            return out

    with Count() as count:
        call()
    return count.moved, count.operations
