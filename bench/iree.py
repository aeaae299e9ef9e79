"""What recording costs on IREE and on shortfin, and how their phases agree with timers."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import Result, Setup, interquartile_mean, record, run, with_interval

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures/iree"
LEVELS = ("phase", "kernel")
TOKENS = 100


def python_for(engine: str) -> str:
    if python := os.environ.get(f"LMPROF_TEST_{engine}_PYTHON"):
        return python
    raise SystemExit(f"LMPROF_TEST_{engine}_PYTHON is not set; scripts/bench sets it")


def iree_command(folder: Path) -> list[object]:
    python = python_for("IREE")
    run(python, FIXTURES / "make_model.py", folder, "--width", 768, "--layers", 8)
    work = ["--prompts", 16, "--counts", TOKENS // 2, "--rounds", 2]
    return [python, FIXTURES / "generate.py", folder / "model.vmfb", *work]


def shortfin_command(folder: Path) -> list[object]:
    python = python_for("SHORTFIN")
    run(python, FIXTURES / "make_model.py", folder, "--width", 384, "--layers", 4)
    request = {"text": "w1 " * 16, "sampling_params": {"max_completion_tokens": TOKENS // 2}}
    return [
        *(python, FIXTURES / "serve.py", json.dumps([[request] * 2]), "--device", "local-task"),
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
    sides = ["unrecorded", *LEVELS]
    times: dict[str, list[float]] = {side: [] for side in sides}
    errors: dict[str, list[float]] = {"prefill": [], "decode": []}
    for turn in range(rounds):
        for side in sides[turn % 3 :] + sides[: turn % 3]:
            if side not in LEVELS:
                times[side].append(token_ns(json.loads(run(*command).stdout)))
                continue
            recording = record(command, side)
            output = json.loads(recording.stdout)
            times[side].append(token_ns(output))
            for name, found in errors.items():
                phase = recording.report["phases"][name]
                own = [call for call in output["calls"] if call[0] == name]
                if phase["tokens"] != sum(count for _, count, _ in own):
                    raise SystemExit(f"the trace does not hold the {name} tokens that were timed")
                found.append(100 * (phase["total_ms"] * 1e6 / sum(ns for *_, ns in own) - 1))

    without = np.array(times["unrecorded"])
    for level in LEVELS:
        percent, low, high = with_interval(100 * (np.array(times[level]) / without - 1))
        figure = f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}] of {np.median(without) / 1e6:.1f} ms"
        yield Result(f"{engine}, a token at --level {level}", figure)
    for name, found in errors.items():
        percent, low, high = with_interval(np.array(found))
        figure = f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}]"
        yield Result(f"{engine}, {name} against timers", figure, "1%", max(-low, high) <= 1)


def iree_overhead_and_agreement(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        rounds = max(3, round(9 * setup.effort))
        yield from compare("IREE", iree_command(Path(folder)), decode_call_ns, rounds)


def shortfin_overhead_and_agreement(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        rounds = max(3, round(9 * setup.effort))
        yield from compare("shortfin", shortfin_command(Path(folder)), token_to_token_ns, rounds)
