import pytest
import torch

import odni_torch as odni
from odni_torch.execution.chunks import in_chunks
from odni_torch.network import fitting
from odni_torch.options.compute import parse_size


def test_chunks_halve_until_they_fit():
    def work(part):
        if part.stop - part.start > 3:
            raise torch.OutOfMemoryError
        return list(range(part.start, part.stop))

    assert list(in_chunks(work, 8, 100)) == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_a_fit_that_runs_out_of_memory_ends_with_the_same_numbers(monkeypatch):
    events = odni.encode(odni.simulate(runs=5, assets=4, length=500).returns)
    expected, solve = odni.fit(events).p_eff, fitting.solve

    def cramped(lagged, targets, *rest):
        if len(lagged.fired) * len(targets) > 3:
            raise torch.OutOfMemoryError
        return solve(lagged, targets, *rest)

    monkeypatch.setattr(fitting, "solve", cramped)
    torch.testing.assert_close(odni.fit(events).p_eff, expected, atol=1e-12, rtol=0)


def test_sizes_are_read_as_people_write_them():
    assert [parse_size(size) for size in ("2GB", "1.5 gb", "512MiB", "3g", 2**21)] == [
        2e9,
        1.5e9,
        2**29,
        3e9,
        2**21,
    ]
    for size in ("lots", "2", "-1GB"):
        with pytest.raises(odni.InputError, match="memory"):
            parse_size(size)
