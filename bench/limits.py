"""What it takes to refuse a file that is past a limit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import LMPROF, Result, Setup, run

MAKER = Path(__file__).resolve().parents[1] / "tests/fuzz/make_oversized.py"


def time_refusal(*arguments: str | Path) -> tuple[float, float]:
    """CPU seconds, and peak megabytes. Linux counts this script's own memory as a least peak."""
    with subprocess.Popen([LMPROF, "report", *arguments], stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        message = process.stderr.read().decode()
        usage = os.wait4(process.pid, 0)[2]
    if "is past the limit of" not in message:
        raise SystemExit(f"{arguments[-1]} was not refused for a limit: {message}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def refusal_cost(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, MAKER, folder)
        trace = Path(folder) / "run.trace"
        for path in sorted(set(Path(folder).iterdir()) - {trace}):
            before: list[str | Path] = [trace, "--power"] if path.suffix == ".csv" else []
            seconds, megabytes = min(time_refusal(*before, path) for _ in range(3))
            yield Result(
                f"refusing {path.stem.replace('_', ' ')}",
                f"{seconds:.2f} s of CPU, {megabytes:.0f} MB",
                "1 s, 200 MB",
                seconds < 1 and megabytes < 200,
            )
