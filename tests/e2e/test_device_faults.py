"""A recording on a device that loses its connection, restarts, or runs out of space."""

import os
import shlex
import signal
import subprocess

import pytest
from support import LMPROF, kernel_count, report, run, toy, wait_until, write_script


def start_and_wait(remote, *later_steps, then="exit"):
    """The engine has run 10 kernels, and goes on with the steps once `go` is called."""
    steps = toy("run=1", "say=ready", f"await={remote.scratch}/go", *later_steps)
    script = 'echo "${SSH_CONNECTION:-no connection}"; "$@" && ' + then
    process = remote.start("--level", "kernel", "--", "sh", "-c", script, "sh", *steps)
    process.client_port = process.stdout.readline().split()[1]
    assert process.stdout.readline() == "ready\n"
    remote.await_kernels(10)
    return process


def go(remote):
    remote.seen_here(remote.scratch / "go").touch()


def message_of(process, code=125):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == code, errors
    return errors


def cut_off(remote, *later_steps, **options):
    """Gives lmprof's message about a connection that dropped, once the device is in reach again."""
    process = start_and_wait(remote, *later_steps, **options)
    if remote.phone:
        remote.phone.unplug()
    else:  # the server's process for this connection
        owners = run("ss", "-Htnp", f"dport = :{process.client_port}").stdout
        for entry in owners.split("pid=")[1:]:
            os.kill(int(entry.split(",")[0]), signal.SIGKILL)
    message = message_of(process)
    assert f"the connection to {remote.url} was lost" in message
    assert not remote.trace.exists()
    if remote.phone:
        remote.phone.plug_in()
    return message


def test_the_trace_outlives_a_dropped_connection(remote):
    # The output that finds the connection gone is lost, so there is more than any buffer takes.
    message = cut_off(remote, "run=1", then="seq 500000")
    go(remote)
    assert remote.fetch(message).stdout.endswith("\n500000\n")
    result = report(remote.trace)
    assert (kernel_count(result), result["complete"], result["exit_code"]) == (20, True, 0)
    assert remote.runs() == []

    again = remote.fetch(message, check=False)
    assert (again.returncode, "fetched already" in again.stderr) == (125, True)
    assert kernel_count(report(remote.trace)) == 20


def test_fetching_waits_for_the_command_and_ctrl_c_stops_it(adb):
    words = shlex.split(cut_off(adb).splitlines()[-1])
    with subprocess.Popen(words, env=adb.env, stderr=subprocess.PIPE, text=True) as fetch:
        assert "waiting for the command" in fetch.stderr.readline()
        fetch.send_signal(signal.SIGINT)
        message_of(fetch, 0)
    assert report(adb.trace)["exit_code"] == 130
    assert adb.runs() == []


def test_a_run_stays_until_its_copy_is_whole(adb, tmp_path):
    message = cut_off(adb)
    go(adb)
    write_script(
        tmp_path / "cutting/adb",
        f'case "$*" in *output-follows*) {adb.phone.adb} "$@" | head -c 200;;\n'
        f'*) exec {adb.phone.adb} "$@";; esac',
    )
    failed = adb.fetch(message, before=f"PATH={tmp_path}/cutting:$PATH", check=False)
    assert (failed.returncode, "only a part of it arrived" in failed.stderr) == (125, True)
    assert list(tmp_path.glob("*run.lmtrace*")) == []
    adb.fetch(failed.stderr)
    assert report(adb.trace)["complete"]
    assert adb.runs() == []


def test_the_next_recording_tells_of_a_run_that_was_never_fetched(adb, tmp_path):
    process = start_and_wait(adb)
    assert "earlier" not in adb.record("--", "true").stderr
    os.killpg(process.pid, signal.SIGKILL)
    go(adb)
    (shell,) = adb.files.glob("runs/*/shell")
    adb.phone.shell(f"while [ -d /proc/{int(shell.read_text())} ]; do sleep 0.1; done")
    adb.fetch(adb.record("--", "true").stderr)
    (trace,) = tmp_path.glob("fetched-*.lmtrace")
    assert kernel_count(report(trace)) == 10
    assert adb.runs() == []


def test_a_restart_is_named_and_no_process_is_taken_for_the_old_one(adb):
    process = start_and_wait(adb)
    adb.phone.power_off()
    message = message_of(process)
    assert "the device restarts" in message
    adb.phone.boot()

    # Another process now has the ids that the run's files name.
    bystander = subprocess.Popen(
        [adb.phone.adb, "shell", "-T", "echo $$; exec cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    pid = bystander.stdout.readline()
    (folder,) = adb.runs()
    for name in ("pid", "shell"):
        (folder / name).write_text(pid)
    assert "was restarted during the recording" in adb.fetch(message, timeout=120).stderr
    assert bystander.communicate("alive", timeout=120)[0] == "alive"
    result = report(adb.trace)
    assert (kernel_count(result), result["complete"]) == (10, False)
    assert adb.runs() == []


def test_an_experiments_run_does_not_outlast_a_restart(adb, tmp_path):
    words = [LMPROF, "diff", "--run", "sleep 600", "sleep 601", "--on", adb.url]
    with subprocess.Popen(words, env=adb.env, cwd=tmp_path, stderr=subprocess.DEVNULL):
        wait_until(lambda: list(adb.files.glob("runs/*/trace")))
        adb.record("--", "true")
        assert len(adb.runs()) == 1
        adb.phone.power_off()
    adb.phone.boot()
    adb.record("--", "true")
    assert adb.runs() == []


def test_storage_that_runs_full_costs_only_the_rest_of_the_trace(adb):
    process = start_and_wait(adb, "nodes=1000", "run=300")
    adb.phone.fill_storage()
    go(adb)
    message = message_of(process, 0)
    assert "the storage of adb:// ran full" in message
    assert "connection" not in message
    result = report(adb.trace)
    assert (kernel_count(result) >= 10, result["complete"]) == (True, False)
    assert adb.runs() == []


@pytest.mark.parametrize("spare_pages", [0, 1, 2])
def test_storage_that_is_full_from_the_start(adb, spare_pages):
    adb.record("--", *toy("run=1"))
    adb.phone.fill_storage(spare_pages * 4096)
    process = adb.record("--", *toy("run=2"), check=False)
    assert (process.returncode, "Free some space there" in process.stderr) == (125, True)
    assert "connection" not in process.stderr
    assert kernel_count(report(adb.trace)) == 10
    assert adb.runs() == []


def test_a_build_that_does_not_fit_leaves_nothing(adb):
    adb.phone.fill_storage(500_000)
    process = adb.record("--", "true", check=False)
    assert (process.returncode, "Free some space there" in process.stderr) == (125, True)
    assert list(adb.files.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--fetch", "../builds"], "not the name of a run"),
        (["--fetch", "a", "--", "true"], "Leave"),
    ],
)
def test_a_fetch_that_makes_no_sense(tmp_path, words, advice):
    # With no PATH there is no adb, so nothing could be reached if these guards failed.
    command = [LMPROF, "record", "--on", "adb://", *words]
    process = run(*command, check=False, cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert (process.returncode, advice in process.stderr) == (125, True)
