"""How large a trace is, and how fast it is read."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, LMPROF, Result, Setup, run

SPANS = 100_000_000


def record_answer(setup: Setup, trace: Path, shape: str, threads: int) -> None:
    engine = setup.completion(shape, "-n", 128 if shape == "135m" else 448, "-t", threads)
    run(LMPROF, "record", "-o", trace, "--level", "kernel", "--", *engine)


def spans_in(report: str) -> int:
    return sum(k["count"] * len(k["threads"]) for k in json.loads(report)["kernels"])


def trace_size(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "run.lmtrace"
        for shape in ("135m", "tiny"):
            for threads in (1, 2):
                record_answer(setup, trace, shape, threads)
                size = trace.stat().st_size / spans_in(
                    run(LMPROF, "report", trace, "--format", "json").stdout
                )
                what = f"the whole trace, {shape}, {threads} thread(s)"
                yield Result(what, f"{size:.2f} bytes a kernel span and thread", "2.5", size <= 2.5)


def time_report(trace: Path) -> tuple[float, float, int]:
    """CPU seconds, peak megabytes and the spans counted, of the quickest of three runs."""
    output, runs = trace.with_suffix(".json"), []
    for _ in range(3):
        with subprocess.Popen([LMPROF, "report", trace, "-o", output]) as process:
            usage = os.wait4(process.pid, 0)[2]
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6))
    return (*min(runs), spans_in(output.read_text()))


def report_speed(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        real, long = Path(folder) / "real.lmtrace", Path(folder) / "long.lmtrace"
        for threads in (1, 2):
            record_answer(setup, real, "135m", threads)
            runs = []
            for wanted in (SPANS // 10, SPANS):
                written = int(run(BUILD / "bench/repeat_trace", real, long, wanted).stdout)
                runs.append(time_report(long))
                if runs[-1][2] != written:
                    raise SystemExit(f"the report counts {runs[-1][2]} spans of {written}")
            (short_seconds, _, short_spans), (seconds, megabytes, spans) = runs
            rate = spans / seconds / 1e6
            what = f"report on {spans / 1e6:.0f} million spans, 135m, {threads} thread(s)"
            yield Result(what, f"{rate:.1f} million a second", "20", rate >= 20)
            yield Result(
                "  its peak resident memory", f"{megabytes:.0f} MB", "256 MB", megabytes < 256
            )
            growth = 10 * (seconds / spans) / (short_seconds / short_spans)
            yield Result(
                "  its time, against a tenth of the length", f"{growth:.1f} x", "10 x", growth <= 10
            )
