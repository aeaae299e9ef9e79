"""What recording costs on IREE and on shortfin, and how their phases agree with timers."""

import functools
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import FIXTURE_SOURCES, Result, Setup, interquartile_mean, run
from sides import LEVELS, agreement, in_turn, installed, output_and_phases, overhead

PROGRAMS = FIXTURE_SOURCES / "iree"
TOKENS = 100
DEPTHS = (1, 4)  # the hooks cost the same for any call, so their share falls with its length


def iree_command(folder: Path, depth: int) -> list[object]:
    python = installed("LMPROF_TEST_IREE_PYTHON")
    run(python, PROGRAMS / "make_model.py", folder, "--width", 768, "--layers", 8 * depth)
    work = ["--prompts", 16, "--counts", TOKENS // 2, "--rounds", 2]
    return [python, PROGRAMS / "generate.py", folder / "model.vmfb", *work]


def shortfin_command(folder: Path, depth: int) -> list[object]:
    python = installed("LMPROF_TEST_SHORTFIN_PYTHON")
    run(python, PROGRAMS / "make_model.py", folder, "--width", 384, "--layers", 4 * depth)
    request = {"text": "w1 " * 16, "sampling_params": {"max_completion_tokens": TOKENS // 2}}
    return [
        *(python, PROGRAMS / "serve.py", json.dumps([[request] * 2]), "--device", "local-task"),
        *("--vmfb", folder / "model.vmfb", "--model_config", folder / "config.json"),
        *("--tokenizer_json", folder / "tokenizer.json", "--parameters"),
    ]


def decode_call_ns(output: Any) -> float:
    return interquartile_mean(np.array([ns for name, _, ns in output["calls"] if name == "decode"]))


def token_to_token_ns(output: Any) -> float:
    """With the server's sampling and scheduling, which have hooks too."""
    return interquartile_mean(np.diff(output["ends"]))


def compare(
    engine: str, command: Sequence[object], token_ns: Callable[[Any], float], rounds: int
) -> Iterator[Result]:
    samples = in_turn(rounds, functools.partial(output_and_phases, command))
    token_ms = np.median([token_ns(output) for output, _ in samples["off"]]) / 1e6
    yield from overhead(
        f"a token of {token_ms:.1f} ms on {engine}", samples, lambda sample: token_ns(sample[0])
    )
    for name in ("prefill", "decode"):
        ours, theirs = [], []
        for output, phases in (sample for level in LEVELS for sample in samples[level]):
            own = [call for call in output["calls"] if call[0] == name]
            if phases[name]["tokens"] != sum(count for _, count, _ in own):
                raise SystemExit(f"the trace does not hold the {name} tokens that were timed")
            ours.append(phases[name]["total_ms"] * 1e6)
            theirs.append(sum(ns for *_, ns in own))
        yield agreement(f"  {name} against timers around the calls", ours, theirs, 1)


def iree_overhead_and_agreement(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        rounds = max(3, round(9 * setup.effort))
        for depth in DEPTHS:
            yield from compare("IREE", iree_command(Path(folder), depth), decode_call_ns, rounds)


def shortfin_overhead_and_agreement(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        rounds = max(3, round(9 * setup.effort))
        for depth in DEPTHS:
            command = shortfin_command(Path(folder), depth)
            yield from compare("shortfin", command, token_to_token_ns, rounds)
