"""Whether the speed that `record` prints by default is that of the program without lmprof."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, ROOT, Result, Setup, record, run, with_interval
from sides import installed

LOOP = [Path(__file__).with_name("alternating_loop.py"), BUILD / "bench/liblevel_switch.so"]
TARGET_PERCENT = 2
TOP_OPS = 3


def top_ops(report: Any, count: int | None = TOP_OPS) -> list[str]:
    times: Counter[str] = Counter()
    for kernel in report["kernels"]:
        if kernel["phase"] == "decode":
            times[kernel["op"] or kernel["name"]] += kernel["total_ms"]
    return [op for op, _ in times.most_common(count)]


def compare(
    what: str, python: Path, pairs: float, engine: Sequence[object], tokens: int = 16
) -> Iterator[Result]:
    """Each hooked answer is a request of the report, after the one that warms up."""
    recording = record([python, *LOOP, round(pairs), tokens, *engine], "auto", "request")
    bare_ms = 1000 * np.array(json.loads(recording.stdout.splitlines()[-1]))
    parts = ("decode_ms", "sampling_ms") if engine[0] == "genai" else ("decode_ms",)
    ours_ms = np.array([sum(row[part] for part in parts) for row in recording.report["rows"][1:]])
    percent, low, high = with_interval(100 * (bare_ms / ours_ms - 1))
    decode, token_ms = recording.report["phases"]["decode"], np.median(bare_ms) / tokens
    yield Result(
        f"{what}, tokens/s against unhooked",
        f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}] at {token_ms:.1f} ms a token,"
        f" ops from {decode['timed_count']} of {decode['count']} steps",
        f"{TARGET_PERCENT}%",
        max(-low, high) <= TARGET_PERCENT,
    )
    sampled = top_ops(recording.report)
    exact = top_ops(record([python, *LOOP, 64 // tokens, tokens, *engine], "kernel").report)
    yield Result(f"{what}, top ops", ", ".join(sampled), ", ".join(exact), sampled == exact)


def headline(setup: Setup) -> Iterator[Result]:
    torch, onnx = setup.torch_python, installed("LMPROF_TEST_ONNX_PYTHON")
    yield from compare(
        "PyTorch, small Qwen2", torch, 900 * setup.effort, ["pytorch", "small-qwen2"]
    )
    yield from compare(
        "PyTorch, distilgpt2", torch, 160 * setup.effort, ["pytorch", "distilbert/distilgpt2"]
    )
    with tempfile.TemporaryDirectory() as folder:
        run(onnx, ROOT / "scripts/models/make_onnx_model.py", folder, "--shape", "135m")
        yield from compare("ONNX Runtime", onnx, 240 * setup.effort, ["onnxruntime", folder])
        yield from compare("onnxruntime-genai", onnx, 80 * setup.effort, ["genai", folder])
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"
    llama = ["llama.cpp", setup.newest.parent / "lib/libllama.so", setup.models / "tiny.gguf"]
    # The software driver's speed wanders, so the sides take turns more often.
    yield from compare("llama.cpp on Vulkan", onnx, 400 * setup.effort, llama, tokens=3)
    del os.environ["GGML_VK_VISIBLE_DEVICES"]
