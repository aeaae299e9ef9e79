"""A transformer compiled by TVM, driven from Python and as MLC drives it. Phases must lie between
the drivers' timers; `scripts/bench tvm` measures how closely they agree."""

import json

import pytest
from cache import generated
from support import (
    FIXTURES,
    SOURCES,
    assert_adds_up,
    environment,
    kernel_count,
    missing_times,
    run,
    runs_by_part,
    tokens,
)
from timeline import perfetto_slices

MLC = FIXTURES / "mlc_driver"
SAMPLER = "CPU sampler (upper bound)"


@pytest.fixture(scope="module")
def tvm_model(gpu_python):
    script = SOURCES / "tvm/build_model.py"
    folder = generated(lambda to: run(gpu_python, script, to / "model.so"), [script], gpu_python)
    return folder / "model.so"


def steps(result, phase):
    return {step["name"]: step for step in result["phases"][phase]["steps"]}


def assert_times_match(recording, timers):
    batches = recording.rows("batch")
    for phase in timers.keys() & {"prefill", "decode", "mixed"}:
        times = [batch["total_ms"] for batch in batches if batch["phase"] == phase]
        for inner, ms, outer in zip(timers[f"inside {phase}"], times, timers[phase], strict=True):
            assert 0.999 * inner < ms < 1.001 * outer


def test_driven_from_python(gpu_python, tvm_model, record):
    command = [gpu_python, SOURCES / "tvm/python_driver.py", tvm_model]
    recording = record(command)
    own = json.loads(recording.process.stdout)
    assert own["made"] == json.loads(run(*command).stdout)["made"]
    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": 24, "decode": 11, "sampling": 12}
    assert result["complete"]
    assert result["segments"][0]["engine"]["name"] == "TVM"
    assert_times_match(recording, own)
    assert_adds_up(result)
    assert [row["depth"] for row in recording.rows("token")] == list(range(24, 36))

    assert steps(result, "decode")["embedding"]["count"] == 11
    counts = {name: step["count"] for name, step in steps(result, "sampling").items()}
    assert counts == {"softmax": 12, "probabilities copy": 12, SAMPLER: 11}
    assert steps(result, "sampling")["probabilities copy"]["bytes"] == 12 * 2048 * 4
    # The model's own operators, and those that the KV cache calls, in each of two layers.
    decode = [kernel for kernel in result["kernels"] if kernel["phase"] == "decode"]
    assert sum(k["count"] for k in decode if k["name"].startswith("matmul")) == 11 * (2 * 4 + 1)
    assert sum(k["count"] for k in decode if "decode" in k["name"]) == 11 * 2
    assert kernel_count(result, phase="sampling", name="softmax") == 12


def test_the_parts_and_the_work_of_the_model(gpu_python, tvm_model, record):
    result = record([gpu_python, SOURCES / "tvm/python_driver.py", tvm_model]).report()
    layers, width, vocabulary, steps = 2, 512, 2048, 11
    assert runs_by_part(result, lambda name: "norm" in name) == {"norm": 2 * layers * steps}
    assert runs_by_part(result, lambda name: "paged_kv" in name) == {"attention": layers * steps}
    # The head has the shape of the MLP's first weights, so in decode one kernel serves both.
    assert runs_by_part(result, lambda name: "matmul" in name) == {
        "attention projections": 2 * layers * steps,
        "mlp": layers * steps,
        None: (layers + 1) * steps,
    }
    parts = {part["part"]: part["count"] for part in result["parts"] if part["phase"] == "decode"}
    # The head's kernel, with the transposing of its weights and the last residual before it.
    assert parts["output head"] == 3 * steps
    placed = runs_by_part(result, lambda name: not name.startswith(("take", "shape_func")))
    assert "other" not in placed

    in_layers, in_head = layers * (3 + 1 + 4 + 4) * width * width, width * vocabulary
    decode, prefill = (result["phases"][name]["roofline"] for name in ("decode", "prefill"))
    assert decode["flops"] == steps * 2 * (in_layers + in_head)
    assert decode["streamed_bytes"] == steps * 4 * (in_layers + in_head)
    assert prefill["flops"] == 2 * (24 * in_layers + in_head)


@pytest.mark.parametrize("level", ["kernel", "phase"])
def test_driven_as_mlc_does(tvm_model, record, level):
    recording = record([MLC, tvm_model], level)
    own = json.loads(recording.process.stdout)
    assert own["made"] == json.loads(run(MLC, tvm_model).stdout)["made"]
    assert [(row["phase"], row["tokens"], row["depth"]) for row in recording.rows("batch")] == [
        ("prefill", 16, 0),
        ("prefill", 8, 16),
        *(("decode", 1, depth) for depth in range(24, 32)),
        ("mixed", 7, 32),
        ("mixed", 5, 33),
        *(("decode", 2, depth) for depth in range(34, 37)),
        ("prefill", 3, 6),
        ("prefill", 2, 7),
        ("decode", 1, 35),
    ]
    result = recording.report()
    # A prompt's first chunk makes no token.
    made = len(own["made"]) - 2
    assert tokens(result) == {"load": 0, "prefill": 39, "decode": 17, "sampling": made}
    rows = recording.rows("token")
    assert (len(rows), rows[0]["token"], result["first_token"]["count"]) == (made, 0, 4)
    assert_times_match(recording, own)
    assert_adds_up(result)
    assert steps(result, "sampling")[SAMPLER]["total_ms"] >= 13 * 5
    assert (kernel_count(result) > 0) == (level == "kernel")
    if level == "kernel":
        # One kernel serves the first multiplication of each of the two layers' MLPs, and the head.
        runs = {
            part["part"]: part["count"] for part in result["parts"] if part["phase"] == "decode"
        }
        assert set(runs) - {"other"} == {
            "norm",
            "attention projections",
            "attention",
            "mlp",
            "output head",
        }
        assert (
            runs["norm"] == 4 * result["phases"]["decode"]["count"] - 4 * 2
        )  # two batches are mixed


def test_speculation_counts_the_accepted_tokens(tvm_model, record):
    recording = record([MLC, tvm_model, "speculate"])
    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": 8, "decode": 4 + 6, "sampling": 1 + 4 + 6}
    assert result["drafts"] == {"offered": 12, "accepted": 6}
    assert (result["first_token"]["count"], steps(result, "decode")["drafting"]["count"]) == (1, 13)
    assert [row["depth"] for row in recording.rows("token")] == list(range(8, 19))
    assert_adds_up(result)


def on_opencl(last_pause_ms):
    return [MLC, "opencl", last_pause_ms, FIXTURES / "libopencl_vendor.so"]


def timers_of(recording):
    return json.loads(recording.process.stdout.splitlines()[0])


@pytest.mark.usefixtures("gpu_python")
def test_queued_work_is_billed_to_its_phase_and_not_to_the_call_that_waits(record, tmp_path):
    recording = record(on_opencl(500))
    result, own = recording.report(), timers_of(recording)
    assert tokens(result) == {"load": 0, "prefill": 8, "decode": 4, "sampling": 5}
    assert_adds_up(result)
    decode = result["phases"]["decode"]
    (work,) = [kernel for kernel in result["kernels"] if kernel["phase"] == "decode"]
    assert work["count"] == 8
    assert decode["total_ms"] >= work["total_ms"]
    assert set(steps(result, "sampling")) == {"softmax", "probabilities copy", SAMPLER}

    slices = sorted(perfetto_slices(recording, tmp_path), key=lambda s: s.begin)
    evaluations, samplings = (
        [s for s in slices if s.category == "phase" and s.name in names]
        for names in (("prefill", "decode"), ("sampling",))
    )
    # Each step launches the embedding, the model and the softmax.
    models = [s for s in slices if s.category == "kernel"][1::3]
    calls_ms = own["prefill"] + own["decode"]
    for phase, kernel, sampling, ms in zip(evaluations, models, samplings, calls_ms, strict=True):
        # It ends with its work or its call, so nobody is billed for the pause before the last wait.
        done = kernel.begin + kernel.duration
        end = phase.begin + phase.duration
        assert done - 1000 <= end <= max(done, phase.begin + 1.001e6 * ms) + 1000
        assert sampling.begin >= done - 1000
    (use,) = [use for use in result["gpu_use"] if use["phase"] == "decode"]
    assert use["busy_ms"] + use["idle_ms"] == pytest.approx(decode["total_ms"])


@pytest.mark.usefixtures("gpu_python")
@pytest.mark.parametrize(
    ("level", "fault"), [("phase", ""), ("kernel", "no-timestamps"), ("kernel", "zero")]
)
def test_without_the_devices_times_the_wait_is_still_the_evaluations(record, level, fault):
    recording = record(on_opencl(0), level, env=environment(TOY_FAULT=fault))
    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": 8, "decode": 4, "sampling": 5}
    own, decode_ms = timers_of(recording), result["phases"]["decode"]["total_ms"]
    inner_ms = sum(own["inside decode"]) + sum(own["device waits"][1:])
    assert 0.999 * inner_ms < decode_ms < 1.001 * sum(own["until copied"][1:])
    assert missing_times(result, "timestamps") == (20 if fault else 0)
    assert_adds_up(result)
