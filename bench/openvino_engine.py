"""What recording costs on OpenVINO GenAI, and how it agrees with timers and with PERF_COUNT."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from engine_targets import own_and_report, shares_of_ops
from harness import FIXTURE_SOURCES, ROOT, Result, Setup, run
from headline import compare
from sides import agreement, installed

PROMPT_TOKENS = 32
LONG_PROMPT_TOKENS = 512
TOKENS = 128
TOP_OPS = 5
IN_A_REQUEST = ("tokenize", "prefill", "decode", "sampling", "detokenize")
BACK_ENDS = {"PA": "OpenVINO paged", "SDPA": "OpenVINO stateful"}


def against_timer(what: str, command: Sequence[object], rounds: int) -> Result:
    """A program can only time all of generate()."""
    runs = [own_and_report(command, "phase") for _ in range(rounds)]
    ours = [sum(report["phases"][name]["total_ms"] for name in IN_A_REQUEST) for _, report in runs]
    timers = [own["generate_ms"] for own, _ in runs]
    return agreement(f"{what}, a request's phases against a timer", ours, timers, 0.5)


def share_with_steps(what: str, command: Sequence[object], rounds: int) -> Result:
    """The plugin's work on shapes lies between its nodes, and is no op."""
    shares = []
    for _ in range(rounds):
        decode = own_and_report(command, "kernel")[1]["phases"]["decode"]
        between_ms = sum(step["total_ms"] for step in decode["steps"])
        shares.append(100 * (decode["kernels_ms"] + between_ms) / decode["total_ms"])
    share = median(shares)
    return Result(f"{what}, ops and named steps in decode", f"{share:.1f}%", "95%", share >= 95)


def against_perf_count(what: str, command: Sequence[object], rounds: int) -> Iterator[Result]:
    """Both time one long prompt. PERF_COUNT gives whole microseconds, and most nodes of a decode
    take about one."""
    ours, theirs = [], []
    for _ in range(rounds):
        own, report = own_and_report([*command, LONG_PROMPT_TOKENS, 1, "profile"], "kernel")
        our_us: Counter[str] = Counter()
        their_us: Counter[str] = Counter()
        ran = {node["name"]: node for node in own["nodes"] if node["ran"]}
        for kernel in report["kernels"]:
            if node := ran.get(kernel["name"].partition(" (")[0]):
                our_us[node["op"]] += 1000 * kernel["total_ms"]
                their_us[node["op"]] += node["mean_us"]
        ours.append(our_us)
        theirs.append(their_us)
    for op, _ in theirs[0].most_common(TOP_OPS):
        sides = [[times[op] for times in side] for side in (ours, theirs)]
        yield agreement(f"{what}, {op} against PERF_COUNT", sides[0], sides[1], 5)


def openvino(setup: Setup) -> Iterator[Result]:
    python = installed("LMPROF_TEST_OPENVINO_PYTHON")
    rounds = max(3, round(7 * setup.effort))
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "135m.gguf")
        run(
            sys.executable, ROOT / "scripts/models/make_openvino_model.py", model, "--shape", "135m"
        )
        run(python, FIXTURE_SOURCES / "openvino/build_loop.py", folder)
        for back_end, what in BACK_ENDS.items():
            program = [Path(folder, "llm_loop"), model, "CPU", back_end]
            command = [*program, PROMPT_TOKENS, TOKENS]
            yield against_timer(what, command, rounds)
            yield from shares_of_ops(what, command, rounds)
            yield share_with_steps(what, command, rounds)
            yield from against_perf_count(what, program, rounds)
            yield from compare(what, python, 80 * setup.effort, ["openvino", model, back_end])
