"""Kernels against the graph, as llama.cpp's own llama-eval-callback prints it."""

import functools
import re
from collections import Counter

import pytest
from support import (
    LAYERS,
    PROMPT,
    assert_adds_up,
    environment,
    kernel_count,
    run,
    with_whole_output,
)

VIEWS = {"NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"}


@functools.cache
def graph_ops(llama, model, prompt):
    command = [llama.folder / "llama-eval-callback", "-m", model, "-p", prompt, "-t", 1, "-ngl", 0]
    done = run(*with_whole_output(command))
    ops = re.findall(r" = \(\w+\) +(\w+)\(.* = \{[\d, ]+\}$", done.stdout + done.stderr, re.M)
    return Counter(op for op in ops if op not in VIEWS)


def recorded_ops(result, phase):
    ops = Counter()
    for kernel in result["kernels"]:
        if kernel["phase"] == phase:
            for op in kernel["op"].split("+"):
                ops[op] += kernel["count"]
    return ops


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", ["tiny", "moe"])
def test_counts_equal_the_graphs(llama, model, record, shape, threads):
    result = record(llama.completion(model(shape), threads=threads)).report()
    one_token = graph_ops(llama, model(shape), "")
    assert one_token["MUL_MAT"] > 20
    assert recorded_ops(result, "prefill") == graph_ops(llama, model(shape), PROMPT)
    assert recorded_ops(result, "decode") == {op: 7 * count for op, count in one_token.items()}
    assert_adds_up(result)

    # The only group is the one that ggml fuses. A missed hook would make others.
    assert {k["op"] for k in result["kernels"] if "+" in k["op"]} <= {"RMS_NORM+MUL"}
    for layer in range(LAYERS[shape]):
        assert kernel_count(result, phase="decode", layer=layer, name="attn_norm") == 7
    # The last layer also picks the rows to output, from its own result and from its residual.
    counts = [kernel_count(result, phase="decode", layer=n) for n in range(LAYERS[shape])]
    assert counts == [counts[0]] * (LAYERS[shape] - 1) + [counts[0] + 2 * 7]
    if llama.name != "path":
        assert kernel_count(result, phase="prefill", backend="BLAS", name="Qcur") == LAYERS[shape]
    assert kernel_count(result, phase="decode", backend="BLAS") == 0


def test_a_kernel_has_its_layer_shapes_and_threads(llama, model, record):
    recording = record(llama.completion(model(), threads=2))
    decode = [k for k in recording.report()["kernels"] if k["phase"] == "decode"]
    (kernel,) = [k for k in decode if (k["name"], k["layer"]) == ("ffn_up", 3)]
    assert (kernel["op"], kernel["device"], kernel["backend"]) == ("MUL_MAT", "CPU", "CPU")
    assert kernel["inputs"] == [
        {"type": "q4_0", "shape": [256, 512]},
        {"type": "f32", "shape": [256]},
    ]
    assert kernel["output"] == {"type": "f32", "shape": [512]}
    first, second = kernel["threads"]
    assert 0 < first["wait_ms"] < kernel["total_ms"]
    assert second["work_ms"] > 0
    assert second["wait_ms"] > 0

    assert {k["name"] for k in decode if k["layer"] is None and k["op"] == "MUL_MAT"} == {
        "result_output"
    }
    assert [row["thread"] for row in recording.rows("thread", "--phase", "decode")] == [0, 1]


def test_threads_that_spin_have_all_their_waits(recent_llama, model, record):
    """Once they are seen to wake quickly, the ends of most waits are worked out, and not timed."""
    spinning = environment(OMP_WAIT_POLICY="active", GOMP_SPINCOUNT=10_000, KMP_BLOCKTIME="50us")
    command = recent_llama.completion(model(), "-c", 512, generate=401, threads=2)
    result = record(command, env=spinning).report()
    assert kernel_count(result, phase="decode", op="MUL_MAT") == 400 * (7 * 4 + 1)
    threads = [k["threads"] for k in result["kernels"] if k["phase"] == "decode"]
    assert all(first["wait_ms"] > 0 and second["wait_ms"] > 0 for first, second in threads)
    assert result["complete"]
    assert_adds_up(result)


def test_fused_nodes_are_one_kernel(recent_llama, model, record):
    result = record(recent_llama.completion(model())).report()
    assert kernel_count(result, phase="decode", op="RMS_NORM+MUL") == 7 * (2 * 4 + 1)
    assert kernel_count(result, phase="decode", op="MUL_MAT") == 7 * (7 * 4 + 1)
