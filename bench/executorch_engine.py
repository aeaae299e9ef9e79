"""What recording costs on ExecuTorch, and how its phases and ops agree with timers and ETDump."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine_targets import own_and_report, phases_against_timers, shares_of_ops
from harness import FIXTURE_SOURCES, ROOT, Result, Setup, run
from headline import compare
from sides import agreement, installed

PROMPT_TOKENS = 32
TOKENS = 64
TOP_OPS = 5


def against_etdump(command: Sequence[object], rounds: int) -> Iterator[Result]:
    """Both time the same runs. The dump has no op for what a delegate does around its operators."""
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            own, report = own_and_report([*command, Path(folder, "own.etdump")], "kernel")
            ours.append(Counter[str]())
            theirs.append(Counter[str]())
            for kernel in report["kernels"]:
                if kernel["phase"] == "decode" and kernel["node"] in own["ops"]:
                    ours[-1][kernel["op"]] += kernel["total_ms"]
                    theirs[-1][kernel["op"]] += own["ops"][kernel["node"]]["ms"]
    for op, _ in theirs[0].most_common(TOP_OPS):
        sides = [[times[op] for times in side] for side in (ours, theirs)]
        yield agreement(f"ExecuTorch, {op} against ETDump", sides[0], sides[1], 5)


def executorch(setup: Setup) -> Iterator[Result]:
    python = installed("LMPROF_TEST_EXECUTORCH_PYTHON")
    folder = setup.models / "executorch-135m"
    if not (folder / "model.pte").exists():  # exporting it takes minutes
        folder.mkdir(exist_ok=True)
        run(python, ROOT / "scripts/models/make_executorch_model.py", folder, "135m")
    loop = FIXTURE_SOURCES / "executorch/method_loop.py"
    command = [python, loop, folder / "model.pte", PROMPT_TOKENS, TOKENS]
    rounds = max(3, round(5 * setup.effort))
    yield from phases_against_timers("ExecuTorch", command, rounds)
    yield from shares_of_ops("ExecuTorch", command, rounds)
    yield from against_etdump(command, rounds)
    yield from compare("ExecuTorch", python, 120 * setup.effort, ["executorch", folder])
