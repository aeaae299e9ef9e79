"""How fast a large Chrome trace is reported on, beside Python only parsing it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import LMPROF, Result, Setup

BYTES = 500_000_000
LAUNCHES_A_STEP = 400
KERNEL_US = 7


def slice_text(category: str, name: str, place: str, us: float, length: float, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
        f'    "ts": {us:.3f}, "dur": {length:.3f},\n    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def launch_text(number: int) -> str:
    """Two nested ops, a launch, its kernel and their arrow, laid out as Kineto writes them."""
    us, kind = 4909914216204.635 + 20.017 * number, number % 29
    host, gpu = '"pid": 2869, "tid": 2869', '"pid": 0, "tid": 7'
    ids = f'"External id": {number}, "Record function id": 0, "Ev Idx": {2 * number}'
    shapes = '"Input type": ["c10::Half", "c10::Half"], "Input Dims": [[32, 4096], [4096, 4096]]'
    kernel = f"void at::native::vectorized_elementwise_kernel<{kind}, at::native::Functor<float> >"
    launch = f'"External id": {number}, "cbid": 211, "correlation": {number}'
    work = (
        f'"External id": {number}, "queued": 0, "device": 0, "context": 1, "stream": 7, '
        f'"correlation": {number}, "registers per thread": 47, "shared memory": 0, '
        f'"blocks per SM": 8.000000, "warps per SM": 64.000000, "grid": [{kind + 1}, 1, 1], '
        '"block": [256, 1, 1], "est. achieved occupancy %": 63'
    )
    arrow = f'"id": {number}, "cat": "ac2g", "name": "ac2g"'
    text = (
        slice_text("cpu_op", "aten::linear", host, us, 15, f"{ids}, {shapes}")
        + slice_text("cpu_op", f"aten::op{kind}", host, us + 1, 12, f"{ids}, {shapes}")
        + slice_text("cuda_runtime", "cudaLaunchKernel", host, us + 3, 4.657, launch)
        + f'  {{\n    "ph": "s", {host}, "ts": {us + 3:.3f}, {arrow}\n  }},\n'
        + slice_text("kernel", kernel, gpu, us + 9, KERNEL_US, work)
        + f'  {{\n    "ph": "f", {gpu}, "ts": {us + 9:.3f}, {arrow}, "bp": "e"\n  }},\n'
    )
    if number % LAUNCHES_A_STEP == 0:
        step = "step[DECODE bs=32]"
        text += slice_text("user_annotation", step, host, us, 20 * LAUNCHES_A_STEP, ids)
    return text


def write_trace(path: Path) -> int:
    """Gives the number of kernels."""
    kernels = size = 0
    with path.open("w") as file:
        file.write('{\n  "schemaVersion": 1,\n  "traceEvents": [\n')
        while size < BYTES:
            size += file.write(launch_text(kernels))
            kernels += 1
        file.write('  {"name": "Record Window End", "ph": "i", "ts": 0}\n]}\n')
    return kernels


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds on the clock, and peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def import_speed(setup: Setup) -> Iterator[Result]:
    # It exits without freeing what it read, so that only the reading is timed.
    load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
    with tempfile.TemporaryDirectory() as folder:
        trace, output = Path(folder) / "trace.json", Path(folder) / "report.json"
        written = write_trace(trace)
        ours, pythons = [], []
        for _ in range(2):
            ours.append(measure(LMPROF, "report", trace, "-o", output))
            pythons.append(measure(sys.executable, "-c", load, trace))
        kernels = json.loads(output.read_text())["kernels"]
    count, total_ms = sum(k["count"] for k in kernels), sum(k["total_ms"] for k in kernels)
    if count != written or round(total_ms * 1000) != written * KERNEL_US:
        raise SystemExit(f"the report has {count} kernels of {written}, in {total_ms} ms")
    (seconds, megabytes), (python_seconds, python_megabytes) = min(ours), min(pythons)
    speed, share = python_seconds / seconds, megabytes / python_megabytes
    yield Result(
        "report on a 500 MB PyTorch trace, against json.load",
        f"{speed:.1f} x as fast ({seconds:.2f} s, {python_seconds:.2f} s)",
        "5 x",
        speed >= 5,
    )
    yield Result(
        "  its peak resident memory",
        f"{share:.0%} ({megabytes:.0f} MB, {python_megabytes:.0f} MB)",
        "25%",
        share <= 0.25,
    )
