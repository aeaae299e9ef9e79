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

ROOT = Path(__file__).resolve().parents[1]
FIXTURE_SOURCES = ROOT / "tests/fixtures"
BUILD = ROOT / "build/release"
LMPROF = BUILD / "bin/lmprof"
PROMPT = "Why is the sky blue?"
Samples = NDArray[np.float64]


@dataclass(frozen=True)
class Setup:
    releases: dict[str, Path]  # the bin folder of each llama.cpp release, newest first
    models: Path  # holds SHAPE.gguf
    tvm_python: Path
    torch_python: Path
    native_library: Path  # a libllama that was built for this machine
    tracy_library: Path
    effort: float  # multiplies the time that the noisy benchmarks take

    @property
    def newest(self) -> Path:
        return next(iter(self.releases.values()))

    @property
    def native_python(self) -> Path:
        """Of the environment that holds `native_library`."""
        return (
            next(path for path in self.native_library.parents if (path / "bin").exists())
            / "bin/python"
        )

    def completion(self, shape: str, *options: object) -> list[object]:
        program, model = self.newest / "llama-completion", self.models / f"{shape}.gguf"
        return [program, "-m", model, "-p", PROMPT, "-no-cnv", "--ignore-eos", "-c", 512, *options]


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


def run(*words: object, passing: Sequence[int] = (0,)) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [str(word) for word in words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode not in passing:
        raise SystemExit(done.stderr[-2000:])
    return done


def validate(stage: str, seconds: float, command: Sequence[object]) -> Any:
    flags = ["--format", "json", "--only", stage, "--budget", seconds]
    result = json.loads(run(LMPROF, "validate", *flags, "--", *command, passing=(0, 1)).stdout)
    for note in result["notes"]:
        print(f"  ({note})")
    return result


def record(
    command: Sequence[object],
    level: str = "kernel",
    by: str = "phase",
    launcher: Sequence[object] = (),
    flags: Sequence[object] = (),
) -> Recording:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "bench.lmtrace"
        done = run(
            *launcher, LMPROF, "record", "-o", trace, "--level", level, *flags, "--", *command
        )
        report = json.loads(run(LMPROF, "report", trace, "--format", "json", "--by", by).stdout)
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
