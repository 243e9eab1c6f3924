"""Checks that hold the GPU path to account without a GPU.

    with EmulatedGpu() as gpu:
        found = odni.infer(returns, device="cuda")
    assert gpu.waits < 100 and gpu.peak < 200e6

Within the block torch reports one CUDA device, whose tensors are computed on the CPU under CUDA's rules.
"""

import threading
import traceback
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import Mock, patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)

# The host needs these results, or their sizes or error codes, before it can go on.
_WAITS = {
    *("_local_scalar_dense", "nonzero", "masked_select", "equal", "is_nonzero", "bincount", "allclose"),
    *("_unique", "_unique2", "unique_dim", "unique_consecutive"),
    *("_linalg_check_errors", "_linalg_eigh", "linalg_eig", "_linalg_svd", "linalg_lstsq", "linalg_pinv"),
}
# CUDA builds these kernels on first use, which takes seconds and needs NVRTC.
_COMPILED = {
    "special_ndtri",
    "prod",
    "special_log_ndtr",
    "special_erfcx",
    "erfinv",
    "erfc",
    "lgamma",
    "digamma",
}
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "mv", "addmv", "dot"}
_ORDERINGS = {"topk", "sort", "kthvalue"}


def no_stray_tensors():
    """Within this block, a tensor made without naming its device lands on `meta` and fails when used."""
    return torch.device("meta")


def _makes_host_wait(func, args, kwargs):
    name = func.overloadpacket.__name__
    if name in ("index", "index_put", "index_put_"):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return name in _WAITS or (name == "repeat_interleave" and kwargs.get("output_size") is None)


class CountSyncs(TorchDispatchMode):
    """Counts the operations after which a host would have to wait for a GPU, and all operations."""

    def __init__(self):
        super().__init__()
        self.syncs = self.operations = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.syncs += _makes_host_wait(func, args, kwargs or {})
        self.operations += 1
        return func(*args, **(kwargs or {}))


class OnGpu(Tensor):
    """A CPU tensor that `EmulatedGpu` reports, and treats, as one on CUDA."""

    __torch_function__ = torch._C._disabled_torch_function_impl


class EmulatedGpu(ExitStack):
    """A block in which ``device="cuda"``, ``"auto"`` and ``tensor.cuda()`` give an emulated device.

    It refuses what CUDA refuses (mixed operands, ``.numpy()``, integer products, a CPU generator, more than
    `capacity` bytes), orders NaNs as CUDA's radix kernels do, and replays captured graphs. Threads started
    within the block see it too; other processes do not.

    Attributes
    ----------
    launches, waits
        Kernels started, and times that the host stopped for the device, copies either way included.
    waited_for
        The waits by operation.
    peak
        The most bytes that the device's tensors held at once.
    compiled
        Operations used that CUDA compiles at run time.
    unrepeatable
        Operations used whose last digits vary between runs on CUDA.
    """

    def __init__(self, capacity=16 * 2**30):
        super().__init__()
        self.capacity, self.launches, self.allocated, self.peak = capacity, 0, 0, 0
        self.waited_for, self.compiled, self.unrepeatable = Counter(), set(), set()
        self.capturing = {}
        self._storages = weakref.WeakSet()

    @property
    def waits(self):
        return self.waited_for.total()

    def __enter__(self):
        super().__enter__()
        stand_ins = {
            "is_available": lambda: True,
            "device_count": lambda: 1,
            "current_device": lambda: 0,
            "get_device_name": lambda device=None: "Emulated GPU",
            "mem_get_info": lambda device=None: (self.capacity - self.allocated, self.capacity),
            "memory_allocated": lambda device=None: self.allocated,
            "memory_reserved": lambda device=None: self.allocated,
            "synchronize": lambda device=None: self.wait("synchronize"),
            "empty_cache": lambda: self.wait("empty_cache"),
            "device": nullcontext,
            "stream": nullcontext,
            "Stream": Mock(),
            "current_stream": Mock(),
            "CUDAGraph": partial(_Graph, self),
            "graph": lambda graph, **_: graph.capture(),
        }
        self.enter_context(patch.multiple(torch.cuda, **stand_ins))
        start = threading.Thread.start

        def start_within(thread):
            run = thread.run

            def run_within():
                with _Placement(self):
                    run()

            thread.run = run_within
            start(thread)

        self.enter_context(patch.object(threading.Thread, "start", start_within))
        self.enter_context(_Placement(self))
        return self

    def wait(self, cause):
        if threading.get_ident() in self.capturing:
            raise RuntimeError(f"CUDA error: {cause} is not permitted when stream is capturing")
        self.waited_for[cause] += 1

    def hold(self, tensor):
        """Charge the device for `tensor`'s storage until it is freed."""
        if tensor.layout != torch.strided or (storage := tensor.untyped_storage()) in self._storages:
            return
        if self.allocated + storage.nbytes() > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self._storages.add(storage)
        self.allocated += storage.nbytes()
        self.peak = max(self.peak, self.allocated)
        weakref.finalize(storage, self._free, storage.nbytes())

    def _free(self, size):
        self.allocated -= size


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _is_cuda(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


class _Placement(TorchFunctionMode):
    """Decides where each call's result lies, and refuses what CUDA would."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if isinstance(args[0], OnGpu) and func.__self__.__name__ in answers:
                return answers[func.__self__.__name__]
        if name in ("to", "cpu", "cuda"):
            return self._move(name, args[0], args[1:], kwargs)
        tensors = _tensors(args, kwargs)
        from_gpu = any(isinstance(tensor, OnGpu) for tensor in tensors)
        if kwargs.get("device") is not None and func is not torch.device:
            return self._make(func, args, kwargs, from_gpu)
        if not from_gpu:
            return func(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        if name in ("tolist", "__repr__", "__format__"):
            self.gpu.wait(name)
            return func(*args, **kwargs)
        self._check_operands(name, args, tensors)
        return self._run(func, args, kwargs)

    def _check_operands(self, name, args, tensors):
        on_host = [tensor for tensor in tensors if not isinstance(tensor, OnGpu)]
        if name in ("__getitem__", "__setitem__", "copy_"):
            indices = [] if name == "copy_" else _tensors(args[1])
            values = _tensors(args[1:] if name == "copy_" else args[2:])
            stray = [each for each in (*indices, *values) if type(each) is not type(args[0])]
            if stray:
                self.gpu.wait("copy")
            # A plain copy may cross, and indices may come from the host.
            on_host = [value for value in values if indices and not isinstance(value, OnGpu)]
            if not isinstance(args[0], OnGpu) and any(index.ndim for index in indices):
                on_host = [args[0]]
        elif name in ("view_as", "expand_as", "reshape_as", "type_as"):
            on_host = []
        if any(tensor.ndim for tensor in on_host):
            raise RuntimeError(
                f"{name}: expected all tensors to be on the same device, but found cuda:0 and cpu"
            )

    def _run(self, func, args, kwargs):
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        with _Kernels(self.gpu):
            result = func(*args, **kwargs)
        if getattr(func, "__name__", "") == "copy_":
            return result
        return _placed(result)

    def _make(self, func, args, kwargs, from_gpu):
        """A call that names its result's device."""
        to_gpu, here = _is_cuda(kwargs["device"]), kwargs | {"device": "cpu"}
        if not (to_gpu or from_gpu):
            return func(*args, **kwargs)
        if func in (torch.tensor, torch.as_tensor, torch.asarray):
            made = func(*args, **here)
            return _placed(made) if from_gpu and to_gpu else self._copy(made, to_gpu)
        return self._run(func, args, here) if to_gpu else func(*args, **here)

    def _move(self, name, tensor, args, kwargs):
        from_gpu = to_gpu = isinstance(tensor, OnGpu)
        if name != "to":
            to_gpu, args, kwargs = name == "cuda", (), {}
        elif args and isinstance(args[0], Tensor):
            to_gpu, args = isinstance(args[0], OnGpu), (args[0].dtype, *args[1:])
        elif args and not isinstance(args[0], torch.dtype):
            to_gpu, args = _is_cuda(args[0]), ("cpu" if _is_cuda(args[0]) else args[0], *args[1:])
        elif kwargs.get("device") is not None and (to_gpu := _is_cuda(kwargs["device"])):
            kwargs["device"] = "cpu"
        if from_gpu and to_gpu:
            return self._run(Tensor.to, (tensor, *args), kwargs)
        moved = tensor.to(*args, **kwargs)
        return moved if from_gpu == to_gpu else self._copy(moved, to_gpu)

    def _copy(self, tensor, to_gpu):
        self.gpu.wait("copy")
        copy = tensor.clone()
        if to_gpu:
            self.gpu.hold(copy)
        return _placed(copy) if to_gpu else copy


def _placed(result):
    return tree_map(lambda leaf: leaf.as_subclass(OnGpu) if type(leaf) is Tensor else leaf, result)


class _Kernels(TorchDispatchMode):
    """Runs and meters the operations of one call on the device."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        gpu, kwargs, name = self.gpu, kwargs or {}, func.overloadpacket.__name__
        if func.is_view:
            return func(*args, **kwargs)
        if _makes_host_wait(func, args, kwargs):
            gpu.wait(name)
        if name in _PRODUCTS and not args[0].is_floating_point() and not args[0].is_complex():
            raise RuntimeError(f'"{name}_cuda" not implemented for {args[0].dtype}')
        if name.rstrip("_") in _COMPILED:
            gpu.compiled.add(name.rstrip("_"))
        if name == "bmm" and args[0].shape[-1] == 1:
            gpu.compiled.add(f"bmm of inner size 1, which torch sends to Triton{_caller()}")
        if _adds_fractions_atomically(name.rstrip("_"), args, kwargs):
            gpu.unrepeatable.add(name + _caller())
        kernel = partial(_radix_order, func) if name in _ORDERINGS else func
        if graph := gpu.capturing.get(threading.get_ident()):
            result = graph.record(func, kernel, args, kwargs)
        else:
            gpu.launches += "empty" not in name
            result = kernel(*args, **kwargs)
        if not func._schema.is_mutable:
            for tensor in _tensors(result):
                gpu.hold(tensor)
        return result


def _caller():
    frames = [frame for frame in traceback.extract_stack() if "odni_torch" in Path(frame.filename).parts[:-1]]
    ours = [frame for frame in frames if "tests" not in Path(frame.filename).parts]
    return f" at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else ""


def _adds_fractions_atomically(name, args, kwargs):
    """CUDA takes such sums in any order, so only whole numbers, or one term a place, give the same total twice."""
    if name in ("scatter_add", "index_add", "scatter_reduce"):
        if name == "scatter_reduce" and args[4] not in ("sum", "mean", "prod"):
            return False
        dim, index, values = args[1:4]
        repeats = bool(
            (
                index.sort(dim if index.ndim > 1 else 0).values.diff(dim=dim if index.ndim > 1 else 0) == 0
            ).any()
        )
    elif name == "bincount":
        values, repeats = kwargs.get("weights", args[1] if args[1:] else None), True
    else:
        return False
    return (
        repeats
        and values is not None
        and values.is_floating_point()
        and bool((values.frac().abs() > 0).any())
    )


def _radix_order(func, values, *args, **kwargs):
    """A NaN whose sign bit is set comes before every number, where the CPU puts every NaN last."""
    if not values.is_floating_point() or not (first := values.isnan() & values.signbit()).any():
        return func(values, *args, **kwargs)
    ordered, places = func(values.masked_fill(first, -torch.inf), *args, **kwargs)
    if not (values == -torch.inf).any():
        ordered = ordered.masked_fill(ordered == -torch.inf, -torch.nan)
    return ordered, places


class _Graph:
    """A CUDA graph: capturing changes no tensor, and a replay repeats the kernels on the same memory."""

    def __init__(self, gpu):
        self.gpu, self.kernels, self.before = gpu, [], []

    def capture_begin(self, *_, **__):
        self.gpu.capturing[threading.get_ident()] = self

    def record(self, func, kernel, args, kwargs):
        if func._schema.is_mutable:
            self.before += [(tensor, tensor.clone()) for tensor in _tensors(args, kwargs)]
        result = kernel(*args, **kwargs)
        self.kernels.append((kernel, args, kwargs, result))
        return result

    def capture_end(self):
        del self.gpu.capturing[threading.get_ident()]
        with torch._C.DisableTorchFunction():
            while self.before:
                tensor, values = self.before.pop()
                if not torch.equal(tensor, values):
                    tensor.copy_(values)

    @contextmanager
    def capture(self):
        torch.cuda.empty_cache()  # as `torch.cuda.graph` does
        self.capture_begin()
        try:
            yield
        finally:
            self.capture_end()

    def replay(self):
        self.gpu.launches += 1
        with torch._C.DisableTorchFunction():
            for kernel, args, kwargs, result in self.kernels:
                for kept, new in zip(_tensors(result), _tensors(kernel(*args, **kwargs)), strict=True):
                    kept.copy_(new)
