"""The CUDA collector: against a stand-in for CUPTI, and on a GPU where there is one."""

import json
import sys
from importlib.util import find_spec

import pytest
from support import (
    BUILD,
    FIXTURES,
    SOURCES,
    environment,
    has_nvidia_gpu,
    kernel_count,
    missing_times,
    run,
)

COLLECTOR = BUILD / "lib/lmprof/liblmprof-cuda.so"

pytestmark = pytest.mark.skipif(not COLLECTOR.exists(), reason="built without a CUDA toolkit")
needs_gpu = pytest.mark.skipif(not has_nvidia_gpu(), reason="there is no NVIDIA GPU")


@pytest.fixture
def fake(record):
    def record_scenario(scenario, cupti=""):
        recording = record([FIXTURES / "fake_cuda", scenario], env=environment(LMPROF_CUPTI=cupti))
        assert recording.process.stdout.endswith("done\n")
        return recording

    return record_scenario


def test_records_become_kernels_and_copies(fake):
    result = fake("plain").report()
    gemm, in_graph = result["kernels"]
    assert (gemm["name"], gemm["count"], gemm["backend"]) == ("toy::gemm<float>", 3, "CUDA")
    assert gemm["total_ms"] == pytest.approx(0.0045)
    assert (gemm["global_size"], gemm["local_size"]) == ([128, 2, 1], [32, 1, 1])
    assert (in_graph["name"], in_graph["count"]) == ("f", 2)
    assert [(copy["name"], copy["bytes"]) for copy in result["transfers"]] == [
        ("copy to host", 640)
    ]
    assert [wait["name"] for wait in result["device_waits"]] == ["cuCtxSynchronize"]
    assert result["gpu_use"][0]["launch_delay"]["min_ms"] > 0
    assert result["missing_times"] == []  # so the captured launches were not expected to run


def test_records_without_times_are_missing(fake):
    result = fake("faults").report()
    assert kernel_count(result) == 5
    reasons = ["refused them (CUDA error 1)", "backward", "in flight", "dropped"]
    assert [missing_times(result, reason) for reason in reasons] == [1, 1, 1, 5]


@pytest.mark.parametrize(
    ("scenario", "cupti", "cause"),
    [
        ("refused", "", "only root"),
        ("future", "", "not from CUDA"),
        ("plain", "nowhere.so", "not found"),
    ],
)
def test_cupti_refusing(fake, scenario, cupti, cause):
    result = fake(scenario, cupti).report()
    assert result["kernels"] == []
    (note,) = result["notes"]
    assert note.startswith("CUDA work was not timed")
    assert cause in note


def test_the_programs_own_profiler_gets_cupti(fake):
    recording = fake("own-profiler")
    assert "subscribed 0" in recording.process.stdout
    assert kernel_count(recording.report()) == 5
    assert "CUPTI itself" in recording.report()["notes"][0]


@pytest.fixture(scope="module")
def cuda_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("cuda") / "cuda_program"
    run("nvcc", "-arch=native", "-o", program, SOURCES / "gpu/cuda_program.cu")
    return program


@needs_gpu
def test_known_kernels_on_a_gpu(record, cuda_program):
    recording = record([cuda_program])
    assert recording.process.stdout == "counted to 22\n"
    result = recording.report()
    streamed, in_graph = result["kernels"]
    assert (streamed["name"], streamed["count"]) == ("toy::spin<2000>", 10)
    assert (in_graph["name"], in_graph["count"]) == ("toy::spin<500>", 12)
    assert streamed["total_ms"] == pytest.approx(20, rel=0.02)
    assert in_graph["total_ms"] == pytest.approx(6, rel=0.02)
    assert streamed["device"].startswith("NVIDIA")
    assert {copy["name"]: copy["bytes"] for copy in result["transfers"]} == {
        "fill": 4096,
        "copy to host": 4,
    }
    assert result["gpu_use"][0]["busy_ms"] < 20  # the two streams ran side by side
    assert result["missing_times"] == []


@needs_gpu
def test_a_failed_launch_and_an_exit_with_work_in_flight_on_a_gpu(record, cuda_program):
    recording = record([cuda_program, "misbehave"])
    assert recording.process.stdout == run(cuda_program, "misbehave").stdout
    result = recording.report()
    assert missing_times(result, "refused") == 1
    assert kernel_count(result) + missing_times(result, "in flight") == 23


@needs_gpu
@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
def test_pytorch_agrees_with_its_own_profiler(record):
    script = [sys.executable, SOURCES / "gpu/torch_transformer.py"]
    own = json.loads(run(*script, "profile").stdout)
    recording = record(script)
    result = recording.report()
    assert json.loads(recording.process.stdout)["sum"] == own["sum"]
    assert kernel_count(result) == own["kernels"]
    assert sum(kernel["total_ms"] for kernel in result["kernels"]) == pytest.approx(
        own["ms"], rel=0.1
    )
    assert result["missing_times"] == []

    both = record([*script, "profile"])
    assert json.loads(both.process.stdout)["kernels"] == own["kernels"]
    assert "CUPTI" in both.report()["notes"][0]
