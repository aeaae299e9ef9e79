"""Whether ten times the requests, segments, processes, threads or names take ten times as long."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, LMPROF, Result, Setup, run
from traces import cost_of

# The smaller count of each. Reading that takes many times as long as starting lmprof does.
COUNTS = {
    "requests": 1000,
    "segments": 300,
    "processes": 300,
    "threads": 600,
    "phases": 1500,
    "markers": 15_000,
    "kernels": 1500,
}
MOST_GROWTH = 11


def choices(command: str, flag: str) -> list[str]:
    """From the command's help, so that a new format or table is measured too."""
    text = " ".join(run(LMPROF, command, "--help").stdout.split())
    found = re.search(rf"{flag} [A-Z]+ [^:]*: ([a-z, ]+)\.", text)
    assert found, f"`lmprof {command} --help` lists no values of {flag}"
    return found[1].split(", ")


def commands() -> list[str]:
    return [
        *(f"report TRACE --format {name}" for name in choices("report", "--format")),
        *(f"report TRACE --by {name}" for name in choices("report", "--by")),
        "report TRACE --phase decode",
        "report TRACE --segment 1",
        "report TRACE --tokens 0:10",
        "report TRACE --time 0:0.1",
        "report TRACE --request 1",
        *(f"export TRACE --to {name}" for name in choices("export", "--to")),
        "diff TRACE COPY",
        "predict TRACE --generate 8",
    ]


def cpu_seconds(command: str, trace: Path) -> float:
    paths = {"TRACE": trace, "COPY": trace.with_suffix(".copy")}
    words = [paths.get(word, word) for word in command.split()]
    return cost_of([*words, "-o", trace.with_suffix(".out")])[0]


def growth_of(command: str, small: Path, large: Path) -> float:
    """The two sides take turns on one core, so that whatever slows the machine slows both alike."""

    def mean_seconds(trace: Path, runs: int) -> float:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # of this thread and its children
        return sum(cpu_seconds(command, trace) for _ in range(runs)) / runs

    with ThreadPoolExecutor(2) as pool:
        of_small, of_large = pool.map(mean_seconds, (small, large), (10, 1))
    return of_large / of_small


def scaling_of(kind: str) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder) / "small.lmtrace", Path(folder) / "large.lmtrace"
        for trace, count in ((small, COUNTS[kind]), (large, 10 * COUNTS[kind])):
            run(BUILD / "bench/scaled_trace", kind, count, trace)
            trace.with_suffix(".copy").write_bytes(trace.read_bytes())
        growths = sorted((growth_of(command, small, large), command) for command in commands())
    most = growths[-1][0]
    figure = f"median {growths[len(growths) // 2][0]:.1f} x, at most {most:.1f} x"
    what = f"{10 * COUNTS[kind]} {kind} against {COUNTS[kind]}, {len(growths)} commands"
    yield Result(what, figure, f"{MOST_GROWTH} x", most <= MOST_GROWTH)
    for growth, command in growths[:-4:-1]:
        if growth > MOST_GROWTH:
            yield Result(f"  {command}", f"{growth:.1f} x")


def scaling(_: Setup) -> Iterator[Result]:
    for kind in COUNTS:
        yield from scaling_of(kind)


if __name__ == "__main__":  # needs no engine: python bench/scaling.py [KIND...]
    for each in sys.argv[1:] or COUNTS:
        for result in scaling_of(each):
            print(f"{result.what:<54} {result.figure}", flush=True)
