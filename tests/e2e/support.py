"""Runs lmprof and the engines as a user would."""

import atexit
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from process_tree import kill_tree

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
LMPROF = BUILD / "bin/lmprof"
FIXTURES = BUILD / "fixtures"
SOURCES = ROOT / "tests/fixtures"
# For the tests that run a recorder themselves.
PROTOCOL = re.search(r'Protocol\[\] = "(\w+)"', (ROOT / "src/abi/protocol.h").read_text())[1]

PROMPT = "Why is the sky blue?"  # 32 tokens in the generated vocabulary: just enough for BLAS
LAYERS = {"tiny": 4, "moe": 5, "135m": 30}
# Variables that lengthen each of llama.cpp's waits for its device.
SLOW_DEVICE = {"LD_PRELOAD": FIXTURES / "libslow_op.so", "SLOW_WAIT_US": 200_000}
# Preloaded, it keeps the machine's load out of a trace, so that no run counts as disturbed.
CALM = FIXTURES / "librun_queue.so"
# It also plants a slowdown in llama.cpp.
CALM_AND_SLOW = f"{CALM}:{FIXTURES}/libslow_op.so"


def run(*command, check=True, input=None, timeout=None, **options):
    words = [str(word) for word in command]
    with subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="surrogateescape",
        **options,
    ) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:  # a timeout, or Ctrl-C
            if process.poll() is None:
                kill_tree(process.pid)
            raise
    assert not check or process.returncode == 0, stderr[-4000:]
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def report(trace, *options):
    return json.loads(run(LMPROF, "report", trace, "--format", "json", *options).stdout)


@dataclass
class Recording:
    trace: Path
    process: subprocess.CompletedProcess

    def report(self, *options):
        return report(self.trace, *options)

    def rows(self, by, *options):
        return self.report("--by", by, *options)["rows"]

    def text(self, *options):
        return run(LMPROF, "report", self.trace, *options).stdout


def record_command(trace, command, level="kernel", flags=()):
    words = (LMPROF, "record", "-o", trace, "--level", level, *flags, "--", *command)
    return [str(word) for word in words]


def toy(*steps, library="toy_ggml"):
    return [FIXTURES / "toy_engine", f"open=lib{library}.so", *steps]


def environment(**variables):
    return {**os.environ, **{name: str(value) for name, value in variables.items()}}


def tokens(result):
    return {name: phase["tokens"] for name, phase in result["phases"].items()}


def kernel_count(result, **wanted):
    return sum(
        kernel["count"]
        for kernel in result["kernels"]
        if all(kernel[key] == value for key, value in wanted.items())
    )


def runs_by_part(result, counts, phase="decode"):
    """How often the kernels that `counts` accepts ran in each part of the model."""
    runs = Counter()
    for kernel in result["kernels"]:
        if kernel["phase"] == phase and counts(kernel["op"] or kernel["name"]):
            runs[kernel["part"]] += kernel["count"]
    return runs


def marker_counts(result):
    """By name, or by (domain, name)."""
    return {
        (marker["domain"], marker["name"]) if "domain" in marker else marker["name"]: marker[
            "count"
        ]
        for marker in result["markers"]
    }


def dropped(result):
    return {
        entry["reason"].partition(",")[0]: entry["events"] for entry in result["dropped_markers"]
    }


def missing_times(result, reason):
    return sum(entry["events"] for entry in result["missing_times"] if reason in entry["reason"])


def sensor(result, quantity, subject=None):
    """Over the whole recording. Without a subject, the one that counted most."""
    found = [s for s in result["sensors"] if (s["quantity"], s["phase"]) == (quantity, None)]
    return max((s for s in found if subject in (None, s["subject"])), key=lambda s: s["max"])


def write_tree(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")


def write_script(path, text):
    write_tree(path.parent, {path.name: f"#!/bin/sh\n{text}"})
    path.chmod(0o755)


def shared_data(name):
    path = ROOT / "../shared/data" / name
    return path if path.exists() else pytest.skip("there is no ../shared/data")


def assert_adds_up(result):
    parts = ("kernels_ms", "transfers_ms", "device_idle_ms", "host_ms", "unobserved_ms")
    assert result["phases"]
    for name, phase in result["phases"].items():
        assert abs(sum(phase[part] for part in parts) - phase["total_ms"]) < 1e-6, name
        assert all(phase[part] >= 0 for part in parts), name
        kernels = sum(k["total_ms"] for k in result["kernels"] if k["phase"] == name)
        assert kernels - phase["overlap_ms"] <= phase["total_ms"] + 1e-6, name


def engine_counters(log):
    """The engine's own (milliseconds, tokens) for prefill and decode."""
    pattern = r"time =\s*([\d.]+) ms /\s*(\d+)"
    prefill = re.findall("prompt eval " + pattern, log)[-1]
    decode = re.findall(r":\s+eval " + pattern, log)[-1]
    return {
        "prefill": (float(prefill[0]), int(prefill[1])),
        "decode": (float(decode[0]), int(decode[1])),
    }


def assert_times_enclose_the_engines(recording):
    """llama.cpp's timers start inside an evaluation, and stop before its token is sampled.

    So each lies between the time of the phase's kernels and the latency of its tokens, whenever
    the process is preempted. `scripts/bench phases` measures how closely they agree.
    """
    phases, made = recording.report()["phases"], recording.rows("token")
    for name, (own_ms, _) in engine_counters(recording.process.stderr).items():
        latency_ms = sum(token["latency_ms"] for token in made if token["phase"] == name)
        rounding_ms = 0.01 + own_ms / 1000
        assert phases[name]["kernels_ms"] - rounding_ms <= own_ms <= latency_ms + rounding_ms, name
        assert 0 < phases[name]["kernels_ms"] <= phases[name]["total_ms"] <= latency_ms, name


def assert_decode_has_the_wait_for_the_device(recording):
    """It is the sampler that asks for the wait. The recording must have run with SLOW_DEVICE."""
    decode = recording.report()["phases"]["decode"]
    assert decode["total_ms"] >= 0.999 * decode["count"] * SLOW_DEVICE["SLOW_WAIT_US"] / 1000
    assert_times_enclose_the_engines(recording)


def has_nvidia_gpu():
    return bool(shutil.which("nvidia-smi")) and run("nvidia-smi", check=False).returncode == 0


def free_port():
    """Stays reserved, so that the kernel gives it to no test that runs beside this one.

    A socket that is bound and doesn't listen is no obstacle to a server that sets either option.
    """
    reservation = socket.socket()
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        reservation.setsockopt(socket.SOL_SOCKET, option, 1)
    reservation.bind(("127.0.0.1", 0))
    atexit.register(reservation.close)
    return reservation.getsockname()[1]


def end_group(leader):
    """Kills what is left of a process that was started in a session of its own."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGKILL)
    leader.wait()


def in_own_mounts(script, *words):
    """A command that runs a shell script where it may mount file systems that nobody else sees."""
    unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    trial = run(*unshare, "mount", "-t", "tmpfs", "none", "/tmp", check=False)
    if trial.returncode != 0:
        pytest.skip(f"no private mounts here: {trial.stderr.strip()}")
    return [*unshare, "sh", "-c", script, "sh", *words]


def wait_until(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def with_whole_output(command):
    """For a test that reads what llama.cpp prints, which may otherwise lack its last lines."""
    preload = f'export LD_PRELOAD="$LD_PRELOAD:{FIXTURES}/libflush_llama_log.so"; exec "$@"'
    return ["sh", "-c", preload, "sh", *command]


@dataclass(frozen=True)
class Llama:
    """The programs of one llama.cpp release."""

    name: str
    folder: Path

    def completion(self, model, *options, prompt=PROMPT, generate=8, threads=1):
        program = self.folder / "llama-completion"
        if not program.exists():
            program = self.folder / "llama-cli"
        return [
            *(program, "-m", model, "-p", prompt, "-n", generate, "-t", threads),
            *("-no-cnv", "--ignore-eos", "--seed", 1, "-ngl", 0, *options),
        ]


def assert_ten_kernels_were_tried(validation):
    """Which ten is open: a stall can lift any kernel among them, even one that may not run twice.

    Threads that find no core each get no delay. A kernel that is left out must have such a reason.
    """
    notes = validation["notes"]
    for kind, lead in [("kernel", "Not duplicated"), ("delay", "Not delayed")]:
        reasons = [note for note in notes if note.startswith(lead)]
        left_out = sum(len(note.rpartition(": ")[2].split(", ")) for note in reasons)
        assert sum(row["kind"] == kind for row in validation["accuracy"]) + left_out == 10
    assert any(row["kind"] == "kernel" for row in validation["accuracy"])
    assert not any("too seldom" in note for note in notes)
