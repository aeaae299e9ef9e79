"""llama-server under load for twenty minutes: nothing is lost, and memory stays flat."""

import json
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, LMPROF, Result, Setup, run

SECONDS = 20 * 60
SLOTS = 4
CLIENTS = SLOTS + 1  # so that one always queues
LONGEST_PROMPT = 600
LONGEST_ANSWER = 200
FLAT_MB = 1
PROBE = BUILD / "lib/lmprof/liblmprof-probe.so"
PAGE = os.sysconf("SC_PAGESIZE")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# Of the generated vocabulary. The server refuses to return the broken UTF-8 of byte tokens.
BYTES, WORDS = range(259), range(259, 1024)


@dataclass(frozen=True)
class Megabytes:
    probe: float  # its library with its tables, and the rings
    recorder: float
    server: float  # without the probe


def only_child(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * PAGE / 1e6


def probe_ranges(pid: int) -> Iterator[tuple[int, int]]:
    """The library's tables have no name in the map, so its extent comes from its file."""
    segments = [line.split() for line in run("readelf", "-lW", PROBE).stdout.splitlines()]
    extent = max(int(s[2], 16) + int(s[5], 16) for s in segments if s[:1] == ["LOAD"])
    starts = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        low, high = (int(bound, 16) for bound in line.split()[0].split("-"))
        if "memfd:lmprof" in line:
            yield low, high
        if line.endswith(PROBE.name):
            starts.append(low)
    yield starts[0], starts[0] + extent


def probe_megabytes(pid: int) -> float:
    pages = 0
    with Path(f"/proc/{pid}/pagemap").open("rb", buffering=0) as pagemap:
        for low, high in probe_ranges(pid):
            entries = os.pread(pagemap.fileno(), -((low - high) // PAGE) * 8, low // PAGE * 8)
            pages += int((np.frombuffer(entries, np.uint64) >> np.uint64(63)).sum())
    return pages * PAGE / 1e6


def measure(recorder: int) -> Megabytes:
    server = only_child(recorder)
    probe = probe_megabytes(server)
    return Megabytes(probe, resident_megabytes(recorder), resident_megabytes(server) - probe)


def wait_until_ready(parent: subprocess.Popen[bytes], address: str) -> None:
    while parent.poll() is None:
        try:
            with OPENER.open(f"{address}/health", timeout=60):
                return
        except OSError:
            time.sleep(0.2)
    raise SystemExit("llama-server did not start")


def keep_asking(address: str, seed: int, until: float) -> list[Any]:
    """Gives the server's own counts for each request."""
    choose, timings = random.Random(seed), []
    while time.monotonic() < until:
        body = {
            "prompt": choose.choices(WORDS, k=choose.randint(2, LONGEST_PROMPT)),
            "n_predict": choose.randint(1, LONGEST_ANSWER),
            "ignore_eos": True,
            "logit_bias": [[token, False] for token in BYTES],
        }
        with OPENER.open(f"{address}/completion", json.dumps(body).encode(), 300) as answer:
            timings.append(json.load(answer)["timings"])
    return timings


def serve_under_load(
    setup: Setup, trace: Path, seconds: float, flags: Sequence[str] = (), before: Sequence[str] = ()
) -> tuple[list[Any], list[Megabytes]]:
    """Gives the requests' counts, and the memory after each quarter of the time."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    words = [
        *(LMPROF, "record", "-o", trace, "--duration", seconds + 600, *flags, "--", *before),
        *(setup.newest / "llama-server", "-m", setup.models / "tiny.gguf", "-t", 1, "-ngl", 0),
        *("-np", SLOTS, "-c", 1024 * SLOTS, "--cache-ram", 0, "--host", "127.0.0.1"),
        *("--port", port),
    ]
    with subprocess.Popen(
        [str(word) for word in words],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as parent:
        try:
            wait_until_ready(parent, address)
            until, memory = time.monotonic() + seconds, []
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = [pool.submit(keep_asking, address, n, until) for n in range(CLIENTS)]
                for _ in range(4):
                    time.sleep(seconds / 4)
                    memory.append(measure(only_child(parent.pid)))
            return [timing for client in clients for timing in client.result()], memory
        finally:
            parent.send_signal(signal.SIGINT)


def read_report(trace: Path) -> tuple[Any, float]:
    """With the peak megabytes that it took."""
    output = trace.with_suffix(".json")
    with subprocess.Popen([LMPROF, "report", trace, "-o", output]) as process:
        usage = os.wait4(process.pid, 0)[2]
    return json.loads(output.read_text()), usage.ru_maxrss * 1024 / 1e6


def soak(setup: Setup) -> Iterator[Result]:
    seconds = SECONDS * setup.effort
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "soak.lmtrace"
        timings, memory = serve_under_load(setup, trace, seconds)
        trace_megabytes = trace.stat().st_size / 1e6
        report, report_megabytes = read_report(trace)

    kernels = sum(kernel["count"] for kernel in report["kernels"])
    what = f"llama-server, tiny, {CLIENTS} clients, {seconds / 60:g} minutes"
    yield Result(what, f"{len(timings)} requests, {kernels} kernels")
    lost, is_complete = report["lost_events"], report["complete"]
    figure = f"{lost}{'' if is_complete else ', and incomplete'}"
    yield Result("  lost events", figure, "0", lost == 0 and is_complete and kernels > 0)

    generated = sum(timing["predicted_n"] for timing in timings)
    for phase, own in [
        ("prefill", sum(timing["prompt_n"] for timing in timings)),
        ("decode", generated - len(timings)),  # an answer's last token is not evaluated
        ("sampling", generated),
    ]:
        counted = report["phases"][phase]["tokens"]
        yield Result(f"  {phase} tokens", f"{counted}", f"the server's {own}", counted == own)

    for part in ("probe", "recorder", "server"):
        sizes = [getattr(sample, part) for sample in memory]
        is_flat = sizes[-1] - sizes[1] < FLAT_MB
        verdict = (f"+{FLAT_MB} MB in the second half", is_flat) if part != "server" else ("", True)
        figure = ", ".join(f"{size:.1f}" for size in sizes) + " MB"
        yield Result(f"  the {part}'s memory after each quarter", figure, *verdict)
    what = f"  report's peak memory, on {trace_megabytes:.0f} MB of trace"
    yield Result(what, f"{report_megabytes:.0f} MB")
