import threading

import pandas as pd
import pytest
import torch

import odni_torch as odni
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.threads import in_shares, torch_threads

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


def test_threads_change_no_figure_of_a_study(two_threads):
    study = {"runs": 9, "simulation": {"assets": 4, "length": 600, "weight": 0.5}}
    shared = odni.monte_carlo(**study).runs
    torch.set_num_threads(1)
    pd.testing.assert_frame_equal(odni.monte_carlo(**study).runs, shared)
