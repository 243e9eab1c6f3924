"""The emulated device refuses and counts what it says, so that the other tests here mean something."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from device_checks import EmulatedGpu


def test_results_follow_their_operands_also_in_threads():
    with EmulatedGpu(), ThreadPoolExecutor(1) as threads:
        x = threads.submit(torch.arange, 6.0, device="cuda").result()
        values, places = x.view(2, 3).mT.max(0)
        assert values.is_cuda and places.device.type == "cuda" and x.new_ones(2).is_cuda
        assert torch.ones(2).to(x).is_cuda and not torch.zeros_like(x, device="cpu").is_cuda
        assert (x[torch.tensor([1, 2])] * torch.tensor(2.0)).cpu().numpy().tolist() == [2, 4]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.cat([x, torch.ones(3)]),
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.numpy(),
        lambda x: np.asarray(x),
        lambda x: x.long()[None] @ x.long()[:, None],
        lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
    ],
)
def test_refuses_what_cuda_refuses(misuse):
    misuse(torch.ones(3))
    with EmulatedGpu(), pytest.raises((RuntimeError, TypeError)):
        misuse(torch.ones(3, device="cuda"))


def test_a_negated_nan_comes_first():
    values = -torch.tensor([1.0, torch.nan, 2.0])
    assert values.topk(1, largest=False).indices.item() == 2
    with EmulatedGpu():
        assert values.cuda().topk(1, largest=False).indices.item() == 1


def test_counts_launches_waits_and_memory():
    with EmulatedGpu(capacity=10_000) as gpu:
        x = torch.ones(1000, device="cuda")
        for _ in range(3):
            x = x + 1
        assert (gpu.launches, gpu.waits, gpu.peak, gpu.allocated) == (4, 0, 8000, 4000)
        assert x[:5][x[:5] > 0].sum().item() == 20 and gpu.waits == 2
        with pytest.raises(torch.OutOfMemoryError):
            x.double()


def test_a_graph_runs_only_when_replayed():
    with EmulatedGpu():
        x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x.add_(x * 2)
        assert x.tolist() == [1, 1]
        graph.replay()
        graph.replay()
        assert x.tolist() == [9, 9]


def test_notices_triton_products_and_sums_in_any_order():
    with EmulatedGpu() as gpu:
        x, places = torch.ones(2, 3, 2, device="cuda"), torch.zeros(3, dtype=torch.long, device="cuda")
        x @ x.mT, x[0, :, 0].clone().scatter_add_(0, places, x[0, :, 1])
        assert not gpu.compiled and not gpu.unrepeatable
        x[..., :1] @ x[..., :1].mT, x[0, :, 0].clone().scatter_add_(0, places, x[0, :, 1] / 3)
        assert len(gpu.compiled) == 1 and len(gpu.unrepeatable) == 1
