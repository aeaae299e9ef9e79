"""What recording costs on ExecuTorch, and how its phases and ops agree with timers and ETDump."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine_targets import own_and_report, shares_of_ops
from harness import FIXTURE_SOURCES, ROOT, Result, Setup, record, run
from headline import compare
from sides import agreement, installed

PROGRAMS = FIXTURE_SOURCES / "executorch"
PROMPT_TOKENS = 32
TOKENS = 64
TOP_OPS = 5


def runner_against_timers(python: Path, folder: Path, rounds: int) -> Iterator[Result]:
    """The timers are at the runner's callbacks, in a second answer, since the first one loads."""
    steps = ["quiet", "2=a", "reset", f"{TOKENS}={'a' * PROMPT_TOKENS}"]
    ours: dict[str, list[float]] = {"prefill": [], "decode": []}
    timers: dict[str, list[float]] = {"prefill": [], "decode": []}
    for _ in range(rounds):
        recording = record([python, PROGRAMS / "chat.py", folder, *steps], "phase", "request")
        own, request = json.loads(recording.stdout.splitlines()[-1]), recording.report["rows"][-1]
        ours["prefill"].append(request["prefill_ms"])
        ours["decode"].append(request["decode_ms"] + request["sampling_ms"])
        for name, times in timers.items():
            times.append(own[f"{name}_ms"])
    for name, times in timers.items():
        yield agreement(f"ExecuTorch, {name} against timers", ours[name], times, 0.5)


def against_etdump(command: Sequence[object], rounds: int) -> Iterator[Result]:
    """Both time the same runs. With a tracer, lmprof reads its clock where the tracer does.

    So this checks that the dump's own work stays out, and which op gets the time. The dump has no
    row for what a delegate does around its operators.
    """
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            own, report = own_and_report([*command, Path(folder, "own.etdump")], "kernel")
            decode = [kernel for kernel in report["kernels"] if kernel["phase"] == "decode"]
            runs.append([(k, own["ops"][k["node"]]) for k in decode if k["node"] in own["ops"]])
    for key in ("node", "op"):
        ours, theirs = [Counter[str]() for _ in runs], [Counter[str]() for _ in runs]
        for pairs, our_ms, their_ms in zip(runs, ours, theirs, strict=True):
            for kernel, op in pairs:
                our_ms[kernel[key]] += kernel["total_ms"]
                their_ms[kernel[key]] += op["ms"]
        for name, ms in theirs[0].most_common(TOP_OPS):
            what = f"ExecuTorch, {name} ({ms / theirs[0].total():.1%}) against ETDump"
            sides = [[times[name] for times in side] for side in (ours, theirs)]
            yield agreement(what, sides[0], sides[1], 5)


def executorch(setup: Setup) -> Iterator[Result]:
    python = installed("LMPROF_TEST_EXECUTORCH_PYTHON")
    folder = setup.models / "executorch-135m"
    if not (folder / "model.pte").exists():  # exporting it takes minutes
        folder.mkdir(exist_ok=True)
        run(python, ROOT / "scripts/models/make_executorch_model.py", folder, "135m")
    command = [python, PROGRAMS / "method_loop.py", folder / "model.pte", PROMPT_TOKENS, TOKENS]
    rounds = max(3, round(5 * setup.effort))
    yield from runner_against_timers(python, folder, rounds)
    yield from shares_of_ops("ExecuTorch", command, rounds)
    yield from against_etdump(command, rounds)
    yield from compare("ExecuTorch", python, 120 * setup.effort, ["executorch", folder])
