"""The build that the packages ship for Android, on the tests' phone and under Android's rules."""

import json
import os
import signal

import pytest
from support import LMPROF, ROOT, kernel_count, report, run, sensor, write_tree

ANDROID = ROOT / "build/android-x86_64"
TOY = ANDROID / "fixtures/toy_engine"


@pytest.fixture
def android(adb, tmp_path):
    adb.phone.use_bionic()
    run("cmake", "--install", ANDROID, "--prefix", tmp_path / "data")
    return adb


def test_a_program_that_a_script_starts(android):
    steps = ["open=libtoy_ggml.so", "threads=3", "run=2", "fork", "run=1"]
    android.record("--level", "kernel", "--", "sh", "-c", 'cat /dev/null; "$@"', "sh", TOY, *steps)
    result = report(android.trace)
    assert (kernel_count(result), result["complete"]) == (40, True)
    assert result["device"]["cpus"] == os.cpu_count()
    assert [path.name.split("-")[1] for path in android.files.glob("x86_64-*")] == ["bionic"]
    assert android.runs() == []


def test_an_app_with_the_shell_users_sensors(android):
    zone = "sys/class/thermal/thermal_zone0"
    sensors = {f"{zone}/type": "cpu", f"{zone}/temp": 41_000}
    write_tree(android.phone.path("/data/sensors"), sensors)
    home = "/data/data/com.example.chat"
    apk = android.trace.with_name("chat.apk")
    apk.write_text(f"com.example.chat\n{TOY} agent={home} open=libtoy_ggml.so run=7 nap=600000\n")
    process = android.start("--app", apk)
    android.await_kernels(70, android.phone.path(home))
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    result = report(android.trace)
    assert (kernel_count(result), result["complete"]) == (70, True)
    assert sensor(result, "temperature")["max"] == 41


def test_an_app_lives_on_when_the_storage_has_no_room_for_its_rings(android):
    home = "/data/data/com.example.chat"
    steps = f"agent={home} await={home}/go open=libtoy_ggml.so run=7 await={home}/end"
    apk = android.trace.with_name("chat.apk")
    apk.write_text(f"com.example.chat\n{TOY} {steps} touch={home}/lived nap=600000\n")
    process = android.start("--app", apk)
    android.phone.shell("until pidof com.example.chat; do sleep 0.1; done")
    android.phone.fill_storage()
    for name in ("go", "end"):
        android.phone.path(f"{home}/{name}").touch()
    android.phone.shell(
        f"until [ -e {home}/lived ]; do pidof com.example.chat || exit; sleep 0.1; done"
    )
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=120)
    assert not report(android.trace)["complete"]


def test_doctor_records_through_each_way_in(android):
    process = run(LMPROF, "doctor", "--on", android.url, "--format", "json", env=android.env)
    result = json.loads(process.stdout)
    assert [way["works"] for way in result["ways_in"]] == [True, True], result["ways_in"]
    assert "x86_64-bionic" in result["bug_report"]


def test_validate(android):
    flags = ["--on", android.url, "--format", "json", "--budget", 0]
    process = run(LMPROF, "validate", *flags, env=android.env, check=False)
    assert process.returncode in (0, 1), process.stderr
    result = json.loads(process.stdout)
    kinds = [row["kind"] for row in result["accuracy"]]
    assert kinds == ["phase"] * 3 + ["delay"] * 10 + ["kernel"] * 10
    assert result["control"]["samples"] > 0
