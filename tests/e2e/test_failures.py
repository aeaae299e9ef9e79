"""Crashes, kills, interrupts and full disks."""

import os
import pty
import re
import resource
import signal
import sys
from pathlib import Path

import pytest
from process_tree import children
from support import (
    FIXTURES,
    LMPROF,
    assert_adds_up,
    environment,
    kernel_count,
    record_command,
    report,
    run,
    tokens,
    toy,
    wait_until,
    with_whole_output,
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
    return wait_until(lambda: children(pid))[0]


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
    process, trace = start(toy("nodes=600", "sleep=10000", "run=1", f"await={tmp_path}/go"))
    seen = wait_until(lambda: trace.exists() and kernel_count(report(trace)), pause=0.1)
    os.kill(child_of(process.pid), signal.SIGKILL)
    (tmp_path / "go").touch()
    assert process.wait() == 0
    assert (tmp_path / "stdout").read_text().startswith("done")
    assert "recorder was killed" in (tmp_path / "stderr").read_text()

    result = report(trace)
    assert not result["complete"]
    # `scripts/bench recorder` measures how much of the run the kill costs.
    assert seen <= kernel_count(result) < 600


def test_a_killed_recorder_leaves_no_socket(start, tmp_path):
    script = f'echo "$LMPROF_SESSION"; until [ -e {tmp_path}/go ]; do sleep 0.02; done'
    process, _ = start(["sh", "-c", script])
    locator = wait_until((tmp_path / "stdout").read_text)
    socket = Path(f"/tmp/lmprof-{locator.split(':')[2]}.socket")
    assert socket.exists()
    os.kill(child_of(process.pid), signal.SIGKILL)
    (tmp_path / "go").touch()
    process.wait()
    assert not socket.exists()


def test_the_recording_outlives_a_killed_lmprof(start, tmp_path):
    process, trace = start(toy("run=1", f"await={tmp_path}/go", "run=1"))
    wait_until(trace.exists)
    process.kill()
    process.wait()
    (tmp_path / "go").touch()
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
    # Not llama-completion, whose handler can deadlock: see docs/reference/commands.md.
    command = record_command(trace, toy("run=1", "say=ready", "nap=60000"))
    pid, terminal = pty.fork()
    if pid == 0:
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
    command = with_whole_output(generate(400))
    process = run(
        *record_command(trace, command),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert process.stdout == run(*command).stdout
    assert len(process.stdout) > 1000
    assert "could not be written" in process.stderr
    result = report(trace)
    assert not result["complete"]
    assert result["lost_events"] > 10_000
    assert "disk refused" in run(LMPROF, "report", trace).stdout


def chunks_in(data):
    return [match.start() for match in re.finditer(b"\x89LMC", data)]


def test_a_damaged_chunk_costs_only_its_own_tokens(recent_llama, model, record):
    # The recorder writes a chunk every 0.6 s, and these tokens take at least four seconds.
    slow = environment(LD_PRELOAD=FIXTURES / "libslow_op.so", SLOW_US=100_000)
    recording = record(recent_llama.completion(model(), prompt="hi", generate=41), env=slow)
    data = bytearray(recording.trace.read_bytes())
    data[chunks_in(data)[-4] + 100] ^= 1  # before the last events and the recording's end
    recording.trace.write_bytes(data)
    assert 0 < recording.report()["phases"]["decode"]["tokens"] < 40
    text = recording.text()
    assert "Top ops" in text
    assert "An unknown number of events was lost" in text


def test_a_cut_trace_is_read_as_far_as_it_is_whole(record):
    recording = record(toy("nodes=200", "sleep=10000", "run=1"))
    whole = recording.trace.read_bytes()
    # The run takes two seconds, so its kernels fill several chunks. The cut is in the second.
    for begin in chunks_in(whole)[1:]:
        recording.trace.write_bytes(whole[: begin + 30])
        if kernel_count(result := recording.report()) > 0:
            break
    assert not result["complete"]
    assert 0 < kernel_count(result) < 200
