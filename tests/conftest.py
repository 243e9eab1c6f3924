import os
import re
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from shapes import enforce_shapes

import odni_torch as odni

settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=30)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:
    # One worker per core already fills the machine.
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_sessionstart():
    enforce_shapes()


def pytest_ignore_collect(collection_path, config):
    # `pytest -m gpu` must run on a bare GPU image, which lacks what other test files import.
    if config.getoption("markexpr") == "gpu":
        files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
        return not any(b"mark.gpu" in file.read_bytes() for file in files)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def close_figures():
    """pyplot keeps figures until they are closed, so one test's would be seen by the next."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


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


@pytest.fixture
def run_examples(tmp_path, monkeypatch, odni_command):
    """Run the ```python and ```sh blocks of a page as typed, beside prices.csv and configs; gives their number."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(__file__).resolve().parents[1] / "configs", "configs")
    odni.load_fx().to_csv("prices.csv")

    def run(page):
        blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
        names = {"__name__": "example"}
        for language, code in blocks:
            if language == "python":
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", odni.OdniWarning)
                    exec(code, names)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] == "odni", f"{line} cannot run here; fence it as console"
                    status, _, message = odni_command(*words[1:])
                    # That flag makes the status an answer: an alert, or data too old to give one.
                    assert status in ((0, 3, 4) if "--exit-on-alert" in words else (0,)), f"{line}: {message}"
        return len(blocks)

    return run
