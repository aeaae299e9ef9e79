"""Where a GPU's peak comes from, and the limits that follow from it."""

import re
import shutil

import pytest
from support import BUILD, FIXTURES, LMPROF, environment, kernel_count, run

PROGRAMS = {
    "Vulkan": [FIXTURES / "vulkan_program", "reuse"],
    "OpenCL": [FIXTURES / "opencl_linked", "queue", "launch=3", "copy"],
}
MIB = 1 << 20


@pytest.fixture
def own(tmp_path):
    """Makes an environment with an empty cache, no sensors, and only Mesa's software driver."""

    def with_variables(**more):
        return environment(
            XDG_CACHE_HOME=tmp_path,
            LMPROF_SENSOR_ROOT=tmp_path,
            VK_LOADER_DRIVERS_SELECT="lvp_*",
            GGML_VK_VISIBLE_DEVICES=0,
            **more,
        )

    return with_variables


def peak(recording):
    (gpu,) = recording.report()["gpus"]
    return gpu["memory_gb_per_second"], gpu["memory_source"]


@pytest.mark.parametrize("api", PROGRAMS)
def test_a_device_is_measured_once(record, own, tmp_path, api):
    rate, source = peak(record(PROGRAMS[api], env=own()))
    assert source == "measured"
    (file,) = tmp_path.glob(f"lmprof/gpu-limits-*-{api}-*")
    rates = dict(re.findall(r"second\.(\d+) (\d+)", file.read_text()))
    assert {16 * MIB, 128 * MIB} <= set(map(int, rates))
    assert rate == int(rates[max(rates, key=int)]) / 1000 > 0

    file.write_text("version 2\nstreaming_mb_per_second.1 12300\n")
    again = record(PROGRAMS[api], env=own())
    assert peak(again) == (12.3, "measured")


@pytest.mark.parametrize("fault", ["crash-when-measured", "hang-when-measured"])
def test_a_driver_that_fails_then_costs_only_the_peak(record, own, tmp_path, fault):
    layer = {"VK_LAYER_PATH": FIXTURES, "VK_INSTANCE_LAYERS": "VK_LAYER_LMPROF_faults"}
    recording = record(PROGRAMS["Vulkan"], env=own(TOY_FAULT=fault, **layer))
    assert peak(recording) == (None, None)
    assert kernel_count(recording.report()) > 0
    assert recording.report()["complete"]
    # It is not tried again so soon.
    assert peak(record(PROGRAMS["Vulkan"], env=own())) == (None, None)
    (tried,) = tmp_path.glob("lmprof/gpu-limits-*.tried")
    tried.unlink()
    assert peak(record(PROGRAMS["Vulkan"], env=own()))[1] == "measured"


def test_the_validation_layer_has_no_complaint_about_measuring(record, own):
    name = record(PROGRAMS["Vulkan"], env=own()).report()["gpus"][0]["name"]
    env = own(VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation", VK_LOADER_DEBUG="layer")
    process = run(BUILD / "lib/lmprof/lmprof-gpu-limits", "Vulkan", name, 128 * MIB, env=env)
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in process.stderr
    assert re.fullmatch(r"(\d+ \d+\n){4}", process.stdout)
    assert "VUID" not in process.stderr


def test_nvml_states_the_bandwidth_that_nvidia_publishes(record, own, tmp_path):
    name = record(PROGRAMS["Vulkan"], env=own()).report()["gpus"][0]["name"]
    shutil.copy(FIXTURES / "libfake_nvml.so", tmp_path / "libnvidia-ml.so.1")
    for bits, mhz, published in [
        (5120, 1215, 1555),  # A100 40 GB, HBM2
        (256, 7001, 448),  # RTX 3070, GDDR6
        (384, 10501, 1008),  # RTX 4090, GDDR6X
        (512, 14001, 1792),  # RTX 5090, GDDR7
    ]:
        recording = record(PROGRAMS["Vulkan"], env=own(TOY_CARD=f"{name}/{bits}/{mhz}/0"))
        assert peak(recording) == (pytest.approx(published, abs=0.5), "driver")
    split = record(PROGRAMS["Vulkan"], env=own(TOY_CARD=f"{name}/5120/1215/1"))
    assert peak(split)[1] == "measured"


def test_llama_cpp_has_a_limit_in_decode_and_none_in_prefill(
    record, own, tmp_path, recent_llama, model
):
    record(PROGRAMS["Vulkan"], env=own())
    (file,) = tmp_path.glob("lmprof/gpu-limits-*")
    file.write_text(f"version 2\nstreaming_mb_per_second.{16 * MIB} 50000\n")  # out of its reach
    options = ("-ngl", 99, "-c", 256, "--no-warmup")
    command = recent_llama.completion(model("135m"), *options, prompt="hello there", generate=3)
    recording = record(command, env=own())
    result = recording.report()
    decode, prefill = result["phases"]["decode"], result["phases"]["prefill"]
    # Q4_0 weights: 30 layers and the head. The KV cache adds less than 1%.
    weights = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536) + 576 * 49152
    assert decode["best_tokens_per_second"] == pytest.approx(50e9 / (weights * 18 / 32), rel=0.01)
    assert (prefill["best_tokens_per_second"], prefill["gpu_roofline"]["limit_ms"]) == (None, None)
    assert re.search(r"memory allows \d+/s on the GPU\n", recording.process.stderr)
    assert "Its memory gives up to 50.0 GB/s, as lmprof measured" in recording.process.stderr
    table = run(LMPROF, "report", recording.trace, "--by", "roofline").stdout
    assert re.search(r"^decode +MUL_MAT +Vulkan .*% +memory", table, re.M)
    assert re.search(r"^decode +FLASH_ATTN_EXT +Vulkan .* - +-$", table, re.M)
    assert not re.search(r"^prefill +MUL_MAT +Vulkan .*memory", table, re.M)
    assert "as lmprof measured" in " ".join(table.split())
