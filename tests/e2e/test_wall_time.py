"""What the first screen says of the whole run: its wall time, and pauses."""

import os
import re
import signal
import time

import pytest
from process_tree import descendants
from support import FIXTURES, environment, report, wait_until


def test_the_phases_and_what_lies_outside_add_up(generate, record):
    recording = record(["sh", "-c", 'sleep 0.5; exec "$@"', "sh", *generate()])
    result = recording.report()
    wall = result["wall_time"]
    in_phases = sum(phase["total_ms"] for phase in result["phases"].values())
    assert in_phases - wall["overlap_ms"] + wall["outside_ms"] == pytest.approx(wall["total_ms"])
    assert 500 < wall["outside_ms"] < wall["total_ms"] <= result["duration_ms"]
    assert re.search(r"^outside phases +[-\d. ]+\nwall time ", recording.text(), re.MULTILINE)
    for finding in result["findings"]:
        assert finding["cost_percent"] == pytest.approx(100 * finding["cost_ms"] / wall["total_ms"])
    assert recording.report("--phase", "decode")["wall_time"] is None


@pytest.mark.parametrize("with_recorder", [False, True])
def test_a_pause_is_named_and_in_no_kernel_or_speed(recent_llama, model, start, with_recorder):
    # Nearly all of the time is in one op, so that is where the signal finds it.
    slow = environment(LD_PRELOAD=FIXTURES / "libslow_op.so", SLOW_LAYER=1, SLOW_US=4900)
    options = ["-m", model(), "-t", 1, "-ngl", 0, "-p", 0, "-n", 4000, "-r", 1]
    process, trace = start([recent_llama.folder / "llama-bench", *options], env=slow)

    def decoded():
        return report(trace)["phases"].get("decode", {"count": 0})["count"] if trace.exists() else 0

    before = wait_until(decoded, pause=0.2)
    family = descendants(process.pid)
    stopped = family if with_recorder else family[-1:]
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(5)
    at_the_stop = max(before, decoded())
    for pid in stopped:
        os.kill(pid, signal.SIGCONT)
    wait_until(lambda: report(trace)["paused_ms"] > 0 and decoded() > at_the_stop + 200, pause=0.2)
    os.killpg(process.pid, signal.SIGINT)
    process.wait(timeout=60)

    result = report(trace, "--by", "batch")
    assert result["paused_ms"] > 4000
    assert max(row["total_ms"] for row in result["rows"] if row["phase"] == "decode") < 4000
    assert max(row["latency_ms"] for row in report(trace, "--by", "token")["rows"]) < 4000
    assert {kernel["phase"] for kernel in result["kernels"]} <= {
        "warmup",
        "decode",
        "decode-unfinished",
    }
