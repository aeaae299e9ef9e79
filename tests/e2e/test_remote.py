"""`--on`: against an OpenSSH server on loopback, and a phone behind a real adb."""

import json
import os
import shutil
import signal
import sys

import pytest
from phone import PORT, SERIAL
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    ROOT,
    SOURCES,
    environment,
    kernel_count,
    report,
    run,
    tokens,
    toy,
    wait_until,
    with_whole_output,
    write_script,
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


def test_llama_cpp_gives_the_same_counts_as_locally(remote, generate, record):
    command = with_whole_output(generate())
    there = remote.record("--", *command)
    result = report(remote.trace)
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
    python = [sys.executable, "-c", COUNT_INTERRUPTS]
    script = ["/usr/bin/bash", "-c", '"$@"; echo went on', "bash", *python]
    process = remote.start("--", *script)
    assert process.stdout.readline() == "ready\n"
    for _ in range(2):
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
    assert (process.stdout.read(), process.wait(timeout=30)) == ("", 128 + signal.SIGKILL)
    assert report(remote.trace)["exit_code"] == 128 + signal.SIGKILL


def test_a_background_process_holds_nothing_up_and_lives_on(remote):
    later = f"timeout 60 sh -c 'until [ -e {remote.scratch}/go ]; do sleep 0.1; done'; "
    later += f"echo late; touch {remote.scratch}/lived"
    process = remote.record("--", "sh", "-c", f"({later}) & seq 100000", timeout=120)
    assert process.stdout.split() == [str(number) for number in range(1, 100_001)]
    remote.seen_here(remote.scratch / "go").touch()
    wait_until(remote.seen_here(remote.scratch / "lived").exists)


def test_the_build_follows_the_program_behind_env(adb):
    program = adb.seen_here(adb.scratch / "program")
    program.write_bytes(b"\x7fELF\0\xff\0/system/bin/linker64\0")
    program.chmod(0o755)
    process = adb.record("--", "env", "-u", "B", "A=1", "./program", check=False)
    assert "x86_64-bionic" in process.stderr


def test_builds_of_other_versions_are_removed_unless_a_run_uses_them(remote):
    def age(number):
        (build,) = remote.files.glob("x86_64-glibc-????????-*")
        return build.rename(build.with_name(f"x86_64-glibc-{number}-0"))

    process = remote.start("--", *toy("run=1", "say=ready", "nap=600000"))
    assert process.stdout.readline() == "ready\n"
    in_use = age(1)
    remote.record("--", "true")
    unused = age(2)
    other, copying, abandoned = (
        remote.files / name
        for name in ("x86_64-musl-3-0", "x86_64-glibc-4-0.a", "x86_64-glibc-5-0.b")
    )
    for folder in (other, copying, abandoned):
        folder.mkdir()
    os.utime(abandoned, (0, 0))
    remote.record("--", "true")
    folders = (in_use, unused, other, copying, abandoned)
    assert [folder for folder in folders if folder.exists()] == [in_use, other, copying]


def test_a_command_that_is_not_there_costs_no_earlier_trace(remote):
    remote.record("--", *toy("run=1"))
    process = remote.record("--", "no-such-program", check=False)
    assert process.returncode == 127
    assert "command not found" in process.stderr
    assert kernel_count(report(remote.trace)) == 10


def test_several_devices_run_side_by_side_and_end_in_one_table(ssh, adb, generate, tmp_path):
    # Each goes on only once both have begun.
    is_open = " || ".join(f"[ -e {each.scratch}/go ]" for each in (ssh, adb))
    meet = f'echo here; until {is_open}; do sleep 0.1; done; exec "$@"'
    process = ssh.start("--on", f"adb://{SERIAL}", "--", "sh", "-c", meet, "sh", *generate())
    labels = ["127.0.0.1", f"127.0.0.1-{PORT}"]
    assert {process.stdout.readline() for _ in labels} == {f"[{each}] here\n" for each in labels}
    for each in (ssh, adb):
        each.seen_here(each.scratch / "go").touch()
    _, errors = process.communicate(timeout=120)
    for label in labels:
        assert tokens(report(tmp_path / f"run-{label}.lmtrace"))["decode"] == 7
    table = errors[errors.index("\nDevice ") :].splitlines()[1:4]
    assert "Decode t/s" in table[0]
    assert [line.split()[0] for line in table[1:]] == labels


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


def refusal(url, env):
    process = run(LMPROF, "record", "--on", url, "--", "true", env=env, check=False)
    assert process.returncode == 125
    (line,) = process.stderr.splitlines()
    return line


@pytest.mark.usefixtures("in_scratch_folder")
def test_a_phone_out_of_reach_gets_a_message_with_the_fix(adb):
    assert "adb devices" in refusal("adb://other", adb.env)
    adb.phone.plug_in(f"localhost:{PORT}")
    assert "adb://SERIAL" in refusal("adb://", adb.env)
    adb.phone.unplug()
    assert "USB debugging" in refusal("adb://", adb.env)


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize(
    ("state", "url", "advice"),
    [
        ("unauthorized", "adb://", "Unlock the phone"),
        ("offline", "adb://a", "adb reconnect"),
        ("no permissions", "adb://", "udev"),
        ("", "phone", "ssh://[user@]host"),
        ("", "ssh://host:port", "not a number"),
    ],
)
def test_a_device_that_refuses_gets_a_message_with_the_fix(tmp_path, state, url, advice):
    write_script(tmp_path / "bin/adb", f"exec {SOURCES}/fake_adb.sh")
    assert advice in refusal(url, environment(PATH=tmp_path / "bin", FAKE_ADB_STATE=state))


def test_a_key_that_is_refused(ssh, tmp_path):
    (tmp_path / "user.pub").write_text("")
    assert "ssh-copy-id" in ssh.record("--", "true", check=False).stderr


def test_doctor_on_a_device(remote):
    words = ["doctor", "--format", "json", "--on", remote.url, "--", FIXTURES / "static_program"]
    abilities = json.loads(run(LMPROF, *words, env=remote.env).stdout)["abilities"]
    assert abilities[0]["detail"] == "x86_64-glibc"
    assert "statically linked" in abilities[1]["detail"]
