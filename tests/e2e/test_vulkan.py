"""The Vulkan layer, on the first device: Mesa's software driver where there is no GPU."""

import re
from collections import Counter

import pytest
from support import (
    FIXTURES,
    SLOW_DEVICE,
    assert_adds_up,
    assert_decode_has_the_wait_for_the_device,
    environment,
    has_nvidia_gpu,
    kernel_count,
    missing_times,
    run,
    tokens,
    with_whole_output,
)
from timeline import perfetto_slices

PROGRAM = FIXTURES / "vulkan_program"
VALIDATION = "VK_LAYER_KHRONOS_validation"
DISPATCHES = {"reuse": 210, "reset": 6, "secondary": 10, "poll": 5, "semaphores": 3}


def with_fault(fault, **more):
    """For a layer that makes the software driver misbehave."""
    return environment(
        TOY_FAULT=fault,
        VK_LAYER_PATH=FIXTURES,
        VK_INSTANCE_LAYERS="VK_LAYER_LMPROF_faults",
        VK_LOADER_DRIVERS_SELECT="lvp_*",
        GGML_VK_VISIBLE_DEVICES=0,
        **more,
    )


def launches(result):
    return {kernel["name"]: kernel["count"] for kernel in result["kernels"]}


def test_command_buffers_that_are_reused_reset_and_nested(record):
    env = environment(VK_INSTANCE_LAYERS=VALIDATION)
    recording = record([PROGRAM, *DISPATCHES], env=env)
    assert recording.process.stdout == run(PROGRAM, *DISPATCHES, env=env).stdout
    assert all(
        f"{name} {count}\n" in recording.process.stdout for name, count in DISPATCHES.items()
    )
    result = recording.report()
    assert launches(result) == DISPATCHES
    assert result["missing_times"] == []
    assert [build["count"] for build in result["builds"]] == [len(DISPATCHES)]
    waits = {wait["name"]: wait["count"] for wait in result["device_waits"]}
    assert (waits["vkWaitForFences"], waits["vkWaitSemaphores"]) == (5, 2)


def test_a_program_for_vulkan_1_0_that_names_nothing(record):
    env = environment(VK_INSTANCE_LAYERS=VALIDATION, TOY_VULKAN_1_0=1)
    recording = record([PROGRAM, "unnamed", "unnamed"], env=env)
    assert recording.process.stdout == run(PROGRAM, "unnamed", "unnamed", env=env).stdout
    ((name, count),) = launches(recording.report()).items()
    assert re.fullmatch(r"pipeline [0-9a-f]{8}", name)
    assert count == 420


@pytest.mark.parametrize("fault", ["more-queues", None])
def test_each_queue_has_a_track(record, tmp_path, fault):
    recording = record([PROGRAM, "queues"], env=fault and with_fault(fault))
    queues, dispatches = map(
        int, re.findall(r"(\d+) queues\nqueues (\d+)", recording.process.stdout)[0]
    )
    assert queues == 3 or not fault
    result = recording.report()
    assert launches(result) == {"queues": dispatches}
    assert [(copy["count"], copy["bytes"]) for copy in result["transfers"]] == [
        (20 * queues, 20 * queues * 256)
    ]
    copies = [s for s in perfetto_slices(recording, tmp_path) if s.category == "transfer"]
    assert list(Counter(copy.track.name for copy in copies).values()) == [20] * queues


@pytest.mark.parametrize("fault", [None, "wrapping", "other-clock"])
def test_work_lies_between_its_submit_and_the_wait(record, tmp_path, fault):
    recording = record([PROGRAM, *["reuse"] * 20], env=fault and with_fault(fault))
    result = recording.report()
    error_ns = result["gpus"][0]["clock_error_ms"] * 1e6 + 1  # the export rounds to nanoseconds
    slices = perfetto_slices(recording, tmp_path)
    submits, waits = ([s for s in slices if s.category == kind] for kind in ("launch", "wait"))
    bounds = {
        s.flows[0]: (s.begin, w.begin + w.duration) for s, w in zip(submits, waits, strict=True)
    }
    kernels = [s for s in slices if s.category == "kernel"]
    assert len(kernels) == 20 * 210
    for kernel in kernels:
        earliest, latest = bounds[kernel.flows[0]]
        assert earliest - error_ns <= kernel.begin <= latest + error_ns - kernel.duration
    # No wrap of the counter, which takes 69 s, and no other clock's offset got into the error.
    assert error_ns < 1e6 * result["duration_ms"]


def test_buffers_that_take_turns(record):
    assert launches(record([PROGRAM, "pipelined"]).report()) == {"pipelined": 50}


@pytest.mark.skipif(has_nvidia_gpu(), reason="NVIDIA's driver hangs at this exit, recorded or not")
def test_runs_that_overwrite_each_other_and_an_exit_with_work_in_flight(record):
    result = record([PROGRAM, "simultaneous", "leave"]).report()
    assert launches(result) == {"simultaneous": 2}
    assert missing_times(result, "ran again") == 4
    assert missing_times(result, "in flight") == 6


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("no-timestamps", "offers no timestamps"),
        ("zero", "zero, backward"),
        ("backward", "zero, backward"),
        ("refused", "refused them (Vulkan error -2)"),
        ("lost", "device was lost"),
    ],
)
def test_a_faulty_driver_gives_missing_times(record, fault, reason):
    recording = record([PROGRAM, "reuse"], env=with_fault(fault))
    assert recording.process.stdout == run(PROGRAM, "reuse", env=with_fault(fault)).stdout
    assert recording.report()["kernels"] == []
    assert missing_times(recording.report(), reason) == 210


def test_a_process_without_the_probe_runs_as_usual(record):
    recording = record(["env", "-u", "LD_PRELOAD", PROGRAM, "reuse"])
    assert recording.process.stdout == run(PROGRAM, "reuse").stdout
    assert recording.report()["kernels"] == []


@pytest.fixture
def on_vulkan(recent_llama, model):
    def command(*options, layers=99):
        return recent_llama.completion(
            model(), "-ngl", layers, "-c", 256, *options, prompt="hi", generate=5
        )

    return command


def software_driver(**more):
    """ggml uses it only when told to."""
    return environment(GGML_VK_VISIBLE_DEVICES=0, **more)


def test_llama_cpp_gives_every_dispatch_by_name(on_vulkan, record):
    command = with_whole_output(on_vulkan("-fa", "off"))
    recording = record(command, env=software_driver(**SLOW_DEVICE))
    alone = run(*command, env=software_driver(GGML_VK_PERF_LOGGER=1))
    assert recording.process.stdout == alone.stdout
    result = recording.report()
    assert_adds_up(result)
    assert (result["missing_times"], result["lost_events"]) == ([], 0)
    decode = [k for k in result["kernels"] if (k["phase"], k["backend"]) == ("decode", "Vulkan")]
    assert sum(kernel["count"] for kernel in decode) == 4 * 73
    assert not any(kernel["name"].startswith("pipeline") for kernel in decode)
    for token in range(1, 5):
        assert (
            kernel_count(recording.report("--tokens", f"{token}:{token + 1}"), backend="Vulkan")
            == 73
        )

    # The engine's own log counts nodes, and so tells whether dispatches went to the right ones.
    last_token = alone.stderr.split("Vulkan Timings:")[-1]
    logged = re.findall(r"^(\w+).*: (\d+) x ", last_token, re.MULTILINE)
    for op, prefix in [("MUL_MAT", "MUL_MAT"), ("SOFT_MAX", "SOFT_MAX"), ("RMS_NORM", "RMS_NORM")]:
        nodes = sum(int(count) for name, count in logged if name.startswith(prefix))
        own = [k for k in decode if k["op"].startswith(op) and k["name"].startswith(op.lower())]
        assert sum(kernel["count"] for kernel in own) == 4 * nodes > 0
    for layer in range(4):
        assert (
            kernel_count(
                result, phase="decode", layer=layer, node="ffn_up", name="mul_mat_vec_q4_0_f32_f32"
            )
            == 4
        )

    assert_decode_has_the_wait_for_the_device(recording)
    assert "GPU use in" in recording.process.stderr


def test_the_validation_layer_has_no_new_complaint(on_vulkan, record):
    env = software_driver(VK_INSTANCE_LAYERS=VALIDATION, VK_LOADER_DEBUG="layer")
    recording, alone = record(on_vulkan(), env=env), run(*on_vulkan(), env=env)
    assert f'Inserted device layer "{VALIDATION}"' in recording.process.stderr
    assert kernel_count(recording.report(), backend="Vulkan") > 0
    with_lmprof, without = (
        Counter(re.findall(r"\[ ((?:VUID|UNASSIGNED)\S+) \]", done.stdout + done.stderr))
        for done in (recording.process, alone)
    )
    assert not with_lmprof - without


def test_a_partial_offload_shows_which_layers_ran_where(on_vulkan, record):
    recording = record(on_vulkan(layers=3), env=software_driver())
    result = recording.report()
    gpu = result["gpus"][0]["name"]
    assert result["placement"] == [
        {"first_layer": 0, "last_layer": 1, "devices": ["CPU"]},
        {"first_layer": 2, "last_layer": 3, "devices": [gpu]},
    ]
    assert "Layers: 0-1 on CPU" in recording.process.stderr
    assert_adds_up(result)


def test_phases_survive_a_driver_whose_timestamps_are_zero(on_vulkan, record):
    result = record(on_vulkan(), env=with_fault("zero", **SLOW_DEVICE)).report()
    assert tokens(result)["decode"] == 4
    assert kernel_count(result, backend="Vulkan") == 0
    decode = result["phases"]["decode"]
    assert decode["unobserved_ms"] >= 0.999 * 4 * SLOW_DEVICE["SLOW_WAIT_US"] / 1000
    assert "zero" in decode["unobserved"][0]["reason"]
    assert_adds_up(result)
