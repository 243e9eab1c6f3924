"""Test and time the GPU path within eight minutes: `python scripts/gpu.py`, in a clone, wherever torch is.

Packages that this Python lacks go into build/gpu-packages, so its own stay as they are. The tests' outcome and the
benchmarks go into one file, under the card's name. A part that fails or runs out of time is recorded as such, and
the rest go on.
"""

import argparse
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ROOT / "build" / "gpu-packages"
# What the GPU tests and benchmarks import beside torch and its own needs, and the package that holds each.
_MODULES = "hypothesis jaxtyping narwhals numba pandas psutil pyarrow pydantic pytest scipy statsmodels tqdm"
NEEDED = {name: name for name in _MODULES.split()} | {"lazy_loader": "lazy-loader", "sklearn": "scikit-learn"}
TESTS = ["-m", "pytest", "-m", "gpu", "-q", "--tb=line", "-p", "no:cacheprovider"]
BENCHMARKS = ["card.study", "card.stocks", "card.indices"]
# The most seconds that each part may take. Together they stay under eight minutes.
INSTALL_LIMIT, TESTS_LIMIT, BENCHMARK_LIMIT = 60, 180, 75


def run(arguments, limit):
    """What a part printed, with how it ended; and whether it succeeded."""
    start, environment = time.monotonic(), os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{PACKAGES}"}
    command = [sys.executable, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run(command, cwd=ROOT, env=environment, timeout=limit, **pipes)
    except subprocess.TimeoutExpired as late:
        return f"{(late.stdout or b'').decode(errors='replace')}\nStopped after {limit} s.", False
    ending = f"Ended with status {done.returncode} after {time.monotonic() - start:.0f} s."
    return f"{done.stdout.decode(errors='replace')}\n{ending}", done.returncode == 0


def install_missing(wheels):
    """Fetch the `NEEDED` packages that are absent, from the folder `wheels` if one is given."""
    sys.path.append(str(PACKAGES))
    if not (missing := [package for module, package in NEEDED.items() if find_spec(module) is None]):
        return
    source = ["--no-index", "--find-links", str(wheels.resolve())] if wheels else ["--retries", "1"]
    command = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--target",
        str(PACKAGES),
        *source,
        *missing,
    ]
    printed, succeeded = run(command, INSTALL_LIMIT)
    if not succeeded:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        download = (
            f"pip download --only-binary :all: --python-version {version} -d wheels {' '.join(missing)}"
        )
        sys.exit(f"{printed}\nWith no network here, run `{download}` elsewhere, and pass --wheels wheels.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", default="cuda", help="cpu tries the script itself, at a hundredth of the size"
    )
    parser.add_argument("--out", type=Path, default=Path("gpu-figures.md"))
    parser.add_argument("--wheels", type=Path, help="a folder with the missing packages, for use offline")
    arguments = parser.parse_args()

    import torch

    if arguments.device != "cpu" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA device.")
    card = "No GPU" if arguments.device == "cpu" else torch.cuda.get_device_name(arguments.device)
    install_missing(arguments.wheels)
    parts = {"Tests": (TESTS, TESTS_LIMIT)} | {
        name: (["scripts/bench.py", name, "--device", arguments.device, "--here"], BENCHMARK_LIMIT)
        for name in BENCHMARKS
    }
    text, failed = f"# {card}, torch {torch.__version__}\n", []
    for name, (command, limit) in parts.items():
        printed, succeeded = run(command, limit)
        print(printed, flush=True)
        failed += [name] * (not succeeded)
        text += f"\n## {name}\n\n{printed}\n"
        arguments.out.write_text(text, encoding="utf-8")
    sys.exit(f"Failed: {', '.join(failed)}. See {arguments.out}." if failed else 0)


if __name__ == "__main__":
    main()
