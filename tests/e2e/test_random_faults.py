"""Kills, stops and full disks at seeded random moments. A trace must own up to what it lacks."""

import contextlib
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from process_tree import children
from support import (
    FIXTURES,
    assert_adds_up,
    end_group,
    in_own_mounts,
    kernel_count,
    record_command,
    report,
    run,
    tokens,
    wait_until,
    with_whole_output,
)

TOY_KILLS, LLAMA_KILLS, STOPS = 184, 16, 16
NODES = 50
GENERATED = 200
KILLED = 128 + signal.SIGKILL


class CountedEngine:
    def __init__(self, folder, graphs, microseconds):
        self.file, self.kernels = folder / "count", graphs * NODES
        self.file.write_bytes(bytes(8))
        self.command = [FIXTURES / "counted_engine", self.file, graphs, NODES, microseconds]

    def begun(self):
        return int.from_bytes(self.file.read_bytes(), "little")


@dataclass
class Outcome:
    exit_code: int
    stdout: str
    stderr: str
    result: dict | None  # none if the trace never got its name


def child_of(pid):
    """None until there is one, and once the parent is gone."""
    return next(iter(children(pid)), None)


def record_with_fault(folder, command, victim, is_due, delay, fault):
    """Calls fault(pid) on the "recorder" or the "engine", `delay` seconds after is_due()."""
    trace = folder / "run.lmtrace"
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        parent = subprocess.Popen(
            record_command(trace, command, flags=["--idle", 0]),
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )

    def soon(condition):
        return wait_until(lambda: condition() or parent.poll() is not None, pause=0.001)

    try:
        pid = parent.pid
        for _ in range(1 if victim == "recorder" else 2):
            soon(lambda parent=pid: child_of(parent))
            pid = pid and child_of(pid)
        soon(is_due)
        time.sleep(delay)
        with contextlib.suppress(ProcessLookupError):
            if pid and os.getpgid(pid) == parent.pid:
                fault(pid)
        parent.wait(timeout=200)
    finally:
        end_group(parent)
    streams = [(folder / name).read_text(errors="surrogateescape") for name in ("stdout", "stderr")]
    return Outcome(parent.returncode, *streams, report(trace) if trace.exists() else None)


def kill(pid):
    os.kill(pid, signal.SIGKILL)


def toy_with_fault(folder, choose, victim, fault):
    """A third come at the start, a third in between, and a third at the end."""
    # The recorder writes every 0.6 s, so some runs must last longer than that.
    engine = CountedEngine(folder, *choose.choice([(1000, 0), (10, 20), (20, 1000)]))
    due = choose.choice([0, choose.randrange(engine.kernels), engine.kernels])
    delay = choose.choice([0, choose.uniform(0, 0.003), choose.uniform(0, 0.03)])
    return engine, record_with_fault(
        folder, engine.command, victim, lambda: engine.begun() >= due, delay, fault
    )


def held_with_kill(folder, command, victim, has_run):
    """The kill comes while a shell holds the command back, or holds on after it."""
    hold = f"touch {folder}/held; until [ -e {folder}/go ]; do sleep 0.02; done"
    script = f'"$@"; {hold}' if has_run else f'{hold}; exec "$@"'
    trace = folder / "run.lmtrace"

    def is_due():
        if not ((folder / "held").exists() and trace.exists()):
            return False
        time.sleep(0.1)  # a report is too dear to make every millisecond
        return not has_run or kernel_count(report(trace)) > 0

    def kill_and_release(pid):
        kill(pid)
        (folder / "go").touch()

    held = ["sh", "-c", script, "sh", *command]
    return record_with_fault(folder, held, victim, is_due, 0, kill_and_release)


def for_seeds(count, tmp_path, trial, at_once):
    def try_seed(seed):
        (tmp_path / str(seed)).mkdir()
        try:
            trial(tmp_path / str(seed), random.Random(seed))
        except AssertionError as error:
            raise AssertionError(f"with seed {seed}") from error

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(try_seed, range(count)))


def kind_of(outcome, victim, is_output_right):
    """Checks what holds for any engine, and says what the kill did."""
    result = outcome.result
    if outcome.exit_code == 125:
        assert victim == "recorder"
        assert "the recorder was killed by signal 9.\n" in outcome.stderr
        assert result is None or not result["complete"]
        return "no start"
    assert result["lost_events"] == 0
    if result["phases"]:
        assert_adds_up(result)
    if outcome.exit_code == KILLED:
        assert victim == "engine"
        assert result["incomplete_because"] == ["the command was killed by SIGKILL"]
        return "engine killed"
    assert outcome.exit_code == 0
    assert is_output_right, outcome.stdout
    if result["complete"]:
        return "too late"
    assert victim == "recorder"
    assert "the recorder was killed" in result["incomplete_because"][0]
    return "recorder killed"


def test_kills_of_an_engine_that_counts_its_kernels(tmp_path):
    def trial(folder, choose):
        victim = choose.choice(["engine", "recorder"])
        engine, outcome = toy_with_fault(folder, choose, victim, kill)
        kind = kind_of(outcome, victim, outcome.stdout == "done\n")
        recorded, begun = kernel_count(outcome.result) if outcome.result else 0, engine.begun()
        assert recorded <= begun
        if kind == "too late":
            assert recorded == engine.kernels
        if kind == "engine killed":
            assert recorded >= begun - 1  # the last may not have ended

    for_seeds(TOY_KILLS, tmp_path, trial, at_once=6)


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("victim", ["engine", "recorder"])
def test_a_kill_before_and_after_the_kernels(tmp_path, victim, has_run):
    """Where a random kill lands depends on the machine's load. These always give their outcome."""
    engine = CountedEngine(tmp_path, 10, 0)
    outcome = held_with_kill(tmp_path, engine.command, victim, has_run)
    assert kind_of(outcome, victim, outcome.stdout == "done\n") == f"{victim} killed"
    assert (kernel_count(outcome.result) > 0) == has_run
    assert kernel_count(outcome.result) <= engine.begun()


def test_kills_of_llama_cpp(generate, record, tmp_path):
    command = with_whole_output(generate(GENERATED))
    whole = record(command)
    expected = whole.report()
    kernels_a_token = kernel_count(expected, phase="decode") / tokens(expected)["decode"]

    def trial(folder, choose):
        victim = choose.choice(["engine", "recorder"])
        printed = choose.choice([0, choose.randrange(len(whole.process.stdout))])
        outcome = record_with_fault(
            folder,
            command,
            victim,
            lambda: (folder / "stdout").stat().st_size >= printed,
            choose.uniform(0, 0.2),
            kill,
        )
        check(outcome, victim)

    def check(outcome, victim):
        kind = kind_of(outcome, victim, outcome.stdout == whole.process.stdout)
        if kind == "no start":
            return kind
        result = outcome.result
        for name, count in tokens(result).items():
            assert count <= tokens(expected)[name.removesuffix("-unfinished")]
        assert kernel_count(result) <= kernel_count(expected)
        decoded = tokens(result).get("decode", 0)
        assert kernel_count(result, phase="decode") == kernels_a_token * decoded
        if kind == "too late":
            assert tokens(result) == tokens(expected)
        return kind

    for_seeds(LLAMA_KILLS, tmp_path, trial, at_once=2)
    # A random kill may come too late on a busy machine. These can't.
    for victim in ("engine", "recorder"):
        (folder := tmp_path / victim).mkdir()
        assert check(held_with_kill(folder, command, victim, True), victim) == f"{victim} killed"


def test_a_suspended_recorder_loses_nothing_that_fits_in_a_ring(tmp_path):
    def trial(folder, choose):
        def suspend(pid):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(choose.uniform(0, 1.5))
            os.kill(pid, signal.SIGCONT)

        engine, outcome = toy_with_fault(folder, choose, "recorder", suspend)
        assert kind_of(outcome, "recorder", outcome.stdout == "done\n") == "too late"
        assert kernel_count(outcome.result) == engine.kernels

    for_seeds(STOPS, tmp_path, trial, at_once=8)


# The disk has 64 pages. A file takes all but some, and may be removed halfway.
SMALL_DISK = """
mount -t tmpfs -o size=$((64 * $PAGE)) none disk || exit
head -c $(((64 - $FREE) * $PAGE)) /dev/zero > disk/filler
"$@"; status=$?
cp disk/run.lmtrace . 2> /dev/null; ls -A disk > left; exit $status
"""


@pytest.mark.parametrize(
    ("free_pages", "halfway"), [(0, ":"), (1, ":"), (3, ":"), (10, ":"), (1, "rm disk/filler")]
)
def test_a_disk_that_fills_up(tmp_path, free_pages, halfway):
    (tmp_path / "disk").mkdir()
    page = os.sysconf("SC_PAGESIZE")
    engine = CountedEngine(tmp_path, 2 * page, 0)
    last = CountedEngine(tmp_path, 10, 0)
    script = f'"$@"; sleep 1; {halfway}; {" ".join(map(str, last.command))}'
    command = record_command("disk/run.lmtrace", ["sh", "-c", script, "sh", *engine.command])
    process = run(
        *in_own_mounts(f"PAGE={page} FREE={free_pages}{SMALL_DISK}", *command),
        cwd=tmp_path,
        check=False,
    )
    if free_pages == 0:
        assert (process.returncode, engine.begun()) == (125, 0)
        assert "No space left on device. Free some space" in process.stderr
        assert (tmp_path / "left").read_text() == "filler\n"
        return
    assert (process.returncode, process.stdout) == (0, "done\ndone\n")
    assert "No space left on device" in process.stderr
    result = report(tmp_path / "run.lmtrace")
    assert result["incomplete_because"] == ["the disk refused part of the trace"]
    assert kernel_count(result) < engine.begun() <= kernel_count(result) + result["lost_events"]
    if halfway != ":":
        assert (kernel_count(result) >= last.kernels, result["exit_code"]) == (True, 0)
