"""Studies on clusters that these tests start, on 127.0.0.1 only."""

import os
import signal
import socket
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import torch

from odni_torch.analyses.studies import monte_carlo
from odni_torch.errors import InputError
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions

distributed = pytest.importorskip("distributed")
clusters = pytest.importorskip("odni_torch.execution.clusters")

CONFIG = "runs = 24\n[simulation]\nassets = 4\nlength = 500\nburn_in = 0\n[grids.a]\ncoupling = [1, 3]\n"
# Once two chunks are stored, the first worker to get here kills itself. Later calls wait to be released.
METHOD = """
import os, signal, time
from pathlib import Path

def score(y):
    if Path("armed").exists() and len(list(Path("out").rglob("*.npz"))) >= 2:
        try:
            os.mkdir("worker-killed")
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            while Path("hold").exists():
                time.sleep(0.02)
    time.sleep(0.1 if Path("armed").exists() else 0)
    with open("done", "a") as log:
        log.write("x" * len(y))
    return (y[:, 1:].mT @ y[:, :-1]).abs()
"""
COMMAND = ["run", "study.toml", "--methods", "odni,mortal:score", "--device", "cpu", "--no-figures"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_killed_workers_and_drivers_change_no_number(odni_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "study.toml").write_text(CONFIG)
    (tmp_path / "mortal.py").write_text(METHOD)
    assert odni_command(*COMMAND, "--out", "plain")[0] == 0

    for flag in ("armed", "hold"):
        (tmp_path / flag).touch()
    on_cluster = [*COMMAND, "--out", "out", "--workers", "2"]
    with subprocess.Popen([sys.executable, "-m", "odni_torch", *on_cluster]) as driver:
        try:
            wait_for(lambda: (tmp_path / "worker-killed").exists() or driver.poll() is not None)
            family = psutil.Process(driver.pid).children(recursive=True)
            ports = psutil.Process(driver.pid).net_connections()
        finally:
            driver.send_signal(signal.SIGKILL)
    assert {port.laddr.ip for port in ports} == {"127.0.0.1"}
    wait_for(lambda: not any(alive(process) for process in family))
    assert not (tmp_path / "out" / "runs.csv").exists()

    # The restarted driver loses a worker too, this time with chunks still to run.
    (tmp_path / "worker-killed").rmdir()
    for flag in ("hold", "done"):
        (tmp_path / flag).unlink()
    environment = dict(os.environ)
    assert odni_command(*on_cluster)[0] == 0
    assert (tmp_path / "worker-killed").exists()
    assert len((tmp_path / "done").read_text()) < 48
    assert dict(os.environ) == environment
    pd.testing.assert_frame_equal(pd.read_csv("out/runs.csv"), pd.read_csv("plain/runs.csv"), rtol=1e-9)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def tls_cluster(tmp_path_factory):
    """The options that reach a running cluster, whose worker is a thread of this process."""
    security, folder = distributed.Security.temporary(), tmp_path_factory.mktemp("tls")
    pems = {
        "tls_ca": security.tls_ca_file,
        "tls_cert": security.tls_client_cert,
        "tls_key": security.tls_client_key,
    }
    for name, text in pems.items():
        (folder / name).write_text(text)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tls://",
        security=security,
        dashboard_address=None,
        scheduler_kwargs=quiet,
    ) as cluster:
        yield WorkerOptions(scheduler=cluster.scheduler_address, **{name: folder / name for name in pems})


def test_a_running_tls_cluster_gives_the_same_numbers_and_keeps_running(tls_cluster):
    study = {"runs": 6, "simulation": {"assets": 4, "length": 400}, "methods": ["odni", lambda y: y.mT @ y]}
    expected = monte_carlo(**study).runs
    for _ in range(2):
        pd.testing.assert_frame_equal(monte_carlo(workers=tls_cluster, **study).runs, expected, rtol=1e-9)


def test_workers_change_no_draw_of_the_users_generator(tls_cluster):
    def noise(runs, generator):
        return torch.randn(runs, 50, 3, generator=generator), torch.rand(
            runs, 3, 3, generator=generator
        ) < 0.5

    study = {"runs": 70, "generator": noise, "methods": ["var"]}
    pd.testing.assert_frame_equal(monte_carlo(workers=tls_cluster, **study).runs, monte_carlo(**study).runs)


def test_an_error_on_a_worker_reaches_the_user(tls_cluster):
    with pytest.raises(InputError, match="needs about"):
        monte_carlo(workers=tls_cluster, memory="2MB")


def test_a_scheduler_that_does_not_answer_is_one_message(monkeypatch):
    monkeypatch.setattr(clusters, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot use the scheduler"):
            monte_carlo(workers=WorkerOptions(scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}"))


def test_cpu_workers_share_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    environments, compute = clusters.share_machine(4, ComputeOptions(device="cpu", memory="2GB"))
    assert [each["OMP_NUM_THREADS"] for each in environments] == ["2"] * 4
    assert compute.memory == "500000000"


# Each worker imports this script, and notes which card it could see by then.
SCRIPT = """
import os
from pathlib import Path

if __name__ == "__main__":
    from odni_torch.execution import clusters

    with clusters._local_client([{"CUDA_VISIBLE_DEVICES": card} for card in "01"]):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0,1"
else:
    Path("sees " + os.environ["CUDA_VISIBLE_DEVICES"]).touch()
"""


def test_a_worker_has_its_own_gpu_before_it_imports_the_users_script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True)
    assert sorted(path.name for path in tmp_path.glob("sees *")) == ["sees 0", "sees 1"]


def test_each_gpu_worker_sees_one_of_the_visible_gpus(monkeypatch):
    monkeypatch.setattr(clusters, "resolve_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    environments, _ = clusters.share_machine(2, ComputeOptions())
    assert [each["CUDA_VISIBLE_DEVICES"] for each in environments] == ["5", "3"]
    with pytest.raises(InputError, match="at most 2"):
        clusters.share_machine(3, ComputeOptions())
