"""ONNX Runtime from Python and C++, in releases with and without profiles of single runs."""

import json
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from cache import generated
from conftest import missing, optional_fixture
from onnx_programs import PROGRAMS, installed, model_folder
from support import (
    FIXTURES,
    ROOT,
    assert_adds_up,
    environment,
    kernel_count,
    report,
    run,
    runs_by_part,
    sensor,
    tokens,
    write_tree,
)

RELEASES = {"python": "1.32.0", "older-python": "1.22.1", "cpp": "1.32.0", "older-cpp": "1.24.2"}
PROMPT, STEPS = 9, 6
MULTIPLICATIONS = 4 * 6 + 1

pytestmark = pytest.mark.usefixtures("leaves_no_temporary_files")


@pytest.fixture(scope="session")
def onnx_python():
    return installed()


@pytest.fixture(scope="session")
def onnx_model():
    return model_folder()


@pytest.fixture
def leaves_no_temporary_files(tmp_path, monkeypatch):
    for name in ("temporary", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.chdir(tmp_path / "work")
    yield
    assert not list((tmp_path / "temporary").glob("lmprof*"))
    assert not list((tmp_path / "temporary").rglob("*.json"))


@pytest.fixture
def loop(onnx_python, onnx_model):
    def command(form, mode="", prompt=PROMPT, steps=STEPS):
        script = PROGRAMS / "decode_loop.py"
        program = {
            "python": lambda: [onnx_python, script],
            "older-python": lambda: [installed("LMPROF_TEST_OLDER_ONNX_PYTHON"), script],
            "cpp": lambda: [optional_fixture("onnx_loop_wheel")],
            "older-cpp": lambda: [optional_fixture("onnx_loop_conda")],
        }[form]()
        return [*program, onnx_model / "model.onnx", prompt, steps, mode]

    return command


def output(process):
    return json.loads(process.stdout)


def node_counts(result):
    counts = Counter()
    for kernel in result["kernels"]:
        counts[kernel["name"], kernel["op"], kernel["backend"]] += kernel["count"]
    return counts


def profile_nodes(path):
    return [e for e in json.loads(Path(path).read_text()) if e["name"].endswith("_kernel_time")]


def own_node_counts(path):
    return Counter(
        (
            event["name"].removesuffix("_kernel_time"),
            event["args"]["op_name"],
            event["args"]["provider"].removesuffix("ExecutionProvider"),
        )
        for event in profile_nodes(path)
    )


def reasons(phase):
    return " ".join(each["reason"] for each in phase["unobserved"])


@pytest.mark.parametrize("form", RELEASES)
def test_tokens_and_nodes_equal_the_runtimes_own(form, loop, record):
    recording = record(loop(form))
    assert not list(Path().iterdir())
    plain = run(*loop(form, "profile"))
    assert output(recording.process)["tokens"] == output(plain)["tokens"]
    assert output(recording.process)["profile"] == ""
    assert recording.process.stderr.count(":onnxruntime") == plain.stderr.count(":onnxruntime")

    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": PROMPT, "decode": STEPS}
    assert node_counts(result) == own_node_counts(output(plain)["profile"])
    assert kernel_count(result, phase="decode", op="MatMul", layer=3) == 6 * STEPS
    assert result["phases"]["decode"]["unobserved_ms"] == result["lost_events"] == 0
    assert_adds_up(result)
    (segment,) = [each for each in result["segments"] if each["segment"]]
    assert segment["engine"] == {"name": "ONNX Runtime", "package": RELEASES[form]}
    assert (segment["model"]["file"], segment["settings"]["threads"]) == ("model.onnx", 1)
    assert [row["depth"] for row in recording.rows("batch")] == [0, *range(PROMPT, PROMPT + STEPS)]
    (head,) = (k for k in result["kernels"] if "lm_head" in k["name"] and k["phase"] == "prefill")
    assert head["inputs"][0] == {"type": "float", "shape": [256, PROMPT, 1]}


@pytest.mark.parametrize("form", RELEASES)
def test_the_phase_level_times_the_calls_and_starts_no_profile(form, loop, record):
    recording = record(loop(form), "phase")
    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": PROMPT, "decode": STEPS}
    assert not result["kernels"]
    for name in ("prefill", "decode"):
        assert 0 < result["phases"][name]["total_ms"] <= output(recording.process)[f"{name}_ms"]


@pytest.mark.parametrize("form", RELEASES)
@pytest.mark.parametrize("mode", ["profile", "profile-unended"])
def test_the_programs_own_profile_is_written_and_gives_the_nodes(form, mode, loop, record):
    recording = record(loop(form, mode))
    (profile,) = Path().iterdir()
    assert profile.name.startswith("own_")
    assert output(recording.process)["profile"] == (profile.name if mode == "profile" else "")
    result = recording.report()
    assert node_counts(result) == own_node_counts(profile)
    own_ms = sum(event["dur"] for event in profile_nodes(profile)) / 1000
    assert sum(kernel["total_ms"] for kernel in result["kernels"]) == pytest.approx(
        own_ms, rel=0.01
    )


def test_runs_that_the_program_profiles_are_left_to_it(loop, record):
    result = record(loop("cpp", "profile-runs", prompt=200, steps=0)).report()
    (profile,) = Path().iterdir()
    assert own_node_counts(profile)
    assert tokens(result)["prefill"] == 200
    assert "profile these runs itself" in reasons(result["phases"]["prefill"])


@pytest.mark.parametrize(
    ("form", "mode"),
    [
        *((form, mode) for form in RELEASES for mode in ("bound", "leak")),
        ("python", "values"),
        ("python", "failing"),
        ("older-python", "failing"),
    ],
)
def test_other_ways_to_run_and_to_end(form, mode, loop, record):
    recording = record(loop(form, mode))
    result = recording.report()
    failed = {"prefill-failed": 0} if mode == "failing" else {}
    assert tokens(result) == {"load": 0, "prefill": PROMPT, "decode": STEPS, **failed}
    assert kernel_count(result, op="MatMul") == MULTIPLICATIONS * (STEPS + 1)
    assert recording.rows("batch")[-1]["depth"] == PROMPT + STEPS - 1
    assert not list(Path().iterdir())


def test_padding_is_no_token_and_a_prompt_may_have_one(loop, record):
    recording = record(loop("python", "batch"))
    assert [row["prompt_tokens"] for row in recording.rows("request")] == [PROMPT, PROMPT - 2]
    assert tokens(recording.report())["decode"] == 2 * STEPS
    result = record(loop("cpp", prompt=1)).report()
    assert tokens(result) == {"load": 0, "prefill": 1, "decode": STEPS}


@pytest.mark.parametrize("form", ["python", "older-python"])
def test_threads_that_share_a_session_keep_their_own_nodes(form, loop, record):
    recording = record(loop(form, "threads", steps=60))
    result = recording.report()
    assert [row["generated_tokens"] for row in recording.rows("request")] == [60] * 3
    runs = 3 * 61 if form == "python" else 100
    assert kernel_count(result, op="MatMul") == MULTIPLICATIONS * runs


def test_threads_that_share_their_options_get_no_wrong_nodes(loop, record):
    result = record(loop("python", "shared-options", steps=60)).report()
    assert tokens(result)["decode"] == 180
    assert kernel_count(result, op="MatMul") % MULTIPLICATIONS == 0
    assert "shared their RunOptions" in reasons(result["phases"]["decode"])


@pytest.mark.parametrize("form", ["cpp", "older-cpp"])
def test_a_long_run_holds_no_events(form, loop, record):
    def peak_and_result(level):
        result = record(loop(form, steps=1500), level).report()
        return sensor(result, "peak memory")["max"], result

    (bare, _), (peak, result) = peak_and_result("phase"), peak_and_result("kernel")
    # The runtime would hold 85,000 events of more than a kilobyte each.
    assert peak - bare < 40e6
    assert (tokens(result)["decode"], result["lost_events"]) == (1500, 0)
    runs = 1501 if form == "cpp" else 100
    assert kernel_count(result, op="MatMul") == MULTIPLICATIONS * runs
    assert ("first 100 runs" in reasons(result["phases"]["decode"])) == (form != "cpp")
    assert_adds_up(result)


def test_nodes_that_die_with_the_program_are_unobserved(loop, record):
    result = record(loop("older-cpp", "killed"), check=False).report()
    decode = result["phases"]["decode"]
    assert (decode["tokens"], decode["host_ms"]) == (STEPS, 0)
    assert "own profile" in reasons(decode)
    result = record(loop("cpp", "killed"), check=False).report()
    assert kernel_count(result, op="MatMul") == MULTIPLICATIONS * (STEPS + 1)


@pytest.fixture
def odd_program(onnx_python, onnx_model):
    def command(name, form="python"):
        python = onnx_python if form == "python" else installed("LMPROF_TEST_OLDER_ONNX_PYTHON")
        return [python, PROGRAMS / "odd_programs.py", onnx_model / "model.onnx", name]

    return command


@pytest.mark.parametrize(
    ("name", "form", "prompt_tokens", "runs_with_nodes"),
    [
        ("subclass", "python", 4, 1),
        ("loading_threads", "older-python", 36, 9),
        ("forks", "python", 440, 110),
        ("forks", "older-python", 440, 50),
        ("bound_addresses", "python", 5, 1),
    ],
)
def test_odd_programs(name, form, prompt_tokens, runs_with_nodes, odd_program, record):
    result = record(odd_program(name, form)).report()
    assert tokens(result) == {"load": 0, "prefill": prompt_tokens}
    assert kernel_count(result, op="MatMul") == MULTIPLICATIONS * runs_with_nodes


@pytest.mark.parametrize("form", ["python", "older-python"])
def test_an_interrupted_run_is_ended(form, odd_program, record):
    result = record(odd_program("interrupts", form)).report()
    failed = result["phases"]["prefill-failed"]["count"]
    assert result["phases"]["prefill"]["count"] >= 120
    assert 0 < failed <= 90
    assert "prefill-unfinished" not in result["phases"]
    assert "not written in time" not in reasons(result["phases"]["prefill"])


def test_a_release_that_is_loaded_later_is_the_programs_own(odd_program, record):
    folder = Path(installed("LMPROF_TEST_ONNXRUNTIME"), "lib")
    recording = record(odd_program("another_release"), env=environment(LD_LIBRARY_PATH=folder))
    assert recording.process.stdout == RELEASES["older-cpp"] + "\n"


def test_a_missing_model_prints_nothing_more(odd_program, record):
    recording = record(odd_program("missing_model", "older-python"))
    assert tokens(recording.report()) == {"load-failed": 0}
    assert "EndProfiling" not in recording.process.stderr


def test_a_decoder_that_takes_no_cache_evaluates_prompts(odd_program, record):
    rows = record(odd_program("prompts_only")).rows("request")
    assert [row["prompt_tokens"] for row in rows] == [1, 4, 4]


def test_a_subgraphs_time_counts_once(onnx_python, record):
    result = record([onnx_python, PROGRAMS / "branches.py"]).report()
    assert tokens(result) == {"load": 0, "evaluate": 5 * 768}
    ms = {kernel["name"]: kernel["total_ms"] for kernel in result["kernels"]}
    assert ms.keys() == {"embed", "choice", 'the "slow" one'}
    # The multiplication is nearly all of a run, so counting it twice would exceed the runs.
    assert 0 < sum(ms.values()) <= result["phases"]["evaluate"]["total_ms"]
    assert result["phases"]["evaluate"]["overlap_ms"] == 0
    assert_adds_up(result)


def test_the_probe_and_the_importer_find_the_same_layers(onnx_python, record):
    layers = {
        "/model/layers.3/mlp/Tanh": 3,
        "/model/layers.3_1/mlp/Tanh": 3,
        "/encoder/layer.11/output/Tanh": 11,
        "/transformer/h.0/Tanh": 0,
        "/model/layers.9999": 9999,
        "/model/layers.10000/Tanh": None,
        "/model/layers.last/Tanh": None,
        "/model/norm/Tanh": None,
    }
    recording = record([onnx_python, PROGRAMS / "named_nodes.py", *layers])
    for result in (recording.report(), report(recording.process.stdout.strip())):
        assert {kernel["name"]: kernel["layer"] for kernel in result["kernels"]} == layers


@pytest.mark.parametrize("level", ["phase", "kernel"])
def test_genai(level, onnx_python, onnx_model, record):
    command = [onnx_python, PROGRAMS / "genai_loop.py", onnx_model, 7, "Why?", "And what else?"]
    recording = record(command, level)
    own = output(recording.process)
    assert own["tokens"] == output(run(*command))["tokens"]
    assert (own["prompt_tokens"], own["generated_tokens"]) == (18, 14)
    result = recording.report()
    assert tokens(result) == {
        "load": 0,
        "tokenize": 18,
        "prefill": 18,
        "decode": 12,
        "sampling": 14,
        "detokenize": 14,
    }
    rows = recording.rows("request")
    assert [(row["prompt_tokens"], row["generated_tokens"]) for row in rows] == [(4, 7), (14, 7)]
    assert kernel_count(result, op="MatMul") == (MULTIPLICATIONS * 14 if level == "kernel" else 0)
    if level == "kernel":
        runs = runs_by_part(result, lambda op: op == "MatMul")
        assert runs == {"attention projections": 16 * 12, "mlp": 8 * 12, "output head": 12}
        (head,) = [
            k for k in result["kernels"] if (k["phase"], k["part"]) == ("decode", "output head")
        ]
        assert head["roofline"]["flops"] == 12 * 2 * 256 * 258
    phases = result["phases"]
    assert phases["decode"]["total_ms"] + phases["sampling"]["total_ms"] <= own["generate_ms"]
    assert "onnxruntime-genai" in result["segments"][0]["engine"]["name"]
    assert_adds_up(result)
    assert not list(Path().iterdir())


def work_of(result, name, phase):
    """The FLOPs and streamed bytes of a node, or None."""
    (kernel,) = [k for k in result["kernels"] if (k["name"], k["phase"]) == (name, phase)]
    roofline = kernel.get("roofline")
    return roofline and (roofline["flops"], roofline["streamed_bytes"])


@pytest.mark.parametrize("has_file", [True, False])
def test_the_work_of_quantised_nodes_and_of_attention(onnx_python, record, tmp_path, has_file):
    command = [onnx_python, PROGRAMS / "single_nodes.py", tmp_path / "nodes.onnx"]
    result = record(command if has_file else [*command, "from-bytes"]).report()
    weights, position = 128 * 48, 2 * 128 * 4
    flops = 2 * 3 * weights
    from_profile = {
        "reordered": (flops, weights / 2 + weights / 32 * 4),
        "integers": (flops, weights),
        "dynamic": (flops, weights),
        "activations": None,
    }
    from_file = {
        "4 bits": (flops, weights / 2 + weights / 32 * 4),
        "8 bits": (flops, weights + weights / 64 * 4),
        "zero points": (flops, weights / 2 + weights / 32 * 4.5),
        "encoder": (4 * 128 * 3 * 3, 3 * position),
        "decoder": (4 * 128 * (11 + 12 + 13), 13 * position),
        "cross": (4 * 128 * 3 * 10, 10 * position),
    }
    expected = from_profile | (from_file if has_file else dict.fromkeys(from_file))
    assert {name: work_of(result, name, "evaluate") for name in expected} == expected


def attention_work(positions, read):
    return pytest.approx((4 * 256 * positions, read * 2 * 2 * 64 * 4))


@pytest.mark.parametrize("form", ["python", "older-cpp"])
def test_attention_counts_the_positions_in_its_window(
    form, loop, onnx_python, onnx_model, record, tmp_path
):
    window, command = PROMPT + 3, loop(form)
    command[-4] = tmp_path / "window.onnx"
    run(onnx_python, PROGRAMS / "add_window.py", onnx_model / "model.onnx", command[-4], window)
    result = record(command).report()
    whole, windowed = (f"/model/layers.{layer}/attn/GroupQueryAttention" for layer in (0, 1))
    depths = range(PROMPT + 1, PROMPT + STEPS + 1)
    within = sum(min(depth, window) for depth in depths)
    assert work_of(result, whole, "prefill") == attention_work(sum(range(PROMPT + 1)), PROMPT)
    assert work_of(result, whole, "decode") == attention_work(sum(depths), sum(depths))
    assert work_of(result, windowed, "decode") == attention_work(within, within)


def test_attention_leaves_out_the_unused_part_of_its_buffer(
    onnx_python, onnx_model, record, tmp_path
):
    folder = Path(shutil.copytree(onnx_model, tmp_path / "shared"))
    config = json.loads((folder / "genai_config.json").read_text())
    config["search"]["past_present_share_buffer"] = True
    (folder / "genai_config.json").write_text(json.dumps(config))
    result = record([onnx_python, PROGRAMS / "genai_loop.py", folder, 20, "hello"]).report()
    name = "/model/layers.0/attn/GroupQueryAttention"
    assert {k["inputs"][3]["shape"][1] for k in result["kernels"] if k["name"] == name} == {25}
    depths = sum(range(6, 25))
    assert work_of(result, name, "decode") == attention_work(depths, depths)


@pytest.mark.parametrize("level", [0, 4])
def test_4_bit_weights_have_their_accuracy_level(onnx_python, record, level):
    script, options = (
        ROOT / "scripts/models/make_onnx_model.py",
        ("--int4", level),
    )
    folder = generated(
        lambda to: run(onnx_python, script, to, *options), [script], onnx_python, *options
    )
    result = record([onnx_python, PROGRAMS / "genai_loop.py", folder, 8, "hello"]).report()
    weights = 256 * 512
    assert work_of(result, "/model/layers.0/mlp/up_proj/MatMulNBits", "decode") == (
        7 * 2 * weights,
        7 * (weights / 2 + weights / 32 * 4),
    )
    # Whether the finding speaks depends on times, so the unit tests have that.
    nodes = [kernel for kernel in result["kernels"] if kernel["op"] == "MatMulNBits"]
    assert {node["inputs"][-1]["type"] for node in nodes} == {"q4_acc4" if level else "q4"}


def fallback(result):
    return next((each for each in result["findings"] if each["id"] == "cpu-fallback"), None)


def test_a_provider_that_is_not_there_is_a_finding(loop, record):
    assert fallback(record(loop("python", "cuda")).report())["title"] == "Nothing ran on CUDA"
    assert fallback(record(loop("python")).report()) is None


def test_nodes_that_a_gpus_provider_leaves_are_a_finding(onnx_python, onnx_model, record):
    # Mesa's software driver, as Debian 12 has it, is too old for this provider.
    driver = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
    if not driver.exists():
        missing("chromium's Vulkan driver")
    variables = environment(VK_ICD_FILENAMES=driver, ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1)
    command = [onnx_python, PROGRAMS / "on_webgpu.py", onnx_model / "model.onnx"]
    recording = record([*command, "/model/lm_head/MatMul"], env=variables)
    result = recording.report()
    assert {row["backend"] for row in recording.rows("backend") if row["queueing"]} == {"WebGpu"}
    shares = [row["percent"] or 0 for row in recording.rows("op", "--phase", "prefill")]
    prefill = result["phases"]["prefill"]
    assert sum(shares) == pytest.approx(100 * prefill["kernels_ms"] / prefill["total_ms"], abs=0.1)
    assert kernel_count(result, op="MatMul", backend="CPU") == 1
    assert kernel_count(result, op="MatMul", backend="WebGpu") == MULTIPLICATIONS - 1
    assert kernel_count(result, backend="Vulkan", phase="prefill") > 0
    assert result["placement"][0]["devices"] == ["WebGpu"]
    assert {k["backend"] for k in result["kernels"] if k["queueing"]} == {"WebGpu"}
    assert re.search("WebGpu leaves .* most time in MatMul", fallback(result)["message"])
    assert fallback(record(command, env=variables).report()) is None


def test_an_unknown_library_is_left_alone(record):
    library = FIXTURES / "libonnxruntime_unknown.so"
    script = f"import ctypes; print(bool(ctypes.CDLL('{library}').OrtGetApiBase()))"
    recording = record([sys.executable, "-c", script])
    assert recording.process.stdout == "True\n"
    assert re.search(
        "ONNX Runtime 2.0.1, so its runs and nodes", " ".join(recording.report()["notes"])
    )


def test_an_unknown_module_is_left_alone(record, tmp_path):
    module = "class InferenceSession:\n  def run(self, request): return request"
    package = {
        "__init__.py": "__version__ = '2.0.1'\n"
        "from .capi.onnxruntime_inference_collection import *",
        "capi/onnxruntime_inference_collection.py": module,
    }
    write_tree(tmp_path / "packages/onnxruntime", package)
    script = "import onnxruntime; print(onnxruntime.InferenceSession().run(7))"
    recording = record(
        [sys.executable, "-c", script], env=environment(PYTHONPATH=tmp_path / "packages")
    )
    assert recording.process.stdout == "7\n"
    assert "ONNX Runtime 2.0.1, so its runs and nodes" in " ".join(recording.report()["notes"])
