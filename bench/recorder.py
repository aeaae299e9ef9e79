"""What the recorder itself takes from the device, with a phone's worth of sensors."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, LMPROF, Result, Setup, run

SECONDS = 3


def write_phone(root: Path) -> None:
    files = {f"class/thermal/thermal_zone{zone}/temp": 45000 for zone in range(60)}
    for cpu, top in enumerate([1800] * 4 + [2400] * 3 + [3000]):
        for name in ("cpuinfo_max", "scaling_cur"):
            files[f"devices/system/cpu/cpu{cpu}/cpufreq/{name}_freq"] = top * 1000
    files |= {
        "class/kgsl/kgsl-3d0/gpuclk": 600_000_000,
        "class/kgsl/kgsl-3d0/gpu_busy_percentage": 5,
    }
    battery = "class/power_supply/battery"
    files |= {f"{battery}/current_now": 1_000_000, f"{battery}/voltage_now": 4_000_000}
    texts = {f"{battery}/status": "Discharging", "devices/system/cpu/online": "0-7"}
    for name, value in {**files, **texts}.items():
        (root / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "sys" / name).write_text(f"{value}\n")


def cpu_seconds(pid: int) -> float:
    """Of all its threads. The id is that of Linux's CPU clock for a process."""
    return time.clock_gettime((~pid << 3) | 2)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def loss_to_a_kill() -> Result:
    """How much of one long graph is missing from the trace when the recorder is killed."""
    engine = [BUILD / "fixtures/toy_engine", "open=libtoy_ggml.so", "nodes=400", "sleep=10000"]
    with tempfile.TemporaryDirectory() as scratch:
        words = (LMPROF, "record", "-o", f"{scratch}/trace", "--idle", 0, "--", *engine, "run=1")
        with subprocess.Popen(
            [str(word) for word in words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as parent:
            time.sleep(SECONDS)
            recorder = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
            killed_at = time.time_ns()
            os.kill(recorder, signal.SIGKILL)
        report = json.loads(run(LMPROF, "report", f"{scratch}/trace", "--format", "json").stdout)
    kept_ms = sum(kernel["total_ms"] for kernel in report["kernels"])
    lost_ms = (killed_at - report["start_unix_ns"]) / 1e6 - kept_ms
    return Result("lost when the recorder is killed", f"{lost_ms:.0f} ms", "1 s", lost_ms < 1000)


def recorder_cost(setup: Setup) -> Iterator[Result]:
    yield loss_to_a_kill()
    for shape in ("135m", "tiny"):
        engine = setup.completion(shape, "-t", 2, "--context-shift")
        with tempfile.TemporaryDirectory() as scratch:
            write_phone(Path(scratch))
            flags = ["-o", f"{scratch}/trace", "--idle", 0, "--duration", 10 * SECONDS + 1]
            with subprocess.Popen(
                [str(word) for word in (LMPROF, "record", *flags, "--", *engine)],
                env={**os.environ, "LMPROF_SENSOR_ROOT": scratch},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as parent:
                time.sleep(SECONDS)
                recorder = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
                before, early = cpu_seconds(recorder), peak_megabytes(recorder)
                time.sleep(9 * SECONDS)
                percent = 100 * (cpu_seconds(recorder) - before) / (9 * SECONDS)
                late = peak_megabytes(recorder)
        what = f"recorder, sensors on, {shape}, 2 threads"
        # A token of the tiny model is 30 times shorter than a real one's.
        target = ("1%", percent < 1) if shape == "135m" else ("", True)
        yield Result(what, f"{percent:.2f}% of a core", *target)
        yield Result("  its peak resident memory", f"{late:.1f} MB", "50 MB", late < 50)
        growth = f"{late - early:+.1f} MB"
        yield Result(f"  from {SECONDS} s to {10 * SECONDS} s", growth, "1 MB", late - early < 1)
