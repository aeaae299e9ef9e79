"""`record --pid`, on a program that notices any harm, and on processes that it must refuse."""

import contextlib
import ctypes
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from attaching import (
    ROUNDS,
    attach,
    attach_at_random_moments,
    attach_command,
    attached,
    has_probes_thread,
    started,
)
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    ROOT,
    Recording,
    kernel_count,
    record_command,
    report,
    run,
    sensor,
    wait_until,
    write_tree,
)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.lmtrace"


@contextlib.contextmanager
def restless(mode, fixtures=FIXTURES, before=()):
    with started([*before, fixtures / "restless_program", mode]) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        assert process.communicate(timeout=120)[0] == "unharmed\n"


def the_one_line(recording):
    assert recording.process.returncode == 125
    assert not recording.trace.exists()
    (line,) = recording.process.stderr.splitlines()
    return line


def assert_has_whole_graphs(result):
    graphs = result["phases"]["graph"]["count"]
    assert kernel_count(result, phase="graph") == 10 * graphs > 0
    assert (result["complete"], result["notes"]) == (True, [])


def read_only_data(pid):
    """The toy library's slots are among it."""
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    data = []
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in maps:
            if line.endswith("libggml-toy.so") and " r--p " in line:
                begin, end = (int(part, 16) for part in line.split()[0].split("-"))
                data.append(os.pread(memory.fileno(), end - begin, begin))
    return data


def await_graphs(recording):
    wait_until(lambda: "graph" in recording.report()["phases"], seconds=60, pause=0.2)


def record_some_graphs(pid, trace, *flags):
    with attached(pid, trace, "--level", "kernel", *flags) as recording:
        await_graphs(recording)
    return recording.report()


def test_it_records_puts_every_slot_back_and_can_come_again(trace):
    with restless("churn") as process:
        before = read_only_data(process.pid)
        for _ in range(2):
            with attached(process.pid, trace, "--level", "kernel") as recording:
                assert read_only_data(process.pid) != before
                await_graphs(recording)
            assert read_only_data(process.pid) == before
            result = recording.report()
            assert_has_whole_graphs(result)
            assert result["command"][0].endswith("restless_program")
            assert result["exit_code"] is None
        wait_until(lambda: not has_probes_thread(process.pid))


def test_what_the_process_did_before_is_not_counted(trace):
    script = "bytearray(300 << 20); print(flush=True); input()"
    with started([sys.executable, "-c", script]) as process:
        process.stdout.readline()
        result = attach(process.pid, trace).report()
    assert result["memory"]["peak_bytes"] < 100 << 20
    assert sensor(result, "minor faults")["max"] < 100
    assert "No library of" in result["notes"][0]


def test_the_trace_has_the_surroundings_of_the_process_and_not_its_title(trace, tmp_path):
    script = 'exec -a "worker --key SECRET" sh -c "echo; read line"'
    one_cpu = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    with started([*one_cpu, "env", "OMP_NUM_THREADS=3", "bash", "-c", script]) as process:
        process.stdout.readline()
        groups = {"cpu.max": "150000 100000", "cpu.stat": "throttled_usec 0"}
        write_tree(tmp_path / "sys/fs/cgroup/service", groups)
        write_tree(tmp_path, {f"proc/{process.pid}/cgroup": "0::/service"})
        own = ("env", "OMP_NUM_THREADS=16", f"LMPROF_SENSOR_ROOT={tmp_path}")
        result = attach(process.pid, trace, before=own).report()
    assert result["command"][0] == "sh"
    assert result["environment"]["OMP_NUM_THREADS"] == "3"
    assert (result["device"]["usable_cpus"], result["device"]["cpu_quota_percent"]) == (1, 150)


@pytest.mark.parametrize("mode", ["spin", "wait", "churn"])
def test_attaching_at_random_moments(trace, mode):
    with restless(mode) as process:
        attach_at_random_moments(process.pid, trace)


@pytest.mark.parametrize("mode", ["spin", "wait", "churn"])
def test_a_recorder_that_dies_while_it_loads_the_probe(trace, mode):
    chance = random.Random(1)
    for _ in range(max(2, ROUNDS // 10)):
        with restless(mode) as process:
            status = Path(f"/proc/{process.pid}/maps")
            with subprocess.Popen(
                attach_command(process.pid, trace), stderr=subprocess.PIPE, start_new_session=True
            ) as lmprof:
                wait_until(lambda maps=status: "liblmprof" in maps.read_text(), pause=0)
                time.sleep(chance.choice([0, 0, chance.uniform(0, 0.02)]))
                os.killpg(lmprof.pid, signal.SIGKILL)
                lmprof.stderr.read()
            notes = attach(process.pid, trace).report()["notes"]
            assert [note for note in notes if "began nothing" not in note] == []


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_the_hooks_go_when_lmprof_is_killed(trace, kill):
    with restless("churn") as process:
        before = read_only_data(process.pid)
        with started(attach_command(process.pid, trace), stderr=subprocess.PIPE) as lmprof:
            lmprof.stderr.readline()
            kill(lmprof.pid, signal.SIGKILL)
            lmprof.stderr.read()
        wait_until(lambda: not has_probes_thread(process.pid))
        assert read_only_data(process.pid) == before
        assert_has_whole_graphs(record_some_graphs(process.pid, trace))


def test_an_engine_that_the_process_starts_later(trace):
    script = f"echo; read line; {FIXTURES}/restless_program churn; echo done"
    with started(["sh", "-c", script]) as shell:
        shell.stdout.readline()
        with attached(shell.pid, trace, "--level", "kernel") as recording:
            print(file=shell.stdin, flush=True)
            await_graphs(recording)
        assert "lmprof" not in Path(f"/proc/{shell.pid}/maps").read_text()
        assert shell.communicate()[0] == "ready\nunharmed\ndone\n"
    assert_has_whole_graphs(recording.report())


def test_its_functions_are_sampled(trace):
    with restless("spin") as process:
        with attached(process.pid, trace, "--sample-rate", 200) as recording:
            wait_until(lambda: recording.rows("function"))
        assert any("mix" in row["function"] for row in recording.rows("function"))


def test_a_program_for_musl(trace, tmp_path, monkeypatch):
    run("cmake", "--install", ROOT / "build/musl", "--prefix", tmp_path / "data")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    with restless("churn", ROOT / "build/musl/fixtures") as process:
        for _ in range(2):
            assert_has_whole_graphs(record_some_graphs(process.pid, trace))


def test_on_a_device_until_ctrl_c(ssh):
    with restless("churn") as process:
        before = read_only_data(process.pid)
        lmprof = ssh.start("--pid", process.pid, "--level", "kernel")
        (growing,) = wait_until(lambda: list(ssh.files.glob("**/trace")))
        await_graphs(Recording(growing, lmprof))
        os.killpg(lmprof.pid, signal.SIGINT)
        lmprof.communicate(timeout=120)
        assert lmprof.returncode == 0
        assert_has_whole_graphs(report(ssh.trace))
        assert read_only_data(process.pid) == before


def test_a_process_that_exits_meanwhile(trace):
    with restless("churn") as process, attached(process.pid, trace) as recording:
        assert process.communicate()[0] == "unharmed\n"
        recording.process.wait()
    assert recording.report()["notes"][0] == (
        f"The recording ended when process {process.pid} (restless_progra) did."
    )
    trace.unlink()
    assert "is not running" in the_one_line(attach(process.pid, trace, check=False))


def test_a_process_that_is_already_recorded(trace, tmp_path):
    with (
        restless("churn") as process,
        attached(process.pid, tmp_path / "first", "--level", "kernel") as first,
    ):
        assert "is already being recorded" in the_one_line(attach(process.pid, trace, check=False))
        await_graphs(first)
    assert_has_whole_graphs(first.report())

    script = f"echo $$; exec {FIXTURES}/restless_program wait"
    with started(record_command(tmp_path / "first", ["sh", "-c", script])) as lmprof:
        pid = lmprof.stdout.readline().strip()
        assert lmprof.stdout.readline() == "ready\n"
        assert "is already recorded" in the_one_line(attach(pid, trace, check=False))
        assert lmprof.communicate()[0] == "unharmed\n"


def test_a_process_that_is_being_debugged_or_is_stopped(trace):
    seize = 0x4206
    with restless("spin") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        assert "is stopped" in the_one_line(attach(process.pid, trace, check=False))
        process.send_signal(signal.SIGCONT)
        assert ctypes.CDLL(None).ptrace(seize, process.pid, None, None) == 0
        assert "is being debugged, by process" in the_one_line(
            attach(process.pid, trace, check=False)
        )


@pytest.fixture
def public_folder():
    """Holds a copy of lmprof and of the program, which any user can run."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        shutil.copytree(BUILD / "bin", folder / "bin")
        shutil.copytree(BUILD / "lib/lmprof", folder / "lib/lmprof")
        for file in ("restless_program", "libggml-toy.so", "libtoy_ggml_lazy.so"):
            shutil.copy(FIXTURES / file, folder)
        folder.chmod(0o777)
        yield folder


@needs_root
def test_a_process_of_another_user(public_folder):
    trace = public_folder / "run.lmtrace"
    with restless("wait") as process:
        command = [public_folder / "bin/lmprof", *attach_command(process.pid, trace)[1:]]
        refused = run(*AS_NOBODY, *command, check=False)
    assert refused.returncode == 125
    (line,) = refused.stderr.splitlines()
    assert "belongs to another user. Run lmprof as that user, or with sudo" in line

    with restless("churn", public_folder, AS_NOBODY) as process:
        for _ in range(2):
            assert_has_whole_graphs(record_some_graphs(process.pid, trace))


def test_where_ptrace_is_not_allowed_it_says_how_and_still_samples(trace):
    with restless("spin") as process:
        recording = attach(
            process.pid, trace, "--sample-rate", 200, seconds=2, before=[FIXTURES / "forbid_ptrace"]
        )
        assert "liblmprof" not in Path(f"/proc/{process.pid}/maps").read_text()
    (note,) = recording.report()["notes"]
    assert "ptrace is not allowed" in note
    assert "ptrace_scope=0" in note
    assert any("mix" in row["function"] for row in recording.rows("function"))


def test_it_takes_the_place_of_a_command():
    refused = run(LMPROF, "record", "--pid", 1, "--", "true", check=False)
    assert "--pid takes the place of a command" in refused.stderr
