"""What the recorder itself takes from the device, with a phone's worth of sensors."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, Result, Setup

SECONDS = 20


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


def recorder_cost(setup: Setup) -> Iterator[Result]:
    folder = next(iter(setup.releases.values()))
    for shape in ("135m", "tiny"):
        with tempfile.TemporaryDirectory() as scratch:
            write_phone(Path(scratch))
            engine = [
                folder / "llama-completion",
                "-m",
                setup.models / f"{shape}.gguf",
                "-p",
                "hi",
                "-t",
                "2",
            ]
            words = [
                "record",
                "-o",
                f"{scratch}/trace",
                "--duration",
                str(SECONDS + 5),
                "--",
                *engine,
            ]
            with subprocess.Popen(
                [
                    BUILD / "bin/lmprof",
                    *map(str, words),
                    "-no-cnv",
                    "--ignore-eos",
                    "-c",
                    "512",
                    "--context-shift",
                ],
                env={**os.environ, "LMPROF_SENSOR_ROOT": scratch},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as front:
                time.sleep(4)
                recorder = int(Path(f"/proc/{front.pid}/task/{front.pid}/children").read_text())
                before = cpu_seconds(recorder)
                time.sleep(SECONDS)
                percent = 100 * (cpu_seconds(recorder) - before) / SECONDS
                status = Path(f"/proc/{recorder}/status").read_text()
        megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        what = f"recorder, sensors on, {shape}, 2 threads"
        yield Result(what, f"{percent:.2f}% of a core", "1%", percent < 1)
        yield Result("  its peak resident memory", f"{megabytes:.1f} MB", "50 MB", megabytes < 50)
