"""The probe in programs that load, fork, throw and link in ways that a packaged engine doesn't."""

import re

import pytest
from support import BUILD, FIXTURES, environment, kernel_count, run, toy

PROBE = BUILD / "lib/lmprof/liblmprof-probe.so"


def test_the_probe_needs_only_libc_and_exports_only_its_entry_points():
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", PROBE).stdout)
    assert needed == ["libc.so.6"]
    assert set(run("nm", "-jD", "--defined-only", PROBE).stdout.split()) == {
        "Agent_OnAttach",
        "InitializeInjectionNvtx2",
        "__asan_default_options",
        "__gmon_start__",
        "__itt_api_init",
        "lmprof_collector_api",
        "lmprof_marker_api",
        "lmprof_python_function",
    }


def test_no_variable_of_the_probe_is_set_by_a_constructor():
    """Another library's constructor may have started the probe, and filled the variable."""
    assert "_sub_I_" not in run("nm", PROBE).stdout


@pytest.mark.parametrize("library", ["toy_ggml", "toy_ggml_lazy"])
def test_a_library_loaded_late_is_hooked_and_the_loader_behaves_as_before(record, library):
    wrappers = f"{FIXTURES}/libfirst_wrapper.so:{FIXTURES}/libsecond_wrapper.so"
    recording = record(
        toy("run=2", "check-loader", library=library), env=environment(LD_PRELOAD=wrappers)
    )
    assert recording.process.stdout == "done with 2 wrappers\n"
    result = recording.report()
    assert [kernel_count(result, name="work", layer=layer) for layer in range(10)] == [3] * 10


def test_two_copies_of_a_library_and_reloading(record):
    reloads = ["run=1", "close", "open=libtoy_ggml.so"] * 40
    result = record(toy(*reloads, "open=libtoy_ggml_lazy.so", "run=1")).report()
    assert kernel_count(result) == 410
    assert result["notes"] == []


def test_phase_level_installs_no_hook_per_op(record, llama_python):
    script = """
import ctypes, llama_cpp, pathlib
cpu = ctypes.CDLL(str(pathlib.Path(llama_cpp.__file__).parent / "lib/libggml-cpu.so"))
address = ctypes.cast(cpu.ggml_barrier, ctypes.c_void_p).value
for line in open("/proc/self/maps"):
    low, high = (int(bound, 16) for bound in line.split()[0].split("-"))
    if low <= address < high:
        print(line)
"""
    assert "lmprof-probe" in record([llama_python, "-c", script], "kernel").process.stdout
    assert "libggml-cpu" in record([llama_python, "-c", script], "phase").process.stdout


def test_both_sides_of_a_fork_are_recorded(record):
    result = record(toy("run=1", "fork", "run=200")).report()
    assert kernel_count(result) == 10 * 401
    assert result["lost_events"] == 0


def test_new_threads_for_every_graph(record):
    result = record(toy("threads=4", "run=700")).report()
    assert kernel_count(result) == 7000
    assert result["lost_events"] == 0
    assert all(len(kernel["threads"]) == 4 for kernel in result["kernels"])


def test_waiting_is_told_from_work(record):
    busy, idle = record(toy("threads=2", "sleep=100000", "run=1")).rows("thread")
    assert busy["work_ms"] >= 1000
    assert idle["wait_ms"] > idle["work_ms"]


def test_waits_are_unknown_where_the_barrier_is_inlined(record):
    command = toy("threads=2", "sleep=1000", "run=2", library="toy_ggml_inlined_barrier")
    kernels = record(command).report()["kernels"]
    assert [kernel["count"] for kernel in kernels] == [2] * 10
    assert all(kernel["total_ms"] >= 2 for kernel in kernels)
    assert all(thread["wait_ms"] is None for kernel in kernels for thread in kernel["threads"])


def test_an_exception_passes_through_the_hooks(record):
    result = record(toy(*["throw"] * 100, "run=1")).report()
    assert kernel_count(result, layer=2) == 101
    assert kernel_count(result, layer=3) == 1


def test_an_unknown_layout_is_not_read(record):
    result = record(toy("run=1", library="toy_ggml_other_layout")).report()
    assert result["kernels"] == []
    assert "layout" in result["notes"][0]


def test_a_build_without_slots_is_named(record):
    recording = record(toy("run=1", library="toy_ggml_symbolic"))
    assert recording.report()["kernels"] == []
    assert "no per-op call" in recording.process.stderr


def test_a_full_ring_loses_kernels_and_counts_them(record):
    steps = ["nodes=1000", "stop-recorder", "run=4000", "resume-recorder"]
    recording = record(toy(*steps))
    result = recording.report()
    assert result["lost_events"] > 0
    assert kernel_count(result) + result["lost_events"] == 4000 * 1000
    assert f"Lost: {result['lost_events']} kernel events" in recording.process.stderr
