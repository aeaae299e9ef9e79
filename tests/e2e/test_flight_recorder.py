"""`record --keep` and `--save-when`. tests/unit/flight_recorder_test.cpp has the exact rules."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from attaching import attached, under_load
from process_tree import children
from support import (
    FIXTURES,
    LMPROF,
    Recording,
    assert_adds_up,
    environment,
    free_port,
    kernel_count,
    report,
    run,
    toy,
    wait_until,
)
from test_attach_engines import llama_server
from test_llama_server import OPENER, completion

NODES = 2000
RUNS = 50
BURST = (f"run={RUNS}", "nap=100")


def endless(*first):
    return toy(f"nodes={NODES}", *first, *BURST * 3000)


def kept_detail(trace):
    return report(trace, "--by", "batch")["kept_detail"] if trace.exists() else []


def await_thinning_after(trace, ms):
    """Until all that was neither saved nor recent is thinned, up to that time."""
    wait_until(lambda: any(time["begin_ms"] > ms for time in kept_detail(trace)), pause=0.5)


def test_a_stall_in_a_running_server_is_found_afterwards_with_its_op(recent_llama, model, tmp_path):
    stall = tmp_path / "stall"
    slow = environment(
        LD_PRELOAD=FIXTURES / "libslow_op.so", SLOW_LAYER=1, SLOW_US=1_500_000, SLOW_FILE=stall
    )
    flags = ("--level", "kernel", "--keep", "2s", "--save-when", "token>1s")
    with (
        llama_server(recent_llama, model, "-np", 1, env=slow) as (pid, ask),
        attached(pid, tmp_path / "run.lmtrace", *flags) as recording,
    ):
        body = completion([1, *range(300, 320)], 100, cache_prompt=False)
        with under_load(lambda _: ask(body)) as answers:
            stall.touch()
            wait_until(lambda: not stall.exists())
            slow_ones = wait_until(
                lambda: [row for row in recording.rows("token") if row["latency_ms"] > 1500],
                pause=0.5,
            )
            await_thinning_after(recording.trace, slow_ones[-1]["end_ms"])

    result = recording.report()
    assert result["phases"]["sampling"]["tokens"] == 100 * len(answers)
    assert result["phases"]["decode"]["unobserved_ms"] > 0
    assert result["complete"]
    assert_adds_up(result)
    text = recording.text()
    assert "Thinned: " in text
    assert "Kept ops of decode: " in text
    assert "Top ops" not in text
    requests = recording.rows("request")
    assert len(requests) == len(answers)
    token = slow_ones[-1]["token"]
    reports = [recording.report("--request", number) for number in range(token // 100 + 1)]
    stalled = [
        (kernel["op"], kernel["layer"], one["phases"]["decode"]["unobserved_ms"])
        for one in reports
        for kernel in one["kernels"]
        if kernel["total_ms"] > 1500
    ]
    assert ("SWIGLU", 1, 0) in stalled
    run(LMPROF, "report", recording.trace, "-o", tmp_path / "report.html")
    refusal = run(LMPROF, "predict", recording.trace, check=False)
    assert "--keep has dropped some of its ops" in refusal.stderr


def assert_a_signal_saves(lmprof, trace, errors, go):
    wait_until(lambda: trace.exists() and kernel_count(report(trace)) == NODES)
    lmprof.send_signal(signal.SIGUSR1)
    wait_until(lambda: "the recent detail is saved" in errors())
    go.touch()
    await_thinning_after(trace, 1)
    first = report(trace, "--by", "batch")["rows"][0]
    assert first["kernels_ms"] > 0
    assert first["unobserved_ms"] == 0


def test_a_signal_saves_the_recent_detail_and_never_reaches_the_command(start, tmp_path):
    go = tmp_path / "go"
    lmprof, trace = start(endless("run=1", f"await={go}"), flags=("--keep", "1s"))
    assert_a_signal_saves(lmprof, trace, (tmp_path / "stderr").read_text, go)
    assert lmprof.poll() is None


def test_a_signal_reaches_a_device(remote):
    go = remote.scratch / "go"
    command = endless("run=1", f"await={go}")[:1200]
    lmprof = remote.start("--level", "kernel", "--keep", "1s", "--", *command)
    (trace,) = wait_until(lambda: list(remote.files.glob("**/trace")))
    assert_a_signal_saves(lmprof, trace, lmprof.stderr.readline, remote.seen_here(go))
    os.killpg(lmprof.pid, signal.SIGINT)
    lmprof.communicate()
    assert len(report(remote.trace)["kept_detail"]) >= 2


def test_the_metrics_count_every_batch_while_the_trace_keeps_its_size(start, tmp_path):
    """How well ops compress varies, so it goes on in laps until one follows a rewrite."""
    port, bursts, laps = free_port(), 20, range(100)
    steps = [step for lap in laps for step in (*BURST * bursts, f"await={tmp_path}/{lap}")]
    command = toy(f"nodes={NODES}", *steps)
    _, trace = start(command, flags=("--keep", "1MB", "--metrics", port))
    wait_until(lambda: "metrics at" in (tmp_path / "stderr").read_text())

    def batches():
        lines = OPENER.open(f"http://127.0.0.1:{port}/metrics", timeout=60).read().decode()
        counts = [line for line in lines.splitlines() if line.startswith("lmprof_phase_calls")]
        return sum(float(line.split()[-1]) for line in counts)

    for lap in laps:
        was_thinned = kept_detail(trace)
        total = (lap + 1) * bursts * RUNS
        wait_until(lambda total=total: batches() == total, pause=0.2)
        if was_thinned:
            break
        (tmp_path / str(lap)).touch()
    assert was_thinned
    wait_until(lambda: trace.stat().st_size <= 1_000_000)
    assert len(report(trace, "--by", "batch")["rows"]) == total


@pytest.mark.parametrize("seed", range(int(os.environ.get("LMPROF_TEST_KILLS", "2"))))
def test_a_kill_while_detail_is_dropped_leaves_a_trace_that_opens(start, tmp_path, seed):
    lmprof, trace = start(endless(), flags=("--keep", "1MB"))
    (recorder,) = wait_until(lambda: children(lmprof.pid))
    wait_until(lambda: kept_detail(trace), pause=0.2)
    before = Recording(trace, lmprof).rows("batch")[-1]["begin_ms"]
    next_file = Path(tmp_path, f".lmprof-{recorder}.next")
    wait_until(next_file.exists, pause=0.0005)
    time.sleep(random.Random(seed).uniform(0, 0.002) * (seed % 2))
    os.kill(recorder, signal.SIGKILL)
    wait_until(lambda: "the recorder was killed" in (tmp_path / "stderr").read_text())

    result = report(trace, "--by", "batch")
    assert result["rows"][-1]["begin_ms"] >= before - 0.01
    assert not any("damaged" in reason for reason in result["incomplete_because"])
    wait_until(lambda: not next_file.exists())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--keep", "100M"), "a time from 1s, such as 10m, or a size from 1MB"),
        (("--keep", "10"), "can't keep 10"),
        (("--keep", "0.5MB"), "can't keep 0.5MB"),
        (("--keep", "1m", "--save-when", "token"), "in quotes"),
        (("--keep", "1m", "--save-when", "op>1s"), "op>1s is no condition"),
        (("--keep", "1m", "--save-when", "request>2m"), "Give --keep a longer time"),
        (("--save-when", "token>1s"), "--keep"),
        (("--keep", "1m", "--live", "--on", "ssh://127.0.0.1"), "run lmprof on the device itself"),
    ],
)
def test_what_can_not_work_is_refused_before_the_command_starts(tmp_path, flags, message):
    done = run(LMPROF, "record", *flags, "--", "touch", "ran", cwd=tmp_path, check=False)
    assert done.returncode != 0
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []
