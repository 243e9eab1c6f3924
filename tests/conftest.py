import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=30)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:
    # One worker per core already fills the machine.
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_ignore_collect(collection_path, config):
    # `pytest -m gpu` must run on a bare GPU image, which lacks what other test files import.
    if config.getoption("markexpr") == "gpu" and collection_path.match("test_*.py"):
        return "mark.gpu" not in collection_path.read_text(encoding="utf-8")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def real_data():
    """The folder of publishers' files, which the project does not ship."""
    folder = Path(os.environ.get("ODNI_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real panels are absent; set ODNI_DATA to their folder")
    return folder


@pytest.fixture
def odni_command(capsys):
    """Run `odni` in this process; gives its exit status, stdout and stderr."""

    from odni_torch.cli.app import main

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run
