"""Whether following a finding's advice gives back the time that the finding claims."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from harness import ROOT, Result, Setup, record

RUNS = 5
ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


def recovered(
    finding: str, phase: str | None, before: Callable[[], Any], after: Callable[[], Any]
) -> Result:
    """Without a phase, the time is the whole run's."""
    claimed, saved, left = [], [], 0
    for _ in range(RUNS):
        slow, mended = before(), after()
        claimed.append(sum(f["cost_ms"] for f in slow["findings"] if f["id"] == finding))
        left += any(f["id"] == finding for f in mended["findings"])
        saved.append(ms_in(slow, phase) - ms_in(mended, phase))
    figure = f"claimed {median(claimed):.0f} ms, recovered {median(saved):.0f} ms"
    is_near = abs(median(saved) - median(claimed)) <= median(claimed) / 3
    if left:
        figure += f"; still found in {left} runs"
    return Result(finding, figure, "within a third, then gone", is_near and left < RUNS / 2)


def ms_in(report: Any, phases: str | None) -> float:
    if phases is None:
        return float(report["duration_ms"])
    return float(sum(report["phases"][name]["total_ms"] for name in phases.split()))


def healthy_run(setup: Setup) -> Iterator[Result]:
    python = setup.native_library.parents[5] / "bin/python"  # of the environment that holds it
    driver = [python, ROOT / "tests/e2e/python_driver.py", "generate"]
    report = record([*driver, setup.models / "135m.gguf", 32]).report
    found = sorted({finding["id"] for finding in report["findings"]} - {"at-memory-roofline"})
    yield Result("faults found in a native build", ", ".join(found) or "none", "none", not found)


def advice(setup: Setup) -> Iterator[Result]:
    def llama(shape: str, *options: object, pinned: bool = False) -> Callable[[], Any]:
        command = [*(ONE_CPU if pinned else []), *setup.completion(shape, *options)]
        return lambda: record(command).report

    def with_neighbour(run: Callable[[], Any]) -> Any:
        with subprocess.Popen(
            [*ONE_CPU, "timeout", "60", sys.executable, "-c", "while True: pass"]
        ) as neighbour:
            try:
                return run()
            finally:
                neighbour.terminate()

    options = ["-n", 16, "-t", 1]
    yield recovered(
        "slow-sampling",
        "sampling",
        llama("wide", *options, "--top-k", 0),
        llama("wide", *options, "--top-k", 40),
    )
    alone = llama("tiny", "-n", 400, "-t", 1, pinned=True)
    yield recovered("competing-load", None, lambda: with_neighbour(alone), alone)
    yield recovered(
        "oversubscribed", "prefill decode", llama("tiny", "-n", 400, "-t", 3, pinned=True), alone
    )
    # The generated vocabulary has a token for each byte, and adds four.
    short, enough = (
        llama("135m", "-n", 1, "-t", 1, "-p", "a" * (tokens - 4)) for tokens in (31, 32)
    )
    yield recovered("batch-cliff", "prefill", short, enough)
    yield from healthy_run(setup)
