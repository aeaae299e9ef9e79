"""What `--max-overhead 0.2` costs an engine that uses both cores, and whether its ops rank right.

Whole runs vary by far more than 0.2%, so the three parts are measured apart, and added.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness import ROOT, Recording, Result, Samples, Setup, record, run, with_interval
from headline import top_ops
from sides import installed

LOOP = Path(__file__).with_name("step_loop.py")
LIMIT_PERCENT = 0.2
ANSWERS, TOKENS, THREADS = 32, 64, 2
TOP_OPS = 5
# The largest that `sampling` has measured. It includes the recorder's part, which so counts twice.
SECONDS_A_SAMPLE = 45e-6


def excess_of_timed_steps(recording: Recording, seconds: Samples) -> Samples:
    """How much longer each took, by the program's timer, than the untouched steps around it."""
    batches = recording.report["rows"]
    if len(batches) != len(seconds):
        raise SystemExit(f"the trace has {len(batches)} steps of the program's {len(seconds)}")
    excess = []
    for place, batch in enumerate(batches):
        alike = [
            other
            for other, row in enumerate(batches)
            if batch["kernels_ms"] and not row["kernels_ms"] and row["tokens"] == batch["tokens"]
        ]
        if nearest := sorted(alike, key=lambda other: abs(other - place))[:8]:
            excess.append(seconds[place] - np.median(seconds[nearest]))
    return np.array(excess)


def measure(what: str, python: Path, engine: Sequence[object]) -> Iterator[Result]:
    loop = [python, LOOP, ANSWERS, TOKENS, THREADS, *engine]
    recording = record(loop, "auto", "batch", flags=("--max-overhead", LIMIT_PERCENT))
    printed = json.loads(recording.stdout.splitlines()[-1])
    steps = np.array(printed["steps"])
    excess = excess_of_timed_steps(recording, steps)
    timed = sum(bool(row["kernels_ms"]) for row in recording.report["rows"])
    ops = np.array(with_interval(excess)) * 100 * timed / steps.sum()

    # From the fourth answer on: loading the model, and reading its symbols, come only once.
    spent = np.diff(np.array(printed["clocks"])[3:], axis=0)
    own = 100 * spent[:, 0].sum() / spent[:, 1].sum()
    rate = recording.report["recording"].get("sample_rate") or 0
    samples = 100 * rate * THREADS * SECONDS_A_SAMPLE
    total, low, high = ops + own + samples
    figure = f"{total:.3f}% [{low:.3f}, {high:.3f}]"
    yield Result(f"{what}, --max-overhead", figure, f"{LIMIT_PERCENT}%", high <= LIMIT_PERCENT)
    parts = f"{ops[0]:.3f} ({timed} of {len(steps)} steps), {own:.3f}, {samples:.3f} ({rate} Hz)"
    yield Result("  ops, the recorder, samples", parts)

    # Ops that take about as long change places even between runs that time every step. So only the
    # orders in which three such runs agree can be right or wrong.
    sampled = top_ops(recording.report, None)
    exact = [top_ops(record([python, LOOP, 2, *loop[3:]]).report, None) for _ in range(3)]
    wrong = [
        f"{second} before {first}"
        for first in exact[0][:TOP_OPS]
        for second in sampled[: sampled.index(first)]
        if all(first in ops and second not in ops[: ops.index(first)] for ops in exact)
    ]
    yield Result("  top ops", ", ".join(sampled[:TOP_OPS]))
    yield Result("  out of order", ", ".join(wrong) or "none", "none", not wrong)


def max_overhead(setup: Setup) -> Iterator[Result]:
    onnx = installed("LMPROF_TEST_ONNX_PYTHON")
    yield from measure(
        "llama.cpp", onnx, ["llama.cpp", setup.native_library, setup.models / "135m.gguf"]
    )
    yield from measure(
        "PyTorch", setup.torch_python, ["pytorch", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    )
    with tempfile.TemporaryDirectory() as folder:
        run(onnx, ROOT / "scripts/models/make_onnx_model.py", folder, "--shape", "135m")
        yield from measure("ONNX Runtime", onnx, ["onnxruntime", folder])
