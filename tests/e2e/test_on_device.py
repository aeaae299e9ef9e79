"""`lmprof validate --on` and `lmprof doctor --on`, over ssh and adb."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import BUILD, LMPROF, PROTOCOL, end_group, run, wait_until, write_script

COUNTS = "4 prompt, 4 decoded and 4 sampled tokens, and 480 ops"


def validate(device, *words, **options):
    flags = ["--on", device.url, "--format", "json", "--budget", 0]
    return run(LMPROF, "validate", *flags, *words, env=device.env, check=False, **options)


def doctor(device, *words, **options):
    return run(LMPROF, "doctor", "--on", device.url, *words, env=device.env, **options)


def spoil(device, name, script=None):
    """Replaces or removes a file of the build that is on the device."""
    (path,) = device.files.glob(f"x86_64-*/{name}")
    path.unlink()
    if script is not None:
        write_script(path, script)


def workload(device):
    """The built-in workload, by its path on the device."""
    (program,) = device.files.glob("x86_64-*/lmprof-calibration")
    return (
        device.scratch / "lmprof" / program.relative_to(device.files) if device.phone else program
    )


def deploy(device):
    device.record("--level", "phase", "--", "true")


def test_every_stage_validates_the_built_in_workload(remote):
    process = validate(remote)
    assert process.returncode in (0, 1), process.stderr
    result = json.loads(process.stdout)
    kinds = [row["kind"] for row in result["accuracy"]]
    assert kinds == ["phase"] * 3 + ["delay"] * 10 + ["kernel"] * 10
    assert {(row["level"], row["phase"]) for row in result["overhead"]} == {
        (level, phase)
        for level in ("phase", "kernel")
        for phase in ("decode", "token", "prefill", "whole run")
    }
    assert result["lost_events"] == 0
    assert not remote.runs()


def test_a_command_gets_its_words_unchanged_and_no_input(remote):
    deploy(remote)
    program = workload(remote)
    word = 'it\'s "a" $word\n\twith % and *'
    script = f'[ ${{#1}} = {len(word)} ] && ! read -r line && exec "$0" 4'
    process = validate(remote, "--only", "runs", "--", "sh", "-c", script, program, word)
    assert process.returncode in (0, 1), process.stderr
    names = [row["name"] for row in json.loads(process.stdout)["accuracy"]]
    assert names == ["prefill", "decode", "sampling"]


def test_a_whole_run_is_timed_on_the_device(ssh):
    """The device is made to report a day for each run, which this machine can't have measured."""
    deploy(ssh)
    (recorder,) = ssh.files.glob("x86_64-*/lmprof-recorder")
    real = recorder.rename(recorder.with_name("real-recorder"))
    write_script(
        recorder,
        f'{real} "$@"; status=$?\n'
        'for _; do [ "$1" != --stopwatch ] || echo 86400000000000 > "$2"; shift; done\n'
        "exit $status",
    )
    process = validate(ssh, "--only", "runs", "--", recorder.with_name("lmprof-calibration"), 4)
    rows = [row for row in json.loads(process.stdout)["overhead"] if row["phase"] == "whole run"]
    assert [row["base_ms"] for row in rows] == [86_400_000] * 2


def test_the_stopwatch_encloses_its_command(tmp_path):
    recorder = [BUILD / "lib/lmprof/lmprof-recorder", "--protocol", PROTOCOL]
    command = ["sh", "-c", "sleep 0.05; exit 3"]
    process = run(*recorder, "--stopwatch", tmp_path / "ns", "--", *command, check=False)
    assert process.returncode == 3
    assert int((tmp_path / "ns").read_text()) >= 50_000_000


@pytest.mark.parametrize(
    ("command", "messages"),
    [
        (["sh", "-c", "echo no such model; exit 3"], ["exit code 3", "no such model"]),
        (["no-such-program"], ["exit code 127"]),
        (["true"], ["nothing to validate"]),
    ],
)
def test_a_command_that_fails_leaves_nothing(adb, command, messages):
    process = validate(adb, "--", *command)
    assert process.returncode == 2
    assert all(message in process.stderr for message in messages), process.stderr
    assert not adb.runs()


@pytest.mark.parametrize("hangs_if", ["-n", "-z"], ids=["recorded", "bare"])
def test_ctrl_c_ends_the_command_and_leaves_nothing(remote, hangs_if):
    deploy(remote)
    program = workload(remote)
    pid_file = remote.scratch / "sleeper"
    written = remote.seen_here(pid_file)
    script = f'[ {hangs_if} "$LD_PRELOAD" ] || exec "$0" 4; echo $$ > "$1"; exec sleep 200'
    words = ["validate", "--on", remote.url, "--only", "runs", "--", "sh", "-c", script]
    # It is short, since ssh's socket goes there.
    with tempfile.TemporaryDirectory() as scratch:
        process = subprocess.Popen(
            [LMPROF, *words, program, pid_file],
            env={**remote.env, "TMPDIR": scratch},
            start_new_session=True,
        )
        try:
            pid = wait_until(lambda: written.exists() and written.read_text().strip())
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait() == 130
        finally:
            end_group(process)
        assert not list(Path(scratch).iterdir())
    if remote.phone:
        remote.phone.shell(f"[ ! -d /proc/{pid} ]")
    else:
        assert not Path("/proc", pid).exists()
    assert not remote.runs()


def test_a_build_without_the_workload_is_named(adb):
    deploy(adb)
    for name in ("lmprof-calibration", "liblmprof-validation.so"):
        spoil(adb, name)
    process = validate(adb)
    assert process.returncode == 2
    assert "lacks liblmprof-validation.so and lmprof-calibration." in process.stderr
    assert "preloaded: FAILS, not tried, since lmprof's build" in doctor(adb).stdout


def test_doctor_records_through_each_way_in(remote):
    result = json.loads(doctor(remote, "--format", "json").stdout)
    assert result["ways_in"] == [
        {"name": name, "works": True, "detail": f"recorded all {COUNTS}"}
        for name in ("preloaded", "loaded late")
    ]
    assert result["device"]["page_bytes"] == os.sysconf("SC_PAGESIZE")
    assert os.uname().release in result["device"]["kernel"]
    version = run(LMPROF, "--version").stdout.split()[1]
    assert result["bug_report"].startswith(f"lmprof: {version}, for x86_64-glibc, over ")
    assert "\nmemory and faults: yes" in result["bug_report"]
    assert not remote.runs()


def block_of(text):
    return text.split("```\n")[1]


def test_doctor_describes_a_phone_without_naming_it(adb, tmp_path):
    properties = {
        "ro.product.manufacturer": "Google",
        "ro.product.model": "Pixel 9 *",
        "ro.build.version.release": "15",
        "ro.build.version.sdk": "35",
        "ro.soc.model": "Tensor G4",
        "ro.serialno": "4A021FDAS002",
    }
    for name, value in properties.items():
        adb.phone.set_property(name, value)
    write_script(tmp_path / "phone/root/system/bin/getenforce", "echo Enforcing")
    deploy(adb)
    spoil(adb, "lmprof-calibration", "echo no luck on 4A021FDAS002; exit 9")
    lines = block_of(doctor(adb).stdout).splitlines()
    assert {
        "model: Google Pixel 9 *",
        "system: Android 15, API level 35",
        "loaded late: FAILS, the trial ended with exit code 9: no luck on <name>",
    } <= set(lines)
    assert any(line.startswith("processor: Tensor G4") for line in lines)
    assert any(line.startswith("SELinux: Enforcing") for line in lines)


def test_a_failure_is_reported_without_names_or_paths(ssh, tmp_path):
    deploy(ssh)
    spoil(ssh, "lmprof-calibration", 'echo "$0 in $HOME/work on $(uname -n)"; kill -SEGV $$')
    block = block_of(doctor(ssh, "--", tmp_path / "my-program").stdout)
    assert "preloaded: FAILS, the trial was killed by signal 11: " in block
    assert "<build>/lmprof-calibration in ~/work on " in block
    for secret in {str(tmp_path), "my-program", "127.0.0.1", os.uname().nodename} - {"localhost"}:
        assert secret not in block
    assert not ssh.runs()


def test_wrong_counts_fail_a_way_in(ssh):
    deploy(ssh)
    (program,) = ssh.files.glob("x86_64-*/lmprof-calibration")
    real = shutil.copy(program, program.with_name("real"))
    spoil(ssh, "lmprof-calibration", f'shift; exec {real} 5 "$@"')
    for way in json.loads(doctor(ssh, "--format", "json").stdout)["ways_in"]:
        assert not way["works"]
        assert f"and 600 ops, in place of {COUNTS}" in way["detail"]


def test_a_recorder_that_cant_run_still_gives_the_block(ssh):
    deploy(ssh)
    spoil(ssh, "lmprof-recorder", "echo Bad system call >&2; exit 159")
    process = doctor(ssh, check=False)
    assert process.returncode == 2
    assert block_of(process.stderr).count("killed by signal 31: Bad system call") == 2
    assert not ssh.runs()


def test_the_workload_needs_no_cxx_runtime():
    for name in ("lmprof-calibration", "liblmprof-calibration-engine.so"):
        imports = run("nm", "-D", "--undefined-only", BUILD / "lib/lmprof" / name).stdout
        assert "GLIBCXX" not in imports
        assert "CXXABI" not in imports
