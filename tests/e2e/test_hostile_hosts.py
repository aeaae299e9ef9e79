"""Programs that misbehave around the probe. None may hang, crash, or change its output."""

import platform
import shutil
import sys

import pytest
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    environment,
    in_own_mounts,
    kernel_count,
    record_command,
    report,
    run,
)

HOST = FIXTURES / "hostile_host"
SIGNALS = 2000


@pytest.fixture
def observe(start, tmp_path):
    """Gives the report, once the command has done the same with lmprof as without."""

    def observe_one(command, flags=(), **options):
        plain = run(*command, check=False, **options)
        assert "hostile host" not in plain.stderr
        process, trace = start(command, flags=flags, **options)
        assert process.wait(timeout=200) == plain.returncode, (tmp_path / "stderr").read_text()
        assert (tmp_path / "stdout").read_text() == plain.stdout != ""
        return report(trace)

    return observe_one


def assert_whole(result, kernels):
    assert (kernel_count(result), result["lost_events"]) == (kernels, 0)
    assert (result["complete"], result["notes"], result["dropped_markers"]) == (True, [], [])
    assert all(phase["unobserved_ms"] == 0 for phase in result["phases"].values())


@pytest.mark.parametrize(
    ("steps", "kernels"),
    [
        ("256-workers", 10),
        ("256-markers", 256),
        ("churn", 20_000),
        ("thread-destructors", 12_000),
        ("fork-beside-lookups", 1000),
        ("fork-beside-loads", 1000),
        ("fork-beside-a-walk", 10),
        ("fork-inside-a-graph", 30),  # the child's share of the first is not recorded
        ("vfork", 20),
        ("run exec " * 20 + "run", 210),
        ("reload-on-threads", 4000),
        ("plugin", 30),
        ("eager-plugin", 10),
        ("no-descriptors", 20),
        ("close-descriptors", 20),
        ("clearenv", 20),
        ("failed-exec run", 10),
        ("run _exit", 10),
        ("throw", 13),
        ("longjmp", 13),
        ("longjmp-inside-a-graph", 10),
        ("catch-inside-a-graph", 10),
        ("storm", 500_000),
    ],
    ids=lambda value: str(value)[:22],
)
def test_every_kernel_is_recorded(observe, steps, kernels):
    result = observe([HOST, *steps.split()])
    assert_whole(result, kernels)
    if steps == "256-workers":
        assert {len(kernel["threads"]) for kernel in result["kernels"]} == {256}


@pytest.mark.parametrize("step", ["churn", "vfork", "throw", "fork-beside-loads"])
def test_hooks_on_the_allocator_change_nothing(observe, step):
    result = observe([HOST, step], flags=["--allocations"])
    assert result["lost_events"] == 0
    assert any(sensor["quantity"] == "allocations" for sensor in result["sensors"])


@pytest.mark.parametrize(
    ("step", "ran", "recorded"),
    [("256-graphs", 2560, 640), ("600-markers", 600, 512)],
)
def test_what_is_past_a_limit_is_counted(observe, step, ran, recorded):
    result = observe([HOST, step])
    assert kernel_count(result) == recorded
    assert result["lost_events"] >= ran - recorded
    assert not result["complete"]


def test_a_library_that_never_shows_itself_is_reported(observe):
    result = observe([HOST, "bare-plugin"])
    assert not result["complete"]
    assert "without lmprof's noticing" in result["notes"][0]


def test_threads_that_end_after_an_exception_use_nothing_up(observe):
    result = observe([HOST, "throw-on-threads"])
    assert (kernel_count(result), result["lost_events"]) == (310, 0)


def test_an_exit_inside_a_graph_is_named(observe):
    result = observe([HOST, "_exit-inside-a-graph"])
    assert kernel_count(result) == 3
    assert result["incomplete_because"] == ["the engine stopped in the middle of graph"]


def test_a_release_that_takes_anothers_place_is_checked_anew(observe):
    result = observe([HOST, "swap-release"])
    assert kernel_count(result) == 10
    assert "layout" in result["notes"][0]


def test_markers_in_a_signal_handler_are_recorded_or_counted(observe):
    result = observe([HOST, "storm-with-markers"])
    assert kernel_count(result, name="work") == 450_000
    assert kernel_count(result, name="marked") == 50_000
    assert kernel_count(result, name="in handler") + result["lost_events"] == SIGNALS


def test_graphs_in_a_signal_handler_are_recorded_or_counted(observe):
    result = observe([HOST, "storm-with-graphs"])
    assert kernel_count(result, name="marked") == 100_000
    missing = 10 * (SIGNALS + 1) - kernel_count(result, name="work")
    # Each such graph also loses its phase, and the span that says so.
    assert 0 <= missing <= result["lost_events"] <= 1.2 * missing


@pytest.mark.parametrize("step", ["exec-cleared", "spawn-cleared"])
def test_a_program_started_without_an_environment_is_named(observe, step):
    result = observe([HOST, "run", step, "run"])
    assert kernel_count(result) == 10
    (note,) = result["notes"]
    assert note.startswith("hostile_host was started without LD_PRELOAD")
    assert not result["complete"]


def test_a_helper_without_an_environment_does_not_hide_an_engine(observe):
    result = observe(["sh", "-c", f"'{HOST}' run; env -i uname; env -i uname; env -i '{HOST}' run"])
    assert [note.split()[0] for note in result["notes"]] == ["uname", "hostile_host"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only this glibc has two")
def test_an_old_program_keeps_the_posix_spawn_that_it_was_linked_with(observe, tmp_path):
    script = tmp_path / "script"
    script.write_text("echo only the old one runs a script without a first line")
    script.chmod(0o755)
    assert_whole(observe([HOST, "run", "spawn-as-of-old"], cwd=tmp_path), 10)
    assert "only the old one" in (tmp_path / "stdout").read_text()


def test_pythons_search_for_a_library_is_no_missed_program(observe):
    script = "import ctypes.util, os, sys; ctypes.util.find_library('m'); os.execv(*%r)"
    assert_whole(observe([sys.executable, "-c", script % ((str(HOST), [str(HOST), "run"]),)]), 10)


@pytest.mark.parametrize("launcher", [[], ["env", "ASAN_OPTIONS=detect_leaks=0"]])
@pytest.mark.parametrize("flags", [[], ["--allocations"]])
def test_a_program_built_with_asan(observe, launcher, flags):
    assert_whole(observe([*launcher, FIXTURES / "asan_host"], flags), 10)


def test_asan_still_finds_an_error(observe, tmp_path):
    assert observe([FIXTURES / "asan_host", "overflow"])["exit_code"] == 1
    assert "heap-buffer-overflow" in (tmp_path / "stderr").read_text()


@pytest.mark.parametrize("folders", ["/dev/shm", "/dev/shm /proc"])
def test_a_system_without_shared_memory_files(tmp_path, folders):
    trace = tmp_path / "run.lmtrace"
    hide = f'for folder in {folders}; do mount -t tmpfs -o ro none $folder || exit; done; exec "$@"'
    # Without /proc, the loader does not know $ORIGIN.
    process = run(
        *in_own_mounts(hide, *record_command(trace, [HOST, "256-workers", "exec", "run"])),
        env=environment(LD_LIBRARY_PATH=FIXTURES),
    )
    assert process.stdout == "256-workers\nexec\nrun\ndone\n"
    assert_whole(report(trace), 20)


def test_closed_standard_streams_stay_closed(tmp_path):
    trace = tmp_path / "run.lmtrace"
    script = f'for n in 0 1 2; do [ ! -e /proc/$$/fd/$n ] || exit 9; done; exec "{HOST}" run'
    run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *record_command(trace, ["sh", "-c", script]))
    assert_whole(report(trace), 10)


@pytest.mark.parametrize("installation", ["the same", "another"])
def test_lmprof_inside_lmprof(record, tmp_path, installation):
    program = LMPROF
    if installation == "another":
        shutil.copytree(BUILD / "lib/lmprof", tmp_path / "other/lib/lmprof")
        program = shutil.copytree(BUILD / "bin", tmp_path / "other/bin") / "lmprof"
    inner = tmp_path / "inner.lmtrace"
    script = '"$0" run && "$@" "$0" run run'
    outer = record(["sh", "-c", script, HOST, program, "record", "-o", inner, "--"])
    assert outer.process.stdout == "run\ndone\nrun\nrun\ndone\n"
    assert_whole(report(inner), 20)
    assert report(inner)["phases"]["graph"]["count"] == 2
    assert kernel_count(outer.report()) == 10
    (note,) = outer.report()["notes"]
    assert note.startswith("hostile_host ran under another lmprof")
