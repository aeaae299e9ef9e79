"""Crashes, kills, interrupts and full disks."""

import os
import pty
import re
import resource
import signal
import sys
import time
from pathlib import Path

import pytest
from support import (
    LMPROF,
    assert_adds_up,
    kernel_count,
    record_command,
    report,
    run,
    tokens,
    toy,
    wait_until,
)

# Counts interrupts, and exits with their number a moment after the first.
COUNT_INTERRUPTS = """
import signal, sys, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(1)
sys.exit(len(seen))
"""


def child_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return int(wait_until(lambda: children.read_text().split())[0])


def wait_for_decode(trace):
    """Reads the trace while it is being written."""
    wait_until(lambda: trace.exists() and "decode" in report(trace)["phases"])
    assert not report(trace)["complete"]


def test_a_crash_loses_nothing(record):
    recording = record(toy("run=5", "crash"), check=False)
    result = recording.report()
    assert recording.process.returncode == 128 + signal.SIGSEGV
    assert kernel_count(result) == 50
    assert not result["complete"]
    assert "killed by SIGSEGV" in recording.process.stderr


def test_a_killed_engine_leaves_an_incomplete_trace_that_adds_up(start, generate):
    process, trace = start(generate(8000))
    wait_for_decode(trace)
    os.kill(child_of(child_of(process.pid)), signal.SIGKILL)
    assert process.wait() == 128 + signal.SIGKILL
    result = report(trace)
    assert not result["complete"]
    assert kernel_count(result, phase="decode", name="ffn_up") == 4 * tokens(result)["decode"]
    assert_adds_up(result)


def test_the_engine_outlives_a_killed_recorder(start, tmp_path):
    # One graph of six seconds, so the trace must also hold a run that isn't over.
    process, trace = start(toy("nodes=600", "sleep=10000", "run=1"))
    wait_until(lambda: trace.exists() and kernel_count(report(trace)) > 0)
    time.sleep(1.5)
    killed_at = time.time_ns()
    os.kill(child_of(process.pid), signal.SIGKILL)
    assert process.wait() == 0
    assert (tmp_path / "stdout").read_text().startswith("done")
    assert "recorder was killed" in (tmp_path / "stderr").read_text()

    result = report(trace)
    assert not result["complete"]
    run_ms = (killed_at - result["start_unix_ns"]) / 1e6
    assert sum(kernel["total_ms"] for kernel in result["kernels"]) > run_ms - 1500


def test_the_recording_outlives_a_killed_lmprof(start):
    process, trace = start(toy("sleep=100000", "run=2"))
    wait_until(trace.exists)
    process.kill()
    wait_until(lambda: report(trace)["complete"])
    assert kernel_count(report(trace)) == 20


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_reaches_the_command_once(start, tmp_path, send):
    process, _ = start([sys.executable, "-c", COUNT_INTERRUPTS])
    wait_until(lambda: "ready" in (tmp_path / "stdout").read_text())
    send(process.pid, signal.SIGINT)
    assert process.wait(timeout=60) == 1


def test_ctrl_c_goes_to_the_engine_and_the_report_still_comes(tmp_path):
    trace = tmp_path / "run.lmtrace"
    # Not llama-completion, whose handler can deadlock: see docs/commands.md.
    command = record_command(trace, toy("run=1", "say=ready", "nap=60000"))
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell ignores it for a background job
        os.execv(command[0], command)
    screen, interrupted = b"", False
    try:
        while data := os.read(terminal, 65536):
            screen += data
            if not interrupted and b"ready" in screen:
                interrupted = os.write(terminal, b"\x03")
    except OSError:
        pass  # how a terminal says that its last user has gone
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert b"\x1b[1m" in screen or "NO_COLOR" in os.environ or os.environ.get("TERM") == "dumb"
    assert b"Top ops" in screen


def test_a_full_disk_stalls_nothing_and_the_loss_is_shown(generate, tmp_path):
    trace = tmp_path / "run.lmtrace"
    process = run(
        *record_command(trace, generate(400)),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    # llama.cpp's logger now and then exits before its last words.
    shorter, longer = sorted([process.stdout, run(*generate(400)).stdout], key=len)
    assert longer.startswith(shorter)
    assert len(shorter) > 1000
    assert "could not be written" in process.stderr
    result = report(trace)
    assert not result["complete"]
    assert result["lost_events"] > 10_000
    assert "disk refused" in run(LMPROF, "report", trace).stdout


def test_a_damaged_chunk_costs_only_its_own_tokens(generate, record):
    recording = record(generate(1200))
    data = bytearray(recording.trace.read_bytes())
    chunks = [match.start() for match in re.finditer(b"\x89LMC", data)]
    if len(chunks) < 5:
        pytest.skip("this engine is too fast to fill several chunks")
    data[chunks[2] + 100] ^= 1
    recording.trace.write_bytes(data)
    assert 0 < recording.report()["phases"]["decode"]["tokens"] < 1199
    text = recording.text()
    assert "Top ops" in text
    assert "An unknown number of events was lost" in text


def test_a_cut_trace_is_read_as_far_as_it_is_whole(record):
    recording = record(toy("nodes=200", "sleep=10000", "run=1"))
    whole = recording.trace.read_bytes()
    recording.trace.write_bytes(whole[:-100])
    result = recording.report()
    assert not result["complete"]
    assert 0 < kernel_count(result) < 200
