"""What sampling call stacks costs, how much it adds to a trace, and whether it agrees with perf."""

import ctypes
import fcntl
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import FIXTURE_SOURCES, LMPROF, Result, Samples, Setup, run, with_interval

USUAL_RATE = 23
# The cost at the usual rate is far below this machine's noise, so it is measured at a multiple.
MAGNIFIED = 30
WINDOW_SECONDS = 0.2
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401
SYS_PIDFD_GETFD = 438
GENERATE_FOR_EVER = """
import sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
while True:
    model.generate(torch.tensor([[464]]), min_new_tokens=100, max_new_tokens=100, pad_token_id=0)
"""


def report(trace: Path, by: str) -> Any:
    return json.loads(run(LMPROF, "report", trace, "--format", "json", "--by", by).stdout)


def sampling_events(recorder: int) -> list[int]:
    """Copies of the recorder's events. Those with a ring are the last that it opened."""
    links = Path(f"/proc/{recorder}/fd").iterdir()
    numbers = sorted(int(link.name) for link in links if "perf_event" in link.readlink().name)
    rings = Path(f"/proc/{recorder}/maps").read_text().count("perf_event")
    process = os.pidfd_open(recorder)
    return [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, fd, 0) for fd in numbers[-rings:]]


def switched_windows(engine: Sequence[object], pairs: int, trace: Path) -> dict[bool, list[float]]:
    """Switches sampling on and off in one run. Gives the time of day at which each window began."""
    flags = ["-o", trace, "--idle", 0, "--level", "phase", "--sample-rate", MAGNIFIED * USUAL_RATE]
    words = [str(word) for word in (LMPROF, "record", *flags, "--", *engine)]
    quiet = subprocess.DEVNULL
    begins: dict[bool, list[float]] = {True: [], False: []}
    with subprocess.Popen(words, stdin=quiet, stdout=quiet, stderr=quiet) as parent:
        try:
            time.sleep(15)  # for the engine to load
            recorder = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
            events = sampling_events(recorder)
            for _ in range(pairs):
                for is_on in random.sample([True, False], 2):
                    for event in events:
                        fcntl.ioctl(
                            event, PERF_EVENT_IOC_ENABLE if is_on else PERF_EVENT_IOC_DISABLE
                        )
                    begins[is_on].append(time.time())
                    time.sleep(WINDOW_SECONDS)
        finally:
            parent.terminate()
    return begins


def cost(what: str, engine: Sequence[object], pairs: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        begins = switched_windows(engine, pairs, Path(folder) / "trace")
        result = report(Path(folder) / "trace", "token")
    decoded = [token for token in result["rows"] if token["phase"] == "decode"]
    ends = np.array([token["end_ms"] for token in decoded]) / 1e3 + result["start_unix_ns"] / 1e9
    seconds = np.array([token["latency_ms"] for token in decoded]) / 1e3

    def latencies(is_on: bool) -> Samples:
        # The recorder may still be at work on the window before.
        within = [
            (ends - seconds > begin + 0.03) & (ends < begin + WINDOW_SECONDS)
            for begin in begins[is_on]
        ]
        return np.array([seconds[some].mean() if some.any() else np.nan for some in within])

    percents = 100 * (latencies(True) / latencies(False) - 1) / MAGNIFIED
    estimate, low, high = with_interval(percents[~np.isnan(percents)])
    return Result(what, f"{estimate:.2f}% [{low:.2f}, {high:.2f}] of decode", "0.3%", high < 0.3)


def growth(what: str, engine: Sequence[object], seconds: float) -> Result:
    sizes = []
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace"
        for sample_rate in (0, USUAL_RATE):
            flags = ["-o", trace, "--level", "phase", "--sample-rate", sample_rate]
            run(LMPROF, "record", *flags, "--", "timeout", seconds, *engine, passing=[124])
            sizes.append(trace.stat().st_size)
        busy_seconds = sum(row["self_ms"] for row in report(trace, "function")["rows"]) / 1e3
    rate = (sizes[1] - sizes[0]) / 1e3 / busy_seconds
    return Result(what, f"{rate:.2f} KB a second and busy thread", "2 KB", rate < 2)


def agreement(engine: Sequence[object], seconds: float) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        trace, data = Path(folder) / "trace", Path(folder) / "perf.data"
        perf = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", 997, "-o", data]
        run(LMPROF, "record", "-o", trace, "--", *perf, "timeout", seconds, *engine, passing=[124])
        ours = {row["function"]: row["percent"] for row in report(trace, "function")["rows"][::-1]}
        lines = run("perf", "script", "-i", data, "-F", "ip,sym").stdout.splitlines()
    counts = Counter(line.split(maxsplit=1)[1] for line in lines)
    del counts["[unknown]"]
    worst = max(
        abs(100 * count / len(lines) - ours.get(name, 0)) for name, count in counts.most_common(10)
    )
    return Result(
        "the top ten functions against perf", f"within {worst:.2f} points", "2", worst < 2
    )


def own_work(setup: Setup) -> Result:
    program = [
        setup.native_python,
        FIXTURE_SOURCES / "sampling/own_work.py",
        setup.models / "tiny.gguf",
        0.3,
        20,
    ]
    with tempfile.TemporaryDirectory() as folder:
        done = run(LMPROF, "record", "-o", Path(folder) / "trace", "--", *program)
        wall_ms = report(Path(folder) / "trace", "phase")["wall_time"]["total_ms"]
    shown = re.search(r"retrieve\s+(\d+)%", done.stderr)
    percent, true = int(shown[1]) if shown else 0, 100 * float(done.stdout) / wall_ms
    figure = f"{percent}% on the first screen, of {true:.1f}%"
    return Result("a Python program's own function", figure, "3 points", abs(percent - true) < 3)


def sampling(setup: Setup) -> Iterator[Result]:
    llama = setup.completion("135m", "-t", 2, "--context-shift")
    torch = [setup.torch_python, "-c", GENERATE_FOR_EVER, "distilbert/distilgpt2"]
    for name, engine in (("llama.cpp", llama), ("PyTorch", torch)):
        yield cost(f"sampling {name}, 2 threads", engine, int(200 * setup.effort))
        yield growth("  what it adds to the trace", engine, 40 * setup.effort)
    yield agreement(llama, 60 * setup.effort)
    yield own_work(setup)
