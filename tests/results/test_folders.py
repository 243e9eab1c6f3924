"""A folder holds one whole result, and nothing of the user's is lost."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import odni_torch as odni
from odni_torch.results import folders

RELEASED = Path(__file__).resolve().parents[1] / "released" / "folders"
FORMAT_2 = RELEASED.with_name("format_2")
RETURNS = odni.demo_market()[0].iloc[:900, [0, 3, 4, 8]].set_axis(list("ABCD"), axis=1)
QUICK = ["--surrogates", 0, "--bootstrap", 0]


@pytest.fixture(scope="module")
def first():
    return odni.infer(RETURNS, groups=dict(zip("ABCD", "xxyy", strict=True)))


@pytest.fixture(scope="module")
def second():
    return odni.infer(RETURNS.iloc[:, :3])


@pytest.fixture
def prices(tmp_path):
    (tmp_path / "private").mkdir()
    (100 * np.exp(RETURNS.cumsum())).to_csv(tmp_path / "private" / "prices.csv")
    return tmp_path / "private" / "prices.csv"


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def listed(folder):
    return {*json.loads((folder / "run.json").read_text())["files"], "run.json"}


def files(folder):
    return {name for name, content in contents(folder).items() if content is not False}


@pytest.mark.parametrize("name", ["weights.csv", "nodes.csv", "run.json", "report.html", "network.npz"])
def test_a_users_own_file_is_refused_before_the_work(odni_command, prices, tmp_path, name):
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    status, _, message = odni_command("infer", prices.with_name("absent.csv"), "--out", tmp_path)
    assert (status, contents(tmp_path)) == (2, before)
    assert name in message


def test_a_table_that_the_user_edited_is_theirs(first, second, tmp_path):
    first.save(tmp_path)
    (tmp_path / "groups.csv").write_text("mine")
    second.save(tmp_path)
    assert (tmp_path / "groups.csv").read_text() == "mine"
    (tmp_path / "nodes.csv").write_text("mine")
    with pytest.raises(odni.InputError, match=r"nodes\.csv would be replaced"):
        first.save(tmp_path)


def test_a_rerun_leaves_nothing_of_the_earlier_result(odni_command, first, prices, tmp_path):
    out = tmp_path / "out"
    first.save(out)
    first.report(out / "report.html")
    first.save_figures(out / "figures", "svg")
    assert {"groups.csv", "report.html", "figures/network.svg"} <= listed(out) == files(out)
    (out / "notes.txt").write_text("mine")

    assert odni_command("validate", prices, "--out", out, *QUICK)[0] == 0
    assert files(out) == listed(out) | {"notes.txt"}
    assert not {"figures", "groups.csv", "network.npz"} & set(contents(out))
    assert isinstance(odni.load(out), odni.Validation)
    assert isinstance(odni.load(out / "network"), odni.Network)
    first.save(out)
    assert set(contents(out)) == listed(out) | {"notes.txt"}


@pytest.mark.parametrize(
    "kind", ["network", "validation", "prediction", "walk_forward", "monte_carlo", "forecast"]
)
def test_a_released_folder_is_replaced_whole(second, tmp_path, kind):
    out = shutil.copytree(RELEASED / kind, tmp_path / "out")
    (out / "figures").mkdir()
    for name in ("report.html", "figures/link.png", "figures/mine.png"):
        (out / name).write_text("earlier")
    second.save(out)
    assert files(out) == listed(out) | {"figures/mine.png"}


def test_no_other_result_replaces_a_monitors_history(second, tmp_path):
    out = shutil.copytree(RELEASED / "monitor", tmp_path / "out")
    with pytest.raises(odni.InputError, match="monitor's history"):
        second.save(out)
    assert contents(out) == contents(RELEASED / "monitor")


def test_an_input_in_the_folder_survives(odni_command, tmp_path):
    out = shutil.copytree(RELEASED / "simulation", tmp_path / "out")
    RETURNS.to_csv(out / "returns.csv")
    for _ in range(2):
        assert odni_command("infer", out / "returns.csv", "--out", out)[0] == 0
        assert files(out) == listed(out) | {"returns.csv"}


def test_a_folder_is_read_without_its_own_output(odni_command, prices):
    runs = [odni_command("infer", prices.parent, "--out", prices.parent, "--json") for _ in range(2)]
    assert runs[0][0] == runs[1][0] == 0
    assert json.loads(runs[0][1])["inputs"] == json.loads(runs[1][1])["inputs"]


@pytest.mark.parametrize("locked", ["channels.csv", "weights.csv", "groups.csv", "run.json"])
def test_one_locked_file_leaves_the_earlier_result_whole(first, second, tmp_path, monkeypatch, locked):
    first.save(tmp_path)
    before = contents(tmp_path)

    def guarded(action):
        def act(*paths, **keywords):
            if tmp_path / locked in map(Path, paths):
                raise PermissionError(13, "Permission denied", str(tmp_path / locked))
            return action(*paths, **keywords)

        return act

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    with pytest.raises(odni.InputError, match=f"{locked} cannot be replaced"):
        second.save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_failed_report_leaves_the_earlier_result_whole(
    odni_command, first, prices, tmp_path, monkeypatch, failure
):
    first.save(tmp_path)
    before = contents(tmp_path)

    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(odni.Result, "report", fail)
    with suppress(MemoryError):
        assert odni_command("infer", prices, "--out", tmp_path)[0] == 130
    assert contents(tmp_path) == before


def test_a_run_killed_as_its_files_move_is_undone(first, tmp_path):
    first.save(tmp_path)
    before = contents(tmp_path)
    code = """
import os, sys
from odni_torch.results import folders
move = folders._move
folders._move = lambda path, to: os._exit(9) if to.name == "run.json" else move(path, to)
with folders.replacing(sys.argv[1], {"kind": "dag", "format_version": 2, "versions": {"odni_torch": ""}}) as new:
    for name in ("edges.csv", "arcs.csv"):
        (new / name).write_text("half")
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 9
    assert contents(tmp_path) != before
    assert odni.load(tmp_path).finding() == first.finding()
    assert contents(tmp_path) == before


def test_stages_of_dead_runs_go_and_those_of_live_ones_stay(first, second, tmp_path):
    for name in (f".odni-{os.getpid()}-0123abcd", ".odni-k2_x81ab"):
        (tmp_path / name).mkdir()
    first.save(tmp_path)
    with second.saving(tmp_path) as stage, ThreadPoolExecutor(1) as pool:
        assert pool.submit(odni.load, tmp_path).result().finding() == first.finding()
        assert list(tmp_path.glob(".odni-*")) == [stage.parent]
    assert set(contents(tmp_path)) == listed(tmp_path)


def test_writers_take_turns(tmp_path):
    """Each adds one to a count that it has read, as a monitor adds a day to its history."""
    count = tmp_path / "count"
    count.write_text("0")

    def add_one(_):
        with folders.locked(tmp_path):
            before = int(count.read_text())
            with folders.adding(tmp_path) as stage:
                (stage / count.name).write_text(str(before + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert contents(tmp_path) == {"count": b"40"}


def test_adding_tables_to_a_result_waits_for_whoever_is_replacing_it(first, tmp_path, monkeypatch):
    """Both rewrite run.json, so one could undo the other's list of files."""
    first.save(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(folders, "_PATIENCE", 0)
    with (
        ThreadPoolExecutor(1) as pool,
        folders.locked(tmp_path),
        pytest.raises(odni.InputError, match="another odni run"),
    ):
        pool.submit(first.save_latex, tmp_path / folders.LATEX).result()
    assert contents(tmp_path) == before


def test_a_lock_holds_against_another_process_until_that_is_killed(first, tmp_path, monkeypatch):
    code = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    command = [sys.executable, "-c", code, tmp_path / ".odni.lock"]
    monkeypatch.setattr(folders, "_PATIENCE", 0.1)
    monkeypatch.setattr(folders, "_SILENT_WAIT", 0)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with (
            pytest.warns(odni.OdniWarning, match="Waiting"),
            pytest.raises(odni.InputError, match="another odni run"),
        ):
            first.save(tmp_path)
        holder.kill()
    first.save(tmp_path)
    assert set(contents(tmp_path)) == listed(tmp_path)


def test_no_other_result_replaces_a_saved_model(tmp_path):
    out = shutil.copytree(FORMAT_2 / "risk_model", tmp_path / "out")
    with pytest.raises(odni.InputError, match="a saved risk model"):
        odni.load(FORMAT_2 / "prediction").save(out)
    assert contents(out) == contents(FORMAT_2 / "risk_model")
    odni.load(FORMAT_2 / "risk_model_controls").save(out)


def test_a_saved_model_is_kept_without_its_run_json_too(first, tmp_path):
    shutil.copy(FORMAT_2 / "risk_model" / "risk_model.npz", tmp_path)
    with pytest.raises(odni.InputError, match="a saved risk model"):
        first.save(tmp_path)
    assert odni.load(tmp_path).kind == "risk_model"


def test_an_edited_latex_table_of_a_result_is_not_replaced(first, second, tmp_path):
    first.save(tmp_path)
    table = first.save_latex(tmp_path / "latex")[0]
    table.write_text("with my headings")
    second.save(tmp_path)
    with pytest.raises(odni.InputError, match="was edited"):
        second.save_latex(tmp_path / "latex")
    assert table.read_text() == "with my headings"


def test_a_folder_of_a_newer_format_is_not_replaced(first, tmp_path):
    first.save(tmp_path)
    header = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(header | {"format_version": first.format_version + 1}))
    before = contents(tmp_path)
    with pytest.raises(odni.InputError, match="newer release"):
        first.save(tmp_path)
    assert contents(tmp_path) == before


def test_an_edited_report_is_not_replaced(odni_command, first, second, prices, tmp_path):
    report = tmp_path / "out" / "report.html"
    first.save(report.parent)
    first.report(report)
    report.write_text("with my comments")
    second.save(report.parent)
    with pytest.raises(odni.InputError, match="was edited"):
        second.report(report)
    status, _, message = odni_command("infer", prices, "--out", report.parent)
    assert (status, report.read_text()) == (2, "with my comments")
    assert "report.html would be replaced" in message


def test_an_unwritable_folder_is_found_before_the_work(odni_command, tmp_path, monkeypatch):
    def refuse(path, *_):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(os, "mkdir", refuse)
    status, _, message = odni_command("infer", tmp_path / "absent.csv", "--out", tmp_path / "out")
    assert status == 2
    assert "cannot write here" in message


def test_a_refused_command_leaves_no_folder(odni_command, tmp_path):
    assert odni_command("infer", tmp_path / "absent.csv", "--out", tmp_path / "a" / "b")[0] == 2
    assert contents(tmp_path) == {}


def test_files_are_staged_with_ordinary_rights(tmp_path):
    (tmp_path / "plain").mkdir()
    with folders.adding(tmp_path) as stage:
        assert stage.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_list_of_files_cannot_reach_outside_its_folder(second, tmp_path):
    second.save(tmp_path / "out")
    (tmp_path / "report.html").write_text("mine")
    header = json.loads((tmp_path / "out" / "run.json").read_text())
    header["files"] |= {"../report.html": "", str(tmp_path / "report.html"): ""}
    (tmp_path / "out" / "run.json").write_text(json.dumps(header))
    second.save(tmp_path / "out")
    assert (tmp_path / "report.html").exists()


def test_no_file_names_the_inputs_folder(odni_command, prices, tmp_path):
    groups = prices.with_name("sectors.csv")
    groups.write_text("asset,sector\nA,x\nB,x\nC,y\nD,y\n")
    assert odni_command("infer", prices, "--groups", groups, "--out", tmp_path / "out")[0] == 0
    written = contents(tmp_path / "out")
    assert b"prices.csv" in written["run.json"]
    assert [name for name, content in written.items() if tmp_path.name.encode() in content] == []


def test_non_latin_names_print_on_a_cp1252_console(tmp_path):
    RETURNS.rename(columns={"A": "日経"}).to_csv(tmp_path / "returns.csv")
    command = [sys.executable, "-m", "odni_torch", "inspect", tmp_path / "returns.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0
    assert rb"\u65e5" in done.stdout
