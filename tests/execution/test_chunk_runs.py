import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from odni_torch.errors import InputError
from odni_torch.execution.executors import Pool, open_executor, run_chunks
from odni_torch.execution.stores import ChunkStore
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions


def squares(store, size, stop_at=None):
    """The squares of 0..19, and the items that had to be worked out."""
    worked = []

    def work(items):
        if stop_at in items.tolist():
            raise KeyboardInterrupt
        worked.extend(items.tolist())
        return {"square": items**2}

    with open_executor() as pool:
        return run_chunks(work, pool.chunks(range(20), size), pool, store)["square"].tolist(), worked


@pytest.fixture
def half_done(tmp_path):
    store = ChunkStore(tmp_path / "chunks", {"seed": 0})
    with pytest.raises(KeyboardInterrupt):
        squares(store, 5, stop_at=12)
    return store


def test_a_job_resumes_with_another_chunk_size(half_done):
    assert squares(half_done, 3) == ([k * k for k in range(20)], list(range(10, 20)))
    assert squares(half_done, 7) == ([k * k for k in range(20)], [])


def test_another_job_sees_none_of_the_chunks(half_done):
    assert squares(ChunkStore(half_done.folder.parent, {"seed": 1}), 5)[1] == list(range(20))


@pytest.mark.parametrize("keep", [0, 3, 200])
def test_a_damaged_chunk_is_done_again(half_done, keep):
    first = min(half_done.folder.glob("*.npz"))
    first.write_bytes(first.read_bytes()[:keep])
    assert squares(half_done, 5) == ([k * k for k in range(20)], [*range(5), *range(10, 20)])


def test_overlapping_chunks_from_two_drivers_count_once(half_done):
    half_done.put(np.arange(8, 14), {"square": np.arange(8, 14) ** 2})
    assert squares(half_done, 5)[0] == [k * k for k in range(20)]


def test_a_pickled_chunk_is_never_loaded(half_done):
    np.savez(half_done.folder / "zz.npz", square=np.array([{}], dtype=object), __items__=[19])
    assert 19 in squares(half_done, 5)[1]


def test_chunks_have_a_plain_files_rights(half_done):
    (plain := half_done.folder / "plain").touch()
    assert {path.stat().st_mode for path in half_done.folder.glob("*.npz")} == {plain.stat().st_mode}


def test_clearing_removes_what_a_killed_job_left_half_written(half_done):
    other = half_done.folder.with_name("other job")
    other.mkdir()
    for process in (2**22 + 1, os.getpid()):
        (other / f"000000000-5.{process}.partial").touch()
    half_done.clear()
    assert [path.name for path in other.iterdir()] == [f"000000000-5.{os.getpid()}.partial"]


def test_clearing_leaves_other_files(half_done):
    note = half_done.folder.parent / "note.txt"
    note.write_text("mine")
    half_done.clear()
    assert list(note.parent.iterdir()) == [note]


@given(start=st.integers(0, 50), total=st.integers(0, 300), size=st.integers(1, 80), remote=st.booleans())
def test_chunks_cover_the_items_once_within_the_size(start, total, size, remote):
    pool = Pool(ComputeOptions(), 2, Pool(ComputeOptions()) if remote else None)
    chunks = pool.chunks(range(start, start + total), size)
    assert [item for chunk in chunks for item in chunk] == list(range(start, start + total))
    assert all(1 <= len(chunk) <= size for chunk in chunks)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers is 0"),
        ({"scheduler": "http://127.0.0.1:1"}, "not an address"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"scheduler": "tls://127.0.0.1:1", "tls_ca": __file__}, "both tls_ca and tls_cert"),
        ({"scheduler": "tcp://127.0.0.1:1", "tls_ca": __file__, "tls_cert": __file__}, "tls://"),
        ({"scheduler": "tls://127.0.0.1:1", "tls_ca": "absent.pem", "tls_cert": __file__}, "absent.pem"),
    ],
)
def test_bad_worker_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        WorkerOptions(**options)
