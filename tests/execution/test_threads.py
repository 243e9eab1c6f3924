import threading

import pandas as pd
import pytest
import torch

import odni_torch as odni
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.threads import in_shares, side_by_side, torch_threads

CPU = torch.device("cpu")


@pytest.fixture
def two_threads():
    with torch_threads(2):
        yield


def test_threads_divide_the_cores_and_the_budget_and_leave_torch_as_it_was(two_threads):
    found = in_shares(lambda runs, budget: (range(21)[runs], budget, torch.get_num_threads()), 21, 100, CPU)
    assert [run for runs, *_ in found for run in runs] == list(range(21))
    assert {piece[1:] for piece in found} == {(50, 1)}
    later = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert found[-1] == torch.get_num_threads() == 2


def test_work_that_needs_the_whole_budget_gets_it(two_threads):
    assert in_shares(lambda runs, budget: require_memory(80, budget, "a run") or runs, 5, 100, CPU) == [
        slice(0, 5)
    ]


def one_by_one(work, total):
    return side_by_side(
        work, total, item_bytes=1, memory_bytes=2, device=CPU, label=None, what="an item", cpu_bytes=1
    )


def test_slices_come_in_order_and_few_are_held_for_a_slow_reader(two_threads):
    begun = []
    for number, part in enumerate(one_by_one(lambda part: begun.append(part) or part, 40)):
        assert part == slice(number, number + 1)
        assert len(begun) <= number + 5
    assert len(begun) == 40
    assert torch.get_num_threads() == 2


def test_a_failure_stops_the_later_slices(two_threads):
    begun = []
    with pytest.raises(ZeroDivisionError):
        list(one_by_one(lambda part: begun.append(part) or 1 / part.start, 40))
    assert len(begun) <= 4
    assert torch.get_num_threads() == 2


def test_threads_change_no_figure_of_a_study(two_threads):
    study = {"runs": 9, "simulation": {"assets": 4, "length": 600, "weight": 0.5}}
    shared = odni.monte_carlo(**study).runs
    torch.set_num_threads(1)
    pd.testing.assert_frame_equal(odni.monte_carlo(**study).runs, shared)


def test_the_caller_leaves_the_cores_to_the_threads_that_work():
    with torch_threads(2):
        pieces = side_by_side(lambda part: part, 4, 1, 4, CPU, None, "an item", cpu_bytes=1)
        assert [torch.get_num_threads() for _ in pieces] == [1] * 4
        assert torch.get_num_threads() == 2
