import os

import pytest
import torch
from device_checks import EmulatedGpu

import odni_torch as odni
from odni_torch.execution import devices
from odni_torch.execution.devices import resolve_device

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def unusable_card(tmp_path, monkeypatch):
    """The driver lists a card, and torch sees none."""
    if os.name != "posix":
        pytest.skip("the stand-in for nvidia-smi is a shell script")
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: Tesla T4'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize(("build", "cause"), [(None, "CPU-only build"), ("13.0", "driver runs CUDA 13.0")])
def test_auto_says_why_it_passes_over_a_gpu(unusable_card, monkeypatch, build, cause):
    monkeypatch.setattr(torch.version, "cuda", build)
    with pytest.warns(odni.OdniWarning, match=cause):
        assert resolve_device("auto").type == "cpu"
    with pytest.raises(odni.InputError, match=cause):
        resolve_device("cuda")


def test_a_study_warns_once_however_many_chunks_it_has(unusable_card):
    with pytest.warns(odni.OdniWarning) as caught:
        study = odni.monte_carlo(
            runs=30, methods=["odni"], simulation={"assets": 3, "length": 300}, memory="3MB"
        )
    assert (len(caught), study.provenance.device) == (1, "cpu")


def test_choosing_the_cpu_or_hiding_the_card_is_silent(unusable_card, monkeypatch):
    assert resolve_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert resolve_device("auto").type == "cpu"


def test_auto_passes_over_a_card_that_is_too_old(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    with EmulatedGpu():
        assert resolve_device("auto").type == "cuda"
        monkeypatch.setattr(torch.linalg, "cholesky_ex", no_kernel)
        with pytest.warns(odni.OdniWarning, match="no kernel image.*older CUDA"):
            assert resolve_device("auto").type == "cpu"


class OnMps(torch.Tensor):
    device = torch.device("mps")


@pytest.mark.parametrize(
    "call",
    [
        lambda y: odni.plant(y, links=1),
        lambda y: odni.evaluate(y, torch.eye(4)),
        lambda y: odni.evaluate(torch.eye(4), y),
        lambda y: odni.encode(y),
        lambda y: odni.simulate(device=y.device),
    ],
)
def test_mps_is_refused_with_the_reason(call):
    with pytest.raises(odni.InputError, match="float64"):
        call(torch.rand(4, 4).as_subclass(OnMps))


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        ("0::/docker/abc", "", ("memory.max", "memory.current", "inactive_file")),
        (
            "5:cpu:/\n4:memory:/job/step",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_or_a_jobs_limit_bounds_the_memory(tmp_path, monkeypatch, membership, folder, names):
    group = tmp_path / "sys/fs/cgroup" / folder
    for path, text in {
        tmp_path / "proc/self/cgroup": membership,
        group / names[0]: "4000000\n",
        group / names[1]: "3000000\n",
        group / "memory.stat": f"anon 5\n{names[2]} 500000\n",
        group / "step" / names[0]: "max\n",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setattr(devices._room_in_control_groups, "__defaults__", (tmp_path,))
    assert devices.memory_budget(torch.device("cpu")) == 750_000
