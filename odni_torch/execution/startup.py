"""The one setting that has to be made before torch loads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SPIN = "GOMP_SPINCOUNT"


@contextmanager
def brief_spinning() -> Iterator[None]:
    """If torch loads within this block, its idle threads soon sleep. The environment is then left as it was.

    By default they spin for so long that one other busy program slows a fit tenfold, and OpenMP reads the setting
    only as it loads. A user's own setting stands.
    """
    if _SPIN in os.environ or "OMP_WAIT_POLICY" in os.environ:
        yield
        return
    os.environ[_SPIN] = "10000"
    try:
        yield
    finally:
        os.environ.pop(_SPIN, None)
