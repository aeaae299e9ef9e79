"""`record --app` on the tests' phone, with the toy engine for an app."""

import os
import signal

import pytest
from support import BUILD, FIXTURES, kernel_count, report, run, sensor, write_tree

PACKAGE = "com.example.chat"
HOME = f"/data/data/{PACKAGE}"
GENERATE = ("open=libtoy_ggml.so", "run=7")


def make_apk(adb, *steps):
    """tests/fixtures/phone/tools/am.sh has the format."""
    apk = adb.trace.with_name("chat.apk")
    apk.write_text(f"{PACKAGE}\n{FIXTURES}/toy_engine agent={HOME} {' '.join(steps)}\n")
    return apk


def start_app(adb, *flags):
    """Returns once the trace on the phone has the app's 70 kernels."""
    process = adb.start("--app", make_apk(adb, *GENERATE, "nap=600000"), *flags)
    adb.await_kernels(70, adb.phone.path(HOME))
    return process


def stop(process, code=0):
    os.killpg(process.pid, signal.SIGINT)
    return message_of(process, code)


def message_of(process, code):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == code, errors
    return errors


def assert_nothing_stays(adb):
    assert [path.name for path in adb.phone.path(HOME).rglob("*")] == ["code_cache"]
    assert adb.runs() == []
    assert adb.phone.shell("pidof lmprof-recorder", check=False).stdout == ""


def test_an_app_is_installed_launched_recorded_until_ctrl_c_and_left_clean(adb):
    zone = "sys/class/thermal/thermal_zone0"
    write_tree(adb.phone.path("/data/sensors"), {f"{zone}/type": "cpu", f"{zone}/temp": 41_000})
    process = start_app(adb)

    def libraries(folder):
        return {path.name for path in folder.glob("lib*.so")}

    cache = adb.phone.path(HOME) / "code_cache"
    assert libraries(cache / "lmprof") == libraries(BUILD / "lib/lmprof")
    assert libraries(cache / "startup_agents") == {"liblmprof-probe.so"}
    stop(process)
    result = report(adb.trace)
    assert (kernel_count(result), result["complete"]) == (70, True)
    assert result["memory"]["peak_bytes"] > 0
    # The phone's run-as hides the sensors from the app.
    assert sensor(result, "temperature")["max"] == 41
    assert_nothing_stays(adb)


def test_an_installed_app_is_recorded_for_a_duration(adb):
    run(adb.phone.adb, "install", make_apk(adb, "nap=600000"))
    adb.record("--app", PACKAGE, "--duration", "1s", timeout=120)
    assert report(adb.trace)["exit_code"] == 0
    assert_nothing_stays(adb)


def test_an_apps_markers_and_the_shell_users_limits_reach_the_trace(adb):
    # A first recording by the shell's user gives the file its name on this device.
    program = [FIXTURES / "toy_engine", *GENERATE]
    adb.record("--level", "kernel", "--", *program)
    for file in adb.files.glob("limits-*"):
        file.unlink()
        file.with_name(file.name.removesuffix(".tried")).write_text(
            "version 2\ncores 2\nmemory_mb_per_second 1000\nfloat_mflops 123000\n"
        )
    marking = ("open=libmarked_library.so", "call=mark")
    process = adb.start("--app", make_apk(adb, *marking, *GENERATE, "nap=600000"))
    adb.await_kernels(70, adb.phone.path(HOME))
    stop(process)
    result = report(adb.trace)
    assert [(marker["name"], marker["count"]) for marker in result["markers"]] == [("in app", 1)]
    assert result["limits"]["float_gflops"] == 123


def test_an_app_that_is_killed_ends_the_recording(adb):
    process = start_app(adb)
    # Only lmprof's watch on the app's process sleeps for so long.
    adb.phone.shell("until pgrep -f '^sleep 0.5'; do sleep 0.1; done")
    adb.phone.shell(f"kill -KILL $(pidof {PACKAGE})")
    message = message_of(process, 1)
    assert f"{PACKAGE} was killed or crashed while it was recorded (LOW MEMORY)." in message
    result = report(adb.trace)
    assert (kernel_count(result), result["complete"]) == (70, False)
    assert "The app was killed or crashed" in str(result["notes"])
    assert_nothing_stays(adb)


def test_an_app_that_crashes_as_it_starts(adb):
    process = adb.record("--app", make_apk(adb, "crash"), check=False, timeout=120)
    assert (process.returncode, f"{PACKAGE} was killed or crashed" in process.stderr) == (1, True)
    assert not report(adb.trace)["complete"]
    assert_nothing_stays(adb)


@pytest.mark.parametrize("then", ["nothing", "a new recording"])
def test_an_apps_trace_outlives_a_pulled_cable(adb, then):
    process = start_app(adb)
    adb.phone.unplug()
    message = message_of(process, 125)
    adb.phone.plug_in()
    if then == "a new recording":
        message = adb.record("--app", PACKAGE, "--duration=1s").stderr
        assert "an earlier recording" in message
        adb.trace.unlink()
    adb.fetch(message, timeout=120)
    (trace,) = adb.trace.parent.glob("*.lmtrace")
    result = report(trace)
    assert (kernel_count(result), result["complete"]) == (70, True)
    assert_nothing_stays(adb)


def test_an_apps_trace_outlives_a_restart_and_waits_for_the_unlocking(adb):
    process = start_app(adb)
    adb.phone.power_off()
    message = message_of(process, 125)
    adb.phone.set_property("sys.user.0.ce_available", "")
    adb.phone.path("/data/system/locked").touch()
    adb.phone.boot()
    locked = adb.fetch(message, check=False, timeout=120)
    assert (locked.returncode, "must be unlocked" in locked.stderr) == (125, True)

    adb.phone.set_property("sys.user.0.ce_available", "true")
    adb.phone.path("/data/system/locked").unlink()
    assert "was restarted" in adb.fetch(message, timeout=120).stderr
    result = report(adb.trace)
    assert (kernel_count(result), result["complete"]) == (70, False)
    assert_nothing_stays(adb)


def test_an_apps_trace_needs_no_free_space_to_be_fetched(adb):
    process = start_app(adb)
    adb.phone.fill_storage()
    assert "connection" not in stop(process)
    assert kernel_count(report(adb.trace)) == 70
    assert_nothing_stays(adb)


def test_storage_that_runs_full_under_a_busy_app_is_named(adb):
    steps = (*GENERATE, f"await={adb.scratch}/go", "nodes=1000", "run=300", "crash")
    process = adb.start("--app", make_apk(adb, *steps), "--level", "kernel")
    adb.await_kernels(70, adb.phone.path(HOME))
    adb.phone.fill_storage()
    adb.seen_here(adb.scratch / "go").touch()
    assert "the storage of adb:// ran full" in process.communicate(timeout=120)[1]
    assert kernel_count(report(adb.trace)) >= 70
    assert_nothing_stays(adb)


def test_a_probe_that_does_not_fit_into_the_app(adb):
    adb.record("--", "true")
    adb.phone.fill_storage(500_000)
    process = adb.record("--app", make_apk(adb), check=False, timeout=120)
    assert (process.returncode, "Free some space" in process.stderr) == (125, True)
    assert_nothing_stays(adb)


def test_apps_that_cannot_be_recorded(adb):
    def refusal(app):
        process = adb.record("--app", app, check=False)
        assert process.returncode == 125
        return process.stderr

    assert "debug build" in refusal("com.example.release")
    assert "pm list" in refusal("com.example.none")
    adb.phone.set_property("ro.build.version.sdk", 29)
    assert "needs Android 11" in refusal(make_apk(adb))
    assert not adb.phone.path(HOME).exists()
