"""What recording costs on ONNX Runtime, and how its phases agree with timers and its profile."""

import functools
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

from harness import BUILD, FIXTURE_SOURCES, ROOT, Result, Setup, run
from sides import agreement, in_turn, installed, output_and_phases, overhead

PROGRAMS = FIXTURE_SOURCES / "onnxruntime"
PROMPT_TOKENS = 32
TOKENS = 32


def against_timers(samples: list[tuple[Any, Any]], timer: str, phases: Sequence[str]) -> Result:
    ours = [sum(reported[name]["total_ms"] for name in phases) for _, reported in samples]
    theirs = [own[timer] for own, _ in samples]
    return agreement(f"  {' and '.join(phases)} against timers, phase level", ours, theirs, 1)


def with_own_profile(command: Sequence[object], rounds: int) -> Iterator[Result]:
    """Where lmprof profiles each run, the phase is the figure of that profile by definition."""
    ours, timers, profiled = [], [], []
    for _ in range(rounds):
        own, phases = output_and_phases([*command, "profile"], "kernel")
        events = json.loads(Path(own["profile"]).read_text())
        profiled.append(sum(each["dur"] for each in events if each["name"] == "model_run") / 1000)
        timers.append(own["prefill_ms"] + own["decode_ms"])
        ours.append(phases["prefill"]["total_ms"] + phases["decode"]["total_ms"])
    yield agreement("  both against timers, kernel level", ours, timers, 1)
    yield agreement("  both against its own profile, kernel level", ours, profiled, 1)


def onnx_runtime(setup: Setup) -> Iterator[Result]:
    python = installed("LMPROF_TEST_ONNX_PYTHON")
    loops: dict[str, list[object]] = {
        "1.32 from Python": [python, PROGRAMS / "decode_loop.py"],
        "1.32 from C++": [BUILD / "fixtures/onnx_loop_wheel"],
        "1.24 from C++": [BUILD / "fixtures/onnx_loop_conda"],
    }
    rounds = 9 * setup.effort
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run(python, ROOT / "scripts/models/make_onnx_model.py", folder, "--shape", "135m")
        for name, program in loops.items():
            command = [*program, "model.onnx", PROMPT_TOKENS, TOKENS]
            samples = in_turn(rounds, functools.partial(output_and_phases, command))
            yield from overhead(
                f"ONNX Runtime {name}, decode", samples, lambda s: s[0]["decode_ms"]
            )
            for phase in ("prefill", "decode"):
                yield against_timers(samples["phase"], f"{phase}_ms", [phase])
            yield from with_own_profile(command, 3)

        command = [python, PROGRAMS / "genai_loop.py", folder, TOKENS, "a" * PROMPT_TOKENS]
        samples = in_turn(rounds, functools.partial(output_and_phases, command))
        yield from overhead("onnxruntime-genai, a token", samples, lambda s: s[0]["generate_ms"])
        yield against_timers(samples["phase"], "prefill_ms", ["prefill"])
        yield against_timers(samples["phase"], "generate_ms", ["decode", "sampling"])
