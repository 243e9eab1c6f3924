import pytest
import torch
from device_checks import no_stray_tensors
from scipy import stats

from odni_torch.execution.seeds import Streams, derive_seed

CPU = torch.device("cpu")


def splitmix64(state):
    while True:
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


@pytest.mark.parametrize("key", [0, 1234567, -(2**63), 2**63 - 1])
def test_draws_are_splitmix64(key):
    words = splitmix64(key)
    expected = [(next(words) % 2**32 + 0.5) / 2**32 for _ in range(100)]
    assert Streams(torch.tensor([key])).uniform(100)[0].tolist() == expected


@pytest.mark.parametrize("df", [None, 3.0, 8.0])
def test_noise_has_the_stated_distribution(df):
    draws = Streams.of(0, range(10), CPU).noise(20_000, df=df).flatten().numpy()
    law = stats.norm() if df is None else stats.t(df, scale=((df - 2) / df) ** 0.5)
    assert stats.kstest(draws, law.cdf).pvalue > 0.01


def test_runs_children_seeds_and_neighbouring_draws_are_unrelated():
    streams = Streams.of(0, range(4), CPU)
    draws = torch.cat(
        [each.noise(40_000) for each in (streams, streams.child("a"), Streams.of(1, [0, 1], CPU))]
    )
    series = torch.cat([draws, draws.abs(), draws.roll(1, 1), draws.abs().roll(1, 1)])
    assert (series.corrcoef() - torch.eye(len(series))).abs().max() < 0.025


def test_a_run_draws_the_same_in_any_batch_and_any_pieces():
    with no_stray_tensors():
        batch, alone = Streams.of(3, range(700), CPU).child("x"), Streams.of(3, [601], CPU).child("x")
        assert torch.equal(batch.noise(300, df=5.0)[601, 77:], alone.noise(223, df=5.0, skip=77)[0])
        assert torch.equal(batch.permutation(2, 9)[601], alone.permutation(2, 9)[0])


def test_permutations_are_uniform():
    _, counts = Streams.of(0, range(12_000), CPU).permutation(4).unique(dim=0, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts.numpy()).pvalue > 0.01


def test_a_seed_depends_on_its_labels_but_not_on_the_order_of_keys():
    assert derive_seed(1, {"a": 1, "b": 2}) == derive_seed(1, {"b": 2, "a": 1})
    assert len({derive_seed(1, 23), derive_seed(12, 3), derive_seed("1", 23), derive_seed(2**80)}) == 4


@pytest.mark.gpu
def test_cuda_draws_what_the_cpu_draws():
    cpu, cuda = (Streams.of(5, range(9), torch.device(name)) for name in ("cpu", "cuda"))
    assert torch.equal(cpu.uniform(1000), cuda.uniform(1000).cpu())
    torch.testing.assert_close(cpu.noise(1000, df=8.0), cuda.noise(1000, df=8.0).cpu(), rtol=0, atol=1e-12)
