"""The parts of a model, against the weights that it is known to have.

The other engines' own tests check theirs. `scripts/bench healthy` measures how much is left over.
"""

import sys

import pytest
from support import LAYERS, ROOT, SOURCES, run, runs_by_part, tokens


def multiplies(op):
    return op.startswith("MUL_MAT")


def weights_by_part(result):
    runs = runs_by_part(result, multiplies)
    del runs["attention"]  # the products with the cache, without flash attention
    return {part: count / tokens(result)["decode"] for part, count in runs.items()}


def test_a_dense_model(llama, model, record):
    recording = record(llama.completion(model()))
    result, layers = recording.report(), LAYERS["tiny"]
    assert weights_by_part(result) == {
        "attention projections": 4 * layers,
        "mlp": 3 * layers,
        "output head": 1,
    }
    assert set(runs_by_part(result, lambda op: op.startswith("RMS_NORM"))) == {"norm"}
    assert set(runs_by_part(result, lambda op: op in ("ROPE", "SOFT_MAX", "FLASH_ATTN_EXT"))) == {
        "attention"
    }
    rows = recording.rows("part", "--phase", "decode")
    assert (
        sum(row["count"] for row in rows if row["part"] == "other")
        < sum(row["count"] for row in rows) / 30
    )
    assert sum(row["total_ms"] for row in rows) == pytest.approx(
        result["phases"]["decode"]["kernels_ms"], rel=1e-3
    )
    text = recording.text()
    assert text.index("Ops of decode: ") < text.index("Top ops")


def test_a_mixture_of_experts(llama, model, record):
    recording = record(llama.completion(model("moe"), generate=21))
    layers = LAYERS["moe"]
    assert weights_by_part(recording.report()) == {
        "attention projections": 4 * layers,
        "router": layers,
        "experts": 3 * layers,
        "output head": 1,
    }
    rows = recording.rows("expert")
    assert [(row["layer"], row["expert"]) for row in rows] == [
        (layer, expert) for layer in range(layers) for expert in range(8)
    ]
    assert {row["steps"] for row in rows} == {20}
    assert sum(row["runs"] for row in rows) == 2 * layers * 20
    expert_bytes = 3 * 256 * 512 * 18 / 32
    assert [row["bytes_per_token"] for row in rows] == pytest.approx(
        [row["runs"] / 20 * expert_bytes for row in rows], abs=1
    )
    assert "Experts: a token reads 2.21 MB of them." in recording.text("--format", "md")


def test_the_choices_of_a_few_tokens_stay_out_of_the_trace(recent_llama, model, record):
    assert record(recent_llama.completion(model("moe"), generate=4)).rows("expert") == []


def test_a_state_space_model(recent_llama, record, tmp_path):
    run(
        sys.executable,
        ROOT / "scripts/models/make_other_architecture.py",
        "mamba",
        tmp_path / "mamba.gguf",
    )
    result = record(recent_llama.completion(tmp_path / "mamba.gguf")).report()
    assert weights_by_part(result) == {"state space": 4 * LAYERS["tiny"], "output head": 1}
    assert set(runs_by_part(result, lambda op: op.startswith("SSM"))) == {"state space"}


def test_pytorch_with_an_adapter_an_embedding_model_and_no_cache(torch_python, record):
    ways = ("adapter", "embed", "no-cache")
    recording = record([torch_python, SOURCES / "pytorch/slow_ways.py", "small", 200, 9, *ways])
    result = recording.report()
    assert runs_by_part(result, lambda op: op == "aten::mm") == {
        "attention projections": 4 * 2 * 8,
        "mlp": 3 * 2 * 8,
        "adapter": 2 * 7 * 2 * 8,
        "output head": 8,
    }
    assert runs_by_part(result, lambda op: op == "aten::addmm", "embed") == {
        "attention projections": 4 * 3,
        "mlp": 2 * 3,
        "other": 3,
    }  # the last is BERT's pooler
    assert result["phases"]["embed"]["count"] == 3
    (head,) = [
        k
        for k in result["kernels"]
        if (k["phase"], k["op"], k["node"]) == ("decode", "aten::mm", "lm_head")
    ]
    assert head["roofline"]["flops"] == 8 * 2 * 64 * 512
    assert result["segments"][0]["settings"]["sampler"] == "greedy"
    advice = {finding["id"]: finding["advice"] for finding in result["findings"]}
    assert "use_cache=True" in advice["cache-unused"]
    assert "merge_and_unload" in advice["adapter-overhead"]
    assert "top-k" not in advice.get("slow-sampling", "")
