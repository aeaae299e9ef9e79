"""What the benchmarks share: recording, statistics, and the table of results."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUILD = Path(__file__).resolve().parents[1] / "build/release"
Samples = NDArray[np.float64]


@dataclass(frozen=True)
class Setup:
    releases: dict[str, Path]  # the bin folder of each llama.cpp release, newest first
    models: Path  # holds SHAPE.gguf
    tvm_python: Path


@dataclass(frozen=True)
class Recording:
    stdout: str
    stderr: str
    report: Any


@dataclass(frozen=True)
class Result:
    what: str
    figure: str
    target: str = ""
    met: bool = True


def record(command: Sequence[object], level: str = "kernel", by: str = "phase") -> Recording:
    def run(*words: object) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [str(word) for word in (BUILD / "bin/lmprof", *words)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode != 0:
            raise SystemExit(done.stderr[-2000:])
        return done

    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "bench.lmtrace"
        done = run("record", "-o", trace, "--level", level, "--", *command)
        report = json.loads(run("report", trace, "--format", "json", "--by", by).stdout)
    # Dropping an event is cheaper than recording it.
    if report["lost_events"] > 0:
        raise SystemExit(f"{report['lost_events']} events were lost, so the figures would mislead")
    return Recording(done.stdout, done.stderr, report)


def interquartile_mean(samples: Samples) -> float:
    """Ignores the samples that the machine's other work disturbed, in either direction."""
    quarter = len(samples) // 4
    return float(np.sort(samples)[quarter : len(samples) - quarter].mean())


def with_interval(
    samples: Samples, estimate: Callable[[Samples], float] = interquartile_mean
) -> tuple[float, float, float]:
    """The estimate, and the ends of its 95% bootstrap interval."""
    random = np.random.default_rng(0)
    again = [estimate(random.choice(samples, len(samples))) for _ in range(1000)]
    low, high = np.percentile(again, [2.5, 97.5])
    return estimate(samples), float(low), float(high)
