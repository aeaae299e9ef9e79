"""ExecuTorch: its runner and a program's own loop, from Python and C++, and XNNPACK inside it."""

import json
import os
import sys
import tomllib
from collections import Counter

import pytest
from attaching import attached, started
from cache import generated
from conftest import missing, optional_fixture
from support import (
    FIXTURES,
    LMPROF,
    ROOT,
    SOURCES,
    assert_adds_up,
    environment,
    kernel_count,
    report,
    run,
    runs_by_part,
    tokens,
)

PROGRAMS = SOURCES / "executorch"
PROMPT, STEPS = 9, 6
LAYERS = 2
# The inputs and outputs of each multiplication: see make_executorch_model.py.
MODULES = {
    (64, 96): ("attention projections", 1),
    (64, 48): ("attention projections", 2),
    (96, 64): ("attention projections", 1),
    (64, 160): ("mlp", 2),
    (160, 64): ("mlp", 1),
}
HEAD = (64, 320)
WEIGHTS = LAYERS * sum(a * b * n for (a, b), (_, n) in MODULES.items()) + HEAD[0] * HEAD[1]
# Longer than two of the model's batches, of 32 tokens. Each letter is a token.
LONG = "A secret that no trace may hold, and that takes three batches to get through."
CHAT = ["5=hello", "4=again", "reset", f"3={LONG}", "reset", f"prefill={LONG}", "2=more", "1=ab"]
# An empty prompt answers what was taken in before, and the next one is still only taken in.
CHAT += ["2=c", "reset", "prefill=hello", "3=", "reset", "prefill=abc", "2=de"]
ANSWERS = [5, 4, 3, 2, 1, 2, 3, 2]


@pytest.fixture(scope="session")
def python():
    return os.environ.get("LMPROF_TEST_EXECUTORCH_PYTHON") or missing("ExecuTorch")


@pytest.fixture(scope="session")
def models(python):
    script = ROOT / "scripts/models/make_executorch_model.py"
    return generated(lambda folder: run(python, script, folder), [script], python)


@pytest.fixture
def loop(models):
    def command(mode="", model=models / "plain.pte", steps=STEPS):
        return [optional_fixture("executorch_loop"), model, PROMPT, steps, mode]

    return command


def output(process):
    return json.loads(process.stdout.splitlines()[-1])


def in_decode(result, start):
    return [k for k in result["kernels"] if k["phase"] == "decode" and k["op"].startswith(start)]


def assert_multiplications_have_their_modules(result, steps):
    found = Counter()
    for kernel in in_decode(result, "Fully Connected"):
        shape = (kernel["inputs"][0]["shape"][0], kernel["output"]["shape"][0])
        found[shape, kernel["part"], kernel["layer"]] += kernel["count"]
    assert found == {
        (shape, part, layer): count * steps
        for shape, (part, count) in MODULES.items()
        for layer in range(LAYERS)
    } | {(HEAD, "output head", None): steps}


def test_a_chat_with_the_runner_has_exact_requests_and_its_own_output(
    python, models, record, tmp_path
):
    command = [python, PROGRAMS / "chat.py", models, *CHAT]
    recording = record(command)
    own = output(recording.process)
    assert own["answers"] == output(run(*command))["answers"]
    assert [len(answer) for answer in own["answers"]] == ANSWERS
    result = recording.report()
    assert result["complete"]
    assert_adds_up(result)
    prompts = [5, 5, len(LONG), len(LONG) + 4, 2, 1, 5, 5]
    assert tokens(result) == {
        "load": 0,
        "tokenize": sum(prompts),
        "prefill": sum(prompts),
        "decode": sum(ANSWERS) - len(ANSWERS),
        "sampling": sum(ANSWERS),
        "detokenize": sum(ANSWERS),
    }
    requests = recording.rows("request")
    assert [(r["prompt_tokens"], r["generated_tokens"]) for r in requests] == list(
        zip(prompts, ANSWERS, strict=True)
    )
    reused = [0, 9, 0, 0, len(LONG) + 5, len(LONG) + 7, 0, 0]
    assert [r["reused_tokens"] for r in requests] == reused
    assert 0 < result["phases"]["decode"]["total_ms"] < own["ms"]

    multiplications = runs_by_part(result, lambda op: op.startswith("Fully"), "prefill")
    batches = result["phases"]["prefill"]["count"]
    assert batches == 14
    assert multiplications == {
        "attention projections": 4 * LAYERS * batches,
        "mlp": 3 * LAYERS * batches,
        "output head": batches,
    }

    (segment,) = result["segments"]
    assert segment["engine"] == {"name": "ExecuTorch", "package": "executorch 1.6.0"}
    assert segment["model"] == {"file": "model.pte", "bytes": (models / "model.pte").stat().st_size}
    assert segment["settings"] == {
        "threads": 1,
        "batch_threads": 1,
        "context_size": 256,
        "batch_size": 32,
        "cache_type_k": "f32",
        "cache_type_v": "f32",
    }
    assert result["memory"]["kv_cache_bytes"] == LAYERS * 2 * 256 * 48 * 4
    exported = tmp_path / "run.json"
    run(LMPROF, "export", recording.trace, "--to", "chrome", "-o", exported)
    assert "Fully Connected" in exported.read_text()
    assert "secret" not in exported.read_text()


def test_ops_equal_those_of_its_own_profiler_and_have_their_parts(python, models, record, tmp_path):
    script = PROGRAMS / "method_loop.py"
    recording = record(
        [python, script, models / "model.pte", PROMPT, STEPS, tmp_path / "own.etdump"]
    )
    result = recording.report()
    assert result["complete"]
    assert tokens(result) == {"load": 0, "prefill": PROMPT, "decode": STEPS}
    own = output(recording.process)["ops"]
    ops = {k["node"]: k for k in in_decode(result, "") if k["op"] != "delegate setup"}
    assert {node: op["count"] for node, op in own.items()} == dict.fromkeys(ops, STEPS)
    for node, op in ops.items():
        assert op["count"] == STEPS
        assert op["backend"] == ("XNNPACK" if "." in node else "CPU")
        if op["backend"] == "XNNPACK":
            assert op["op"] == own[node]["name"]
            # Both have the same readings of the clock, which the dump cuts to microseconds.
            assert own[node]["ms"] * 0.98 <= op["total_ms"] <= own[node]["ms"] * 1.02 + STEPS / 500

    assert_multiplications_have_their_modules(result, STEPS)
    for op, part, count in (
        ("aten::embedding", "embedding", 1),
        ("llama::custom_sdpa", "attention", LAYERS),
        ("llama::update_cache", "attention", 2 * LAYERS),
        ("Subtract", "attention", 2 * LAYERS),
        ("aten::mean", "norm", 2 * LAYERS + 1),
        ("Reciprocal Square Root", "norm", 2 * LAYERS + 1),
        ("Sigmoid", "mlp", LAYERS),
    ):
        assert runs_by_part(result, lambda name, op=op: name.startswith(op)) == {
            part: count * STEPS
        }

    def total(start, column):
        return sum(kernel["roofline"][column] for kernel in in_decode(result, start))

    assert total("Fully Connected", "flops") == 2 * WEIGHTS * STEPS
    assert total("Fully Connected", "streamed_bytes") == 4 * WEIGHTS * STEPS
    positions = sum(range(PROMPT + 1, PROMPT + STEPS + 1))
    assert total("llama::custom_sdpa", "streamed_bytes") == pytest.approx(
        LAYERS * positions * 2 * 48 * 4
    )
    assert total("llama::custom_sdpa", "flops") == pytest.approx(LAYERS * positions * 4 * 96)


def test_a_cpp_loop_with_quantised_weights_and_plain_attention(loop, record):
    recording = record(loop())
    own = output(recording.process)
    assert own["tokens"] == output(run(*loop()))["tokens"]
    result = recording.report()
    assert result["complete"]
    assert_adds_up(result)
    assert tokens(result) == {"load": 0, "prefill": 2 * PROMPT, "decode": 2 * STEPS}
    assert [request["prompt_tokens"] for request in recording.rows("request")] == [PROMPT] * 2
    for name in ("prefill", "decode"):
        assert 0 < result["phases"][name]["total_ms"] < own[f"{name}_ms"]
    assert result["segments"][0]["model"]["file"] == "plain.pte"

    assert_multiplications_have_their_modules(result, 2 * STEPS)
    for op, count in (("Batch Matrix Multiply", 2), ("Softmax", 1)):
        assert runs_by_part(result, lambda name, op=op: name.startswith(op)) == {
            "attention": count * LAYERS * 2 * STEPS
        }
    # This attention works through all 256 positions, once the keys are copied out for each head.
    products = [kernel["roofline"] for kernel in in_decode(result, "Batch Matrix Multiply")]
    assert {(each["flops"], each["streamed_bytes"]) for each in products} == {
        (2 * 256 * 96 * 2 * STEPS, 4 * 256 * 96 * 2 * STEPS)
    }
    multiplications = in_decode(result, "Fully Connected")
    assert {kernel["inputs"][1]["type"] for kernel in multiplications} == {"qbint4"}
    # Half a byte for each weight, and two for each block of 32.
    streamed = sum(kernel["roofline"]["streamed_bytes"] for kernel in multiplications)
    assert streamed == WEIGHTS * 18 / 32 * 2 * STEPS
    # One token takes a micro-kernel of one row, and a prompt a taller one.
    rows = {
        (kernel["phase"], " GEMM 1x" in kernel["name"])
        for kernel in result["kernels"]
        if kernel["op"].startswith("Fully Connected") and kernel["layer"] is not None
    }
    assert rows == {("prefill", False), ("decode", True)}


def test_predict_and_a_plan_for_its_runner(models, record, tmp_path):
    program = tmp_path / "llama_main"
    program.symlink_to(optional_fixture("executorch_loop"))
    model = models / "plain.pte"
    flags = [f"--model_path={model}", "--prompt", "secret", "--seq_len", 128, "--cpu_threads=1"]
    traces = [tmp_path / f"{prompt}.lmtrace" for prompt in (8, 16, 32)]
    for trace in traces:
        record([program, model, trace.stem, STEPS, *flags]).trace.rename(trace)

    def predicted(prompt):
        result = json.loads(
            run(LMPROF, "predict", *traces, "--prompt", prompt, "--format", "json").stdout
        )
        assert result["fitted_on"] == {"traces": 3, "longest_prompt": 32, "deepest": 32 + STEPS}
        assert result["first_token"]["low"] < result["first_token"]["ms"]
        return {op["op"]: op["prompt_ms"] for op in result["ops"] if op["prompt_ms"]}

    # The model takes 32 tokens at most, so what a batch costs once, it costs twice for 64.
    one, two = predicted(32), predicted(64)
    for op in one.keys() & two.keys():
        if op.startswith(("Fully Connected", "aten::expand_copy", "aten::mul")):
            assert two[op] == pytest.approx(2 * one[op])

    plan = tomllib.loads(run(LMPROF, "tune", "--from", traces[0]).stdout)
    words = plan["command"]
    assert f"--model_path={model}" in words
    assert words[-4:] == ["--seq_len", "128", "--cpu_threads", "{threads}"]
    assert "secret" not in words
    assert plan["parameters"]["threads"][0] == "1"


def test_levels(loop, record):
    result = record(loop(), level="phase").report()
    assert tokens(result) == {"load": 0, "prefill": 2 * PROMPT, "decode": 2 * STEPS}
    assert not result["kernels"]

    # Timing this model's ops costs far more than 2% of a step, unless the step was kept waiting.
    result = record(loop(steps=100), level="auto").report()
    assert result["complete"]
    assert 0 < result["phases"]["decode"]["timed_count"] < 200
    assert kernel_count(result, phase="decode", op="aten::embedding.out") == 200


def test_another_delegate_is_one_span_and_what_it_left_is_a_finding(loop, models, record, tmp_path):
    plain = record(loop()).report()
    assert "cpu-fallback" not in {finding["id"] for finding in plain["findings"]}
    partly = tmp_path / "npu.pte"
    program = (models / "plain.pte").read_bytes()
    partly.write_bytes(program.replace(b"XnnpackBackend", b"AcmeNpuBackend", 5))
    result = record(loop(model=partly)).report()
    calls = in_decode(result, "delegate call")
    assert [(k["name"], k["device"], k["count"]) for k in calls] == [
        ("AcmeNpuBackend", "AcmeNpu", 2 * STEPS)
    ] * 5
    inside = tuple(call["node"] + "." for call in calls)
    assert any(kernel["node"].startswith(inside) for kernel in plain["kernels"])
    assert not any(kernel["node"].startswith(inside) for kernel in result["kernels"])
    (finding,) = [finding for finding in result["findings"] if finding["id"] == "cpu-fallback"]
    assert "AcmeNpu leaves" in finding["message"]


def test_a_running_process_is_joined_twice_and_left(loop, tmp_path):
    with started(loop("wait")) as process:

        def answer():
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "answered\n"

        for _ in range(2):
            answer()
            with attached(process.pid, tmp_path / "run.lmtrace", "--level", "kernel") as recording:
                answer()
            result = recording.report()
            assert tokens(result) == {"prefill": PROMPT, "decode": STEPS}
            assert result["segments"][0]["engine"]["name"] == "ExecuTorch"
            assert_multiplications_have_their_modules(result, STEPS)
        made = json.loads(process.communicate()[0])["tokens"]
    assert made == 2 * output(run(*loop()))["tokens"]


def test_a_device_gives_the_same_counts(loop, ssh):
    ssh.record("--level", "kernel", "--", *loop())
    result = report(ssh.trace)
    assert tokens(result) == {"load": 0, "prefill": 2 * PROMPT, "decode": 2 * STEPS}
    assert_multiplications_have_their_modules(result, 2 * STEPS)


def test_an_unknown_xnnpack_keeps_its_operators_names(loop, record):
    shim = environment(LD_PRELOAD=FIXTURES / "libxnnpack_unknown.so")
    recording = record(loop(), env=shim)
    assert output(recording.process)["tokens"] == output(run(*loop()))["tokens"]
    result = recording.report()
    assert not result["complete"]
    assert "XNNPACK has a layout that lmprof doesn't know" in " ".join(recording.text().split())
    multiplications = in_decode(result, "Fully Connected")
    assert sum(kernel["count"] for kernel in multiplications) == (7 * LAYERS + 1) * 2 * STEPS
    assert not any(kernel["shapes"] or kernel["roofline"] for kernel in multiplications)


def test_without_xnnpacks_profiler_each_call_is_one_op(loop, record):
    shim = environment(LD_PRELOAD=FIXTURES / "libxnnpack_unknown.so", NO_PROFILER=1)
    recording = record(loop(), env=shim)
    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": 2 * PROMPT, "decode": 2 * STEPS}
    assert {k["op"] for k in result["kernels"] if k["backend"] == "XNNPACK"} == {"delegate call"}
    assert "each call to XNNPACK is one op" in " ".join(recording.text().split())


@pytest.mark.parametrize("form", ["shared", "static"])
def test_an_unknown_release_runs_unharmed_and_is_named(form, record):
    library = FIXTURES / "libexecutorch_unknown.so"
    program = f"import ctypes; print(ctypes.CDLL({str(library)!r}).run_methods())"
    static = [FIXTURES / "executorch_unknown_static"]
    recording = record(static if form == "static" else [sys.executable, "-c", program])
    assert recording.process.stdout == "6\n"
    result = recording.report()
    assert not result["complete"]
    assert result["phases"]["evaluate"]["count"] == 3
    assert not result["kernels"]
    assert "ExecuTorch has a layout that lmprof doesn't know" in " ".join(recording.text().split())


def test_doctor_knows_shared_and_static_builds():
    for program in (optional_fixture("executorch_loop"), FIXTURES / "executorch_unknown_static"):
        text = run(LMPROF, "doctor", "--", program, check=False).stdout
        assert "also inside XNNPACK" in " ".join(text.split())
