"""Checks that hold the GPU path to account without a GPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "equal", "is_nonzero", "bincount")


def no_stray_tensors():
    """Within this block, a tensor made without naming its device lands on `meta` and fails when used."""
    return torch.device("meta")


class CountSyncs(TorchDispatchMode):
    """Counts the operations after which a host would have to wait for a GPU, and all operations."""

    def __init__(self):
        super().__init__()
        self.syncs = self.operations = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        masked = name in ("index", "index_put", "index_put_") and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        )
        self.syncs += masked or name.lstrip("_").startswith(tuple(wait.lstrip("_") for wait in _WAITS))
        self.operations += 1
        return func(*args, **(kwargs or {}))
