"""By default, ops are timed on as many steps as costs no speed."""

import json

import pytest
from support import (
    FIXTURES,
    LMPROF,
    SOURCES,
    Recording,
    assert_adds_up,
    environment,
    kernel_count,
    run,
    tokens,
    toy,
)
from test_onnx_runtime import MULTIPLICATIONS, loop, onnx_model, onnx_python  # noqa: F401


def test_it_is_the_default_and_times_every_op_where_that_is_cheap(generate, tmp_path):
    slow = environment(LD_PRELOAD=FIXTURES / "libslow_op.so", SLOW_LAYER=1, SLOW_US=50_000)
    trace = tmp_path / "run.lmtrace"
    recording = Recording(trace, run(LMPROF, "record", "-o", trace, "--", *generate(), env=slow))
    result = recording.report()
    assert result["recording"]["level"] == "auto"
    assert result["phases"]["decode"]["timed_count"] == tokens(result)["decode"] == 7
    assert result["wall_time"]["probe_ms"] == 0
    assert "were timed on" not in recording.text()


def assert_stands_on_some_steps(recording, steps):
    result = recording.report("--by", "op")
    decode = result["phases"]["decode"]
    assert decode["count"] == result["token_latency"]["count"] == steps
    assert 0 < decode["timed_count"] < steps
    assert result["phases"]["prefill"]["timed_count"] == 1
    assert (decode["unobserved_ms"], result["notes"]) == (0, [])
    of_decode = [row for row in result["rows"] if row["phase"] == "decode"]
    assert {row["timed_steps"] for row in of_decode} == {decode["timed_count"]}
    assert sum(row["percent"] for row in of_decode) <= 100.001
    assert f"timed on {decode['timed_count']} of {steps} decode steps" in recording.text()
    assert_adds_up(result)
    return result


@pytest.mark.parametrize("form", ["python", "older-python", "cpp", "older-cpp"])
def test_onnx_runtime(loop, record, form):  # noqa: F811
    command = loop(form, steps=40)
    recording = record(command, "auto")
    made = [json.loads(each.stdout)["tokens"] for each in (recording.process, run(*command))]
    assert made[0] == made[1]
    result = assert_stands_on_some_steps(recording, 40)
    products = [k for k in result["kernels"] if k["phase"] == "decode" and "MatMul" in k["op"]]
    assert sum(kernel["count"] for kernel in products) == 40 * MULTIPLICATIONS


@pytest.mark.parametrize("way", ["generate", "own-loop"])
def test_pytorch(torch_python, record, way):
    variables = environment(PYTHONPATH=SOURCES / "../../python")
    recording = record(
        [torch_python, SOURCES / "pytorch/small_model.py", way], "auto", env=variables
    )
    result = assert_stands_on_some_steps(recording, 40)
    assert kernel_count(result, phase="decode", op="aten::silu") == 40 * 6
    # What follows an untouched step is timed again.
    assert kernel_count(result, op="aten::lgamma") == 1


def test_max_overhead_times_few_steps_and_samples_seldom(recent_llama, model, record):
    command = recent_llama.completion(model(), "-c", 512, generate=101)
    result = record(command, "auto", ("--max-overhead", "0.2%")).report("--by", "batch")
    decode = result["phases"]["decode"]
    first_steps = [row["kernels_ms"] > 0 for row in result["rows"] if row["phase"] == "decode"][:5]
    assert first_steps == [False] * 4 + [True]
    # A node's 0.1 microseconds or more, against the half of 0.2% that ops may take.
    nodes = kernel_count(result, phase="decode") / 100
    assert (decode["timed_count"] - 1) * nodes * 1e-4 <= 0.001 * decode["total_ms"]
    assert kernel_count(result, phase="decode", op="MUL_MAT") == 100 * (7 * 4 + 1)
    assert result["recording"].get("sample_rate", 0) <= 4
    assert_adds_up(result)


def test_max_overhead_says_so_where_steps_can_not_be_skipped(record):
    result = record(toy("nodes=2000", "run=1000"), "auto", ("--max-overhead", 0.1)).report()
    assert any("cost more than --max-overhead allows" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("0.01",), "from 0.1 to 100"),
        (("nan",), "--max-overhead"),
        (("1", "--level", "kernel"), "can't limit what --level kernel costs"),
        (("1", "--allocations"), "can't limit what --allocations costs"),
        (("0.2", "--sample-rate", "500"), "over half of --max-overhead"),
    ],
)
def test_an_overhead_that_can_not_be_held_is_refused(tmp_path, flags, message):
    done = run(
        LMPROF, "record", "--max-overhead", *flags, "--", "touch", "ran", cwd=tmp_path, check=False
    )
    assert done.returncode == 125
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []
