"""llama-server for an hour with --keep: its space is bounded, and a stall is found with its op."""

import contextlib
import json
import random
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import BUILD, LMPROF, Result, Setup, run
from soak import FLAT_MB, read_report, serve_under_load

SECONDS = 3600
KEPT_SECONDS = 120
STALL_MS = 6000
SLOW_LAYER = 1
OLDER_MB = 100


def watch_size(folder: Path, done: threading.Event, sizes: list[float]) -> None:
    """Of the trace and of its next file together."""
    while not done.wait(0.01):
        with contextlib.suppress(FileNotFoundError):
            sizes[0] = max(sizes[0], sum(path.stat().st_size for path in folder.iterdir()) / 1e6)
            sizes[1] = max(sizes[1], (folder / "run.lmtrace").stat().st_size / 1e6)


def slowest_kernel(trace: Path, report: Any) -> Any:
    """Around the token that the overview names as its outlier."""
    outlier = next(each for each in report["wait"]["outliers"] if each["kind"] == "token")
    times = f"{outlier['begin_ms'] - 100:.0f}ms:{outlier['begin_ms'] + outlier['ms']:.0f}ms"
    window = json.loads(run(LMPROF, "report", trace, "--time", times, "--format", "json").stdout)
    return max(window["kernels"], key=lambda kernel: kernel["total_ms"], default=None)


def flight(setup: Setup) -> Iterator[Result]:
    seconds, kept_seconds = SECONDS * setup.effort, KEPT_SECONDS * setup.effort
    with tempfile.TemporaryDirectory() as name:
        folder, stall = Path(name), Path(name, "stall")
        trace = folder / "run.lmtrace"
        preload = f'export LD_PRELOAD="$LD_PRELOAD:{BUILD}/fixtures/libslow_op.so"; exec env "$@"'
        slow = (f"SLOW_LAYER={SLOW_LAYER}", f"SLOW_US={STALL_MS * 1000}", f"SLOW_FILE={stall}")
        flags = ("--keep", f"{kept_seconds:.0f}s", "--save-when", f"token>{STALL_MS * 3 // 4}ms")
        stall_s = random.uniform(0.1, 0.8) * seconds
        done, sizes = threading.Event(), [0.0, 0.0]
        threading.Thread(target=watch_size, args=(folder, done, sizes), daemon=True).start()
        timer = threading.Timer(stall_s, stall.touch)
        timer.daemon = True
        timer.start()
        timings, memory = serve_under_load(
            setup, trace, seconds, flags, ("sh", "-c", preload, "sh", *slow)
        )
        done.set()
        report, report_megabytes = read_report(trace)
        kernel = slowest_kernel(trace, report)

    what = f"llama-server, tiny, {seconds / 60:g} minutes, --keep {kept_seconds:.0f}s"
    yield Result(what, f"{len(timings)} requests")
    own = sum(timing["predicted_n"] for timing in timings)
    counted = report["phases"]["sampling"]["tokens"]
    yield Result("  tokens", f"{counted}", f"the server's {own}", counted == own)
    yield Result("  lost events", f"{report['lost_events']}", "0", report["lost_events"] == 0)
    figure = f"{sizes[1]:.1f} MB, and {sizes[0]:.1f} with its next file"
    yield Result("  the trace at its largest", figure, f"{OLDER_MB} MB", sizes[1] < OLDER_MB)
    used = [sample.recorder for sample in memory]
    yield Result(
        "  the recorder's memory after each quarter",
        ", ".join(f"{size:.1f}" for size in used) + " MB",
        f"+{FLAT_MB} MB in the second half",
        used[-1] - used[1] < FLAT_MB,
    )
    is_thinned_since = (
        report["kept_detail"] and report["kept_detail"][-1]["begin_ms"] > stall_s * 1e3
    )
    found = kernel and (kernel["op"], kernel["layer"], kernel["total_ms"] >= STALL_MS)
    yield Result(
        f"  a stall planted in minute {stall_s / 60:.0f}",
        f"{kernel['op']} of layer {kernel['layer']}, {kernel['total_ms']:.0f} ms"
        if kernel
        else "none",
        f"SWIGLU of layer {SLOW_LAYER}, {STALL_MS} ms",
        bool(is_thinned_since) and found == ("SWIGLU", SLOW_LAYER, True),
    )
    yield Result("  report's peak memory", f"{report_megabytes:.0f} MB")
