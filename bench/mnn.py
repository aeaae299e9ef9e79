"""What recording costs on MNN, and how its phases and ops agree with timers and MNN's callbacks."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from engine_targets import own_and_report, shares_of_ops
from harness import FIXTURE_SOURCES, ROOT, Result, Setup, run
from headline import compare
from sides import agreement, installed

PROMPT_TOKENS = 32
TOKENS = 64
TOP_OPS = 5


def decode_ms_by_op(report: Any) -> Counter[str]:
    times: Counter[str] = Counter()
    for kernel in report["kernels"]:
        if kernel["phase"] == "decode":
            times[kernel["op"]] += kernel["total_ms"]
    return times


def against_timers(command: Sequence[object], rounds: int) -> Iterator[Result]:
    runs = [own_and_report(command, "phase") for _ in range(rounds)]
    for phase in ("prefill", "decode"):
        ours = [report["phases"][phase]["total_ms"] for _, report in runs]
        timers = [own[f"{phase}_ms"] for own, _ in runs]
        yield agreement(f"MNN, {phase} against timers", ours, timers, 0.5)


def against_callbacks(command: Sequence[object], rounds: int) -> Iterator[Result]:
    """Each has runs of its own, since MNN's callbacks would time lmprof's timers too."""
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(decode_ms_by_op(own_and_report(command, "kernel")[1]))
        own = json.loads(run(*command, "profile").stdout.splitlines()[-1])
        times: Counter[str] = Counter()
        for op, (_, ms) in own["ops"].items():
            phase, kind, _ = op.split()
            times[kind] += ms if phase == "decode" else 0
        theirs.append(times)
    for kind, _ in theirs[0].most_common(TOP_OPS):
        sides = [[times[kind] for times in side] for side in (ours, theirs)]
        yield agreement(f"MNN, {kind} against its callbacks", sides[0], sides[1], 5)


def mnn(setup: Setup) -> Iterator[Result]:
    python = installed("LMPROF_TEST_MNN_PYTHON")
    rounds = max(3, round(7 * setup.effort))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(python, ROOT / "scripts/models/make_mnn_model.py", folder, "--shape", "135m")
        run(python, FIXTURE_SOURCES / "mnn/build_loop.py", folder)
        command = [folder / "llm_loop", folder / "config.json", "{}", PROMPT_TOKENS, TOKENS]
        yield from against_timers(command, rounds)
        yield from shares_of_ops("MNN", command, rounds)
        yield from against_callbacks(command, 3 * rounds)
        yield from compare("MNN", python, 160 * setup.effort, ["mnn", folder])
