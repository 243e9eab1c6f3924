import os
import subprocess
import sys

MODULE = """
from odni_torch.execution.kernels import kernel

@kernel()
def twice(x):
    return 2 * x
"""


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "loops.py").write_text(MODULE)
    # Files stand where the folders would go, which stops even the superuser.
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import loops; print(loops.twice(21))"
    ran = subprocess.run([sys.executable, "-c", code], env=os.environ | home, capture_output=True, check=True)
    assert ran.stdout.strip() == b"42"
