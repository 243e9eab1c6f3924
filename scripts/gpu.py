"""Test and time the GPU path within eight minutes: `python scripts/gpu.py`, in a clone. It needs no install.

The tests' outcome and the benchmarks go into one file, under the card's name. A part that fails or runs out of
time is recorded as such, and the rest go on.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Each part's arguments, and the most seconds that it may take. Together they stay under eight minutes.
TESTS = (["-m", "pytest", "-m", "gpu", "-q", "--tb=line", "-p", "no:cacheprovider"], 180)
BENCHMARKS = {"card.study": 90, "card.stocks": 90, "card.indices": 90}


def run(arguments, limit):
    """What a part printed, with how it ended; and whether it succeeded."""
    start, environment = time.monotonic(), os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run(command, cwd=ROOT, env=environment, timeout=limit, **pipes)
    except subprocess.TimeoutExpired as late:
        return f"{(late.stdout or b'').decode(errors='replace')}\nStopped after {limit} s.", False
    ending = f"Ended with status {done.returncode} after {time.monotonic() - start:.0f} s."
    return f"{done.stdout.decode(errors='replace')}\n{ending}", done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", default="cuda", help="cpu tries the script itself, at a hundredth of the size"
    )
    parser.add_argument("--out", type=Path, default=Path("gpu-figures.md"))
    arguments = parser.parse_args()

    import torch

    if arguments.device != "cpu" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA device.")
    card = "No GPU" if arguments.device == "cpu" else torch.cuda.get_device_name(arguments.device)
    parts = {"Tests": TESTS} | {
        name: (["scripts/bench.py", name, "--device", arguments.device, "--here"], limit)
        for name, limit in BENCHMARKS.items()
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
