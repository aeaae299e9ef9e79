"""`--on`: against an OpenSSH server on loopback, and a stand-in for adb."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    ROOT,
    kernel_count,
    report,
    run,
    tokens,
    toy,
    wait_until,
    with_whole_output,
)

WORDS = [
    "a b",
    "",
    "it's",
    '"quoted"',
    "$HOME `id` $(id)",
    "back\\slash\\",
    "%41",
    "naïve 空\n*",
    "--",
]


def test_llama_cpp_gives_the_same_counts_as_locally(ssh, generate, record):
    command = with_whole_output(generate())
    there = ssh.record("--", *command)
    result = report(ssh.trace)
    here = record(command)
    assert there.stdout == here.process.stdout
    assert tokens(result) == tokens(here.report())
    assert kernel_count(result) == kernel_count(here.report()) > 0
    assert "Top ops" in there.stderr


def test_arguments_streams_and_exit_code_arrive_unchanged(remote):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 255'
    process = remote.record("--", "sh", "-c", script, "sh", *WORDS, input="in", check=False)
    assert process.stdout == "in" + "".join(f"[{word}]" for word in WORDS)
    assert process.stderr.startswith("oops\n")
    assert process.returncode == report(remote.trace)["exit_code"] == 255
    assert list((remote.files / "runs").iterdir()) == []


def test_the_build_is_copied_once(remote):
    remote.record("--", *toy("run=1"))
    (recorder,) = remote.files.glob("x86_64-glibc-*/lmprof-recorder")
    copied = recorder.stat()
    remote.record("--level", "kernel", "--", *toy("run=2"))
    assert [path.stat().st_ctime_ns for path in remote.files.glob("*/lmprof-recorder")] == [
        copied.st_ctime_ns
    ]
    assert kernel_count(report(remote.trace)) == 20


def test_ctrl_c_stops_the_command_and_the_trace_still_comes(remote):
    process = remote.start("--", *toy("run=3", "say=ready", "nap=60000"))
    assert process.stdout.readline() == "ready\n"
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=30)
    assert process.returncode == 130
    assert kernel_count(report(remote.trace)) == 30


COUNT_INTERRUPTS = """
import signal, time
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
print("ready", flush=True)
time.sleep(60)
"""


def test_ctrl_c_reaches_a_scripts_child_once_and_a_second_one_kills(remote):
    script = ["bash", "-c", '"$@"; echo went on', "bash", sys.executable, "-c", COUNT_INTERRUPTS]
    process = remote.start("--", *script)
    assert process.stdout.readline() == "ready\n"
    for _ in range(2):
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
    assert (process.stdout.read(), process.wait(timeout=30)) == ("", 128 + signal.SIGKILL)
    assert report(remote.trace)["exit_code"] == 128 + signal.SIGKILL


def test_a_background_process_holds_nothing_up_and_lives_on(remote, tmp_path):
    later = f"timeout 60 sh -c 'until [ -e {tmp_path}/go ]; do sleep 0.1; done'; "
    later += f"echo late; touch {tmp_path}/lived"
    process = remote.record("--", "sh", "-c", f"({later}) & seq 100000", timeout=30)
    assert process.stdout.split() == [str(number) for number in range(1, 100_001)]
    (tmp_path / "go").touch()
    wait_until((tmp_path / "lived").exists, 10)


def test_the_build_follows_the_program_behind_env(adb, tmp_path):
    (tmp_path / "program").write_text("/system/bin/linker64")
    (tmp_path / "program").chmod(0o755)
    process = adb.record("--", "env", "-u", "B", "A=1", tmp_path / "program", check=False)
    assert "x86_64-bionic" in process.stderr


def test_a_command_that_is_not_there_costs_no_earlier_trace(remote):
    remote.record("--", *toy("run=1"))
    process = remote.record("--", "no-such-program", check=False)
    assert process.returncode == 127
    assert "command not found" in process.stderr
    assert kernel_count(report(remote.trace)) == 10


def test_a_dropped_connection_loses_nothing(ssh, tmp_path):
    steps = [
        "run=1",
        "say=ready",
        f"await={tmp_path}/go",
        "say=more",
        "nap=200",
        "say=most",
        "run=1",
    ]
    process = ssh.start("--", "sh", "-c", 'echo "$SSH_CONNECTION"; exec "$@"', "sh", *toy(*steps))
    client_port = process.stdout.readline().split()[1]
    assert process.stdout.readline() == "ready\n"
    # The server's process for this connection.
    owners = run("ss", "-Htnp", f"dport = :{client_port}").stdout
    for entry in owners.split("pid=")[1:]:
        os.kill(int(entry.split(",")[0]), signal.SIGKILL)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 125
    assert not ssh.trace.exists()

    (tmp_path / "go").touch()
    wait_until(lambda: list(ssh.files.glob("runs/*/status")), 30)
    run("sh", "-c", errors.split("Fetch it with:\n")[1], env=ssh.env)
    result = report(ssh.trace)
    assert (kernel_count(result), result["complete"], result["exit_code"]) == (20, True, 0)


def test_several_devices_run_side_by_side_and_end_in_one_table(ssh, adb, generate, tmp_path):
    # Each goes on only once the other has begun.
    meet = (
        f"touch {tmp_path}/here.$$; until [ $(ls {tmp_path}/here.* | wc -l) = 2 ]; "
        'do sleep 0.1; done; echo met; exec "$@"'
    )
    ssh.env["FAKE_PHONE"] = adb.env["FAKE_PHONE"]
    process = ssh.record("--on", "adb://pixel", "--", "sh", "-c", meet, "sh", *generate())
    for label in ("127.0.0.1", "pixel"):
        assert f"[{label}] met\n" in process.stdout
        assert tokens(report(tmp_path / f"run-{label}.lmtrace"))["decode"] == 7
    table = process.stderr[process.stderr.index("\nDevice ") :].splitlines()[1:4]
    assert "Decode t/s" in table[0]
    assert [line.split()[0] for line in table[1:]] == ["127.0.0.1", "pixel"]


def test_the_build_follows_the_programs_c_library(ssh, tmp_path):
    program = [ROOT / "build/musl/fixtures/toy_engine", "open=libtoy_ggml.so", "run=1"]
    process = ssh.record("--", *program, check=False)
    assert process.returncode == 125
    assert "scripts/build --for musl" in process.stderr
    run("cmake", "--install", ROOT / "build/musl", "--prefix", tmp_path / "data")
    ssh.record("--", *program)
    assert kernel_count(report(ssh.trace)) == 10


def test_the_host_only_build_drives_a_device_that_has_its_own_build(ssh, tmp_path):
    host = ROOT / "build/host/bin/lmprof"
    assert "--on" in run(host, "record", "true", check=False, cwd=tmp_path).stderr
    shutil.copytree(
        BUILD / "lib/lmprof", tmp_path / "home/.local/share/lmprof/devices/x86_64-glibc"
    )
    run(host, *ssh.command("--", *toy("run=1"))[1:], env=ssh.env)
    assert kernel_count(report(ssh.trace)) == 10


@pytest.mark.parametrize(
    ("devices", "url", "advice"),
    [
        ("", "adb://", "USB debugging"),
        ("a unauthorized", "adb://", "Unlock the phone"),
        ("a offline", "adb://a", "adb reconnect"),
        ("a device\nb device", "adb://", "adb://SERIAL"),
        ("a device", "adb://b", "adb devices"),
        ("", "phone", "ssh://[user@]host"),
        ("", "ssh://host:port", "not a number"),
    ],
)
def test_a_device_out_of_reach_gets_a_message_with_the_fix(adb, devices, url, advice):
    (Path(adb.env["FAKE_PHONE"]) / "devices").write_text(devices)
    adb.url = url
    process = adb.record("--", "true", check=False)
    assert process.returncode == 125
    (line,) = process.stderr.splitlines()
    assert advice in line


def test_a_key_that_is_refused(ssh, tmp_path):
    (tmp_path / "user.pub").write_text("")
    assert "ssh-copy-id" in ssh.record("--", "true", check=False).stderr


def test_doctor_on_a_device(remote):
    words = ["doctor", "--format", "json", "--on", remote.url, "--", FIXTURES / "static_program"]
    abilities = json.loads(run(LMPROF, *words, env=remote.env).stdout)["abilities"]
    assert abilities[0]["detail"] == "x86_64-glibc"
    assert "statically linked" in abilities[1]["detail"]


def test_an_app_is_installed_launched_with_the_probe_and_left_clean(adb, tmp_path):
    (tmp_path / "chat.apk").write_text("com.example.chat")
    adb.record("--app", tmp_path / "chat.apk", "--duration", "3s")
    result = report(adb.trace)
    assert (kernel_count(result), result["complete"]) == (70, True)
    assert result["memory"]["peak_bytes"] > 0
    assert [path for path in (tmp_path / "phone/apps").rglob("*") if path.is_file()] == []


def test_an_app_is_recorded_until_ctrl_c(adb, tmp_path):
    (tmp_path / "phone/apps/com.example.chat").mkdir()
    process = adb.start("--app", "com.example.chat")
    trace = tmp_path / "phone/apps/com.example.chat/code_cache/lmprof/trace"
    wait_until(lambda: trace.exists() and kernel_count(report(trace)) == 70, 30)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=30)
    assert (process.returncode, kernel_count(report(adb.trace))) == (0, 70)


@pytest.mark.parametrize("then", ["nothing", "a new recording", "a restart"])
def test_an_apps_trace_outlives_a_dropped_connection(adb, tmp_path, then):
    (tmp_path / "phone/apps/com.example.chat").mkdir()
    process = adb.start("--app", "com.example.chat")
    folder = tmp_path / "phone/apps/com.example.chat/code_cache/lmprof"
    wait_until(
        lambda: (folder / "trace").exists() and kernel_count(report(folder / "trace")) == 70, 30
    )
    (client,) = run("pgrep", "-P", process.pid).stdout.split()
    os.kill(int(client), signal.SIGKILL)
    assert process.wait(timeout=30) == 125
    fetch = next(line for line in process.stderr if "exec-out" in line)

    if then == "a restart":
        os.killpg(os.getpgid(int((folder / "pid").read_text())), signal.SIGKILL)
    if then == "a new recording":
        run("kill", (tmp_path / "phone/app.pid").read_text().strip())
        assert (
            "earlier recording" in adb.record("--app", "com.example.chat", "--duration=1s").stderr
        )
    run("sh", "-c", fetch, env=adb.env, timeout=30)
    result = report(adb.trace)
    assert (kernel_count(result), result["complete"]) == (70, then != "a restart")
    assert [path for path in (tmp_path / "phone/apps").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("app", "advice"), [("com.example.release", "debug build"), ("com.example.none", "pm list")]
)
def test_an_app_that_cannot_be_recorded(adb, app, advice):
    process = adb.record("--app", app, check=False)
    assert process.returncode == 125
    assert advice in process.stderr
