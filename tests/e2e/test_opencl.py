"""OpenCL on PoCL: through the ICD loader, and through a stand-in for a phone's own library."""

import json
from collections import Counter

import pytest
from support import FIXTURES, SOURCES, environment, kernel_count, missing_times, run
from timeline import perfetto_slices

PROFILING = 2
VENDOR = [FIXTURES / "opencl_dlopen", FIXTURES / "libopencl_vendor.so"]
WAYS_IN = {
    "linked": [FIXTURES / "opencl_linked"],
    "dlopen": [FIXTURES / "opencl_dlopen", "libOpenCL.so.1"],
    "no-loader": VENDOR,
    "pixel": [FIXTURES / "opencl_dlopen", FIXTURES / "libopencl_pixel.so"],
}
LINKED = WAYS_IN["linked"]


def launches(result):
    return {kernel["name"]: kernel["count"] for kernel in result["kernels"]}


@pytest.mark.parametrize("queue", ["queue", "queue-from-list"])
@pytest.mark.parametrize("way", WAYS_IN)
def test_all_work_is_timed_and_the_program_sees_no_change(record, way, queue):
    command = [*WAYS_IN[way], queue, "print-queue", "launch=100", "time=1", "copy"]
    recording = record(command)
    # That covers the queue's properties, an event's times, and the vendor's count of flushes.
    assert recording.process.stdout == run(*command).stdout
    assert "event -7" in recording.process.stdout
    result = recording.report()
    (kernel,) = result["kernels"]
    assert (kernel["name"], kernel["count"], kernel["backend"]) == ("count", 101, "OpenCL")
    assert (kernel["global_size"], kernel["local_size"]) == ([64, 2], [16, 1])
    assert kernel["device"] == result["gpus"][0]["name"] != "CPU"
    assert {transfer["name"]: transfer["bytes"] for transfer in result["transfers"]} == {
        "copy to device": 4096,
        "copy on device": 2048,
        "map": 1024,
        "unmap": None,
        "copy to host": 512,
    }
    assert [build["count"] for build in result["builds"]] == [1]
    assert result["missing_times"] == []


@pytest.mark.parametrize("fault", ["", "other-clock"])
def test_times_equal_those_that_the_program_reads(record, tmp_path, fault):
    recording = record([*VENDOR, f"queue={PROFILING}", "time=20"], env=environment(TOY_FAULT=fault))
    own = [
        [int(ns) for ns in line.split()[2:]] for line in recording.process.stdout.splitlines()[:20]
    ]
    result = recording.report()
    assert result["kernels"][0]["total_ms"] == pytest.approx(sum(t[2] for t in own) / 1e6, rel=1e-9)

    slices = perfetto_slices(recording, tmp_path)
    kernels = [s for s in slices if s.category == "kernel"]
    waits = [
        [k.arguments.get(f"{key}_before_ns", 0) for key in ("queued", "submitted")] for k in kernels
    ]
    assert waits == [times[:2] for times in own]
    # On the host's clock, each lies between its launch and the wait for it.
    error_ns = result["gpus"][0]["clock_error_ms"] * 1e6
    enqueues = {s.flows[0]: s for s in slices if s.category == "launch"}
    for kernel, wait in zip(kernels, (s for s in slices if s.category == "wait"), strict=True):
        assert kernel.track.name.startswith("OpenCL queue")
        assert enqueues[kernel.flows[0]].begin - error_ns <= kernel.begin
        assert kernel.begin + kernel.duration <= wait.begin + wait.duration + error_ns


def test_threads_on_their_own_queues_and_a_shared_one(record, tmp_path):
    recording = record([*LINKED, "queue", "threads=2000", "finish"])
    assert launches(recording.report()) == {"count": 8000}
    tracks = Counter(
        s.track.name.split(", overlap")[0]
        for s in perfetto_slices(recording, tmp_path)
        if s.category == "kernel"
    )
    assert sorted(tracks.values()) == [1000, 1000, 1000, 1000, 4000]


def test_tinygrad_gives_every_kernel(record, gpu_python):
    recording = record([gpu_python, SOURCES / "gpu/tinygrad_transformer.py"])
    own = json.loads(recording.process.stdout)["launched"]
    assert sum(own.values()) > 50
    assert launches(recording.report()) == own


def test_clblast_gives_every_kernel(record):
    recording = record([FIXTURES / "clblast_program"], env=environment(POCL_DEBUG="events"))
    assert recording.process.stdout == "97 32\n"
    result = recording.report()
    assert launches(result) == {"Xgemv": 3, "Xdot": 3, "XdotEpilogue": 3}
    assert kernel_count(result) == recording.process.stderr.count("Command ndrange_kernel")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("no-timestamps", "offers no timestamps"),
        ("zero", "zero, backward"),
        ("backward", "zero, backward"),
        ("lost", "failed on the device (OpenCL error -5)"),
    ],
)
def test_a_faulty_driver_gives_missing_times(record, fault, reason):
    command, env = [*VENDOR, "queue", "launch=5", "finish"], environment(TOY_FAULT=fault)
    recording = record(command, env=env)
    assert recording.process.stdout == run(*command, env=env).stdout
    assert recording.report()["kernels"] == []
    assert missing_times(recording.report(), reason) == 5
    assert "Missing: the times of 5 GPU operations" in recording.process.stderr


def test_a_failed_launch_and_an_exit_with_work_in_flight(record):
    command = [*LINKED, "queue", "launch=2", "bad-launch", "finish", "blocked-launch", "launch=2"]
    recording = record(command)
    assert recording.process.stdout == run(*command).stdout
    result = recording.report()
    assert launches(result) == {"count": 2}
    assert missing_times(result, "refused") == 1
    assert missing_times(result, "in flight") == 3


def test_a_library_that_is_closed_before_its_events_are_read(record):
    result = record(
        [*WAYS_IN["dlopen"], "queue", "launch=1", "finish", "launch=3", "idle=300"]
    ).report()
    assert launches(result)["count"] + missing_times(result, "in flight") == 4


def test_phase_level_leaves_opencl_alone(record):
    recording = record([*LINKED, "queue", "launch=2", "finish"], "phase")
    assert recording.report()["kernels"] == []
    assert "--level kernel" in recording.process.stderr
