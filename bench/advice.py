"""Whether the first finding is the true cause, and claims the time that its remedy gives back."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from harness import LMPROF, Result, Setup, run
from slow_runs import Case, Run, cases, healthy_runs

# The tested build is for an old CPU, and the other says that nothing is wrong.
BESIDE_THE_POINT = ("cpu-features-unused", "at-memory-roofline")


def outcome(record: Run, phases: str = "") -> tuple[list[Any], float, Any]:
    """The findings, the milliseconds that count, and the report."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "run.lmtrace")
        ms = record(trace)
        report = json.loads(run(LMPROF, "report", trace, "--format", "json").stdout)
    if ms is None and phases == "between":
        stages = report["wait"]["stages"]
        ms = report["wall_time"]["total_ms"] - stages["loading"]
    elif ms is None:
        ms = sum(report["phases"].get(name, {"total_ms": 0})["total_ms"] for name in phases.split())
    return (
        [found for found in report["findings"] if found["id"] not in BESIDE_THE_POINT],
        ms,
        report,
    )


def recovered(case: Case, runs: int) -> Result:
    claimed, saved, first = [], [], 0
    for _ in range(runs):
        findings, before_ms, _ = outcome(case.slow, case.phases)
        saved.append(before_ms - outcome(case.mended, case.phases)[1])
        claimed.append(sum(found["cost_ms"] for found in findings if found["id"] == case.finding))
        first += bool(findings) and findings[0]["id"] == case.finding
    figure = f"first in {first} of {runs}; "
    figure += f"claimed {median(claimed):.0f} ms, recovered {median(saved):.0f}"
    is_near = abs(median(claimed) - median(saved)) <= median(saved) / 4
    return Result(
        f"{case.finding}, {case.what}",
        figure,
        "first, and within 25%",
        is_near and first > runs / 2,
    )


def advice(setup: Setup) -> Iterator[Result]:
    for case in cases(setup):
        yield recovered(case, max(1, round(3 * setup.effort)))


def healthy(setup: Setup) -> Iterator[Result]:
    """Whether a finding is true takes a reader, so they are listed."""
    for what, record in healthy_runs(setup):
        findings, _, report = outcome(record)
        decode = {
            part["part"]: part["percent_of_ops"]
            for part in report["parts"]
            if part["phase"] == "decode"
        }
        placed = 100 - decode.get("other", 0)
        found = "; ".join(f"{each['id']}: {each['message']}" for each in findings) or "no finding"
        yield Result(
            what,
            f"{placed:.1f}% of decode's ops in a part; {found}",
            "97%",
            bool(decode) and placed >= 97,
        )
