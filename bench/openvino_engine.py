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
FOR_THE_PROMPT = ("tokenize", "prefill")
FOR_THE_ANSWER = ("decode", "sampling", "detokenize")
BACK_ENDS = {"PA": "OpenVINO paged", "SDPA": "OpenVINO stateful"}


def against_timers(what: str, command: Sequence[object], rounds: int) -> Iterator[Result]:
    """The program times generate(), up to the return of the prompt's inference and from there."""
    runs = [own_and_report(command, "phase") for _ in range(rounds)]
    prompts = [own["prompt_ms"] for own, _ in runs]
    answers = [own["generate_ms"] - own["prompt_ms"] for own, _ in runs]
    for names, timers in ((FOR_THE_PROMPT, prompts), (FOR_THE_ANSWER, answers)):
        ours = [sum(report["phases"][name]["total_ms"] for name in names) for _, report in runs]
        yield agreement(f"{what}, {' + '.join(names)} against a timer", ours, timers, 0.5)


def mean_us_by_op(command: Sequence[object]) -> tuple[dict[str, float], Counter[str], Counter[str]]:
    """For one inference: lmprof's time, PERF_COUNT's, and the number of nodes."""
    own, report = own_and_report([*command, "profile"], "kernel")
    total_us: Counter[tuple[str, str]] = Counter()
    runs: Counter[tuple[str, str]] = Counter()
    for kernel in report["kernels"]:
        key = kernel["name"].partition(" (")[0], kernel["op"]
        total_us[key] += 1000 * kernel["total_ms"]
        runs[key] += kernel["count"]
    ours: dict[str, float] = {}
    theirs: Counter[str] = Counter()
    nodes: Counter[str] = Counter()
    # A node comes before those that were fused into it, which may have its name.
    for node in own["nodes"]:
        key = node["name"], node["op"]
        if count := runs.pop(key, 0):
            ours[node["op"]] = ours.get(node["op"], 0) + total_us[key] / count
            theirs[node["op"]] += node["mean_us"]
            nodes[node["op"]] += 1
    return ours, theirs, nodes


def against_perf_count(what: str, command: Sequence[object], rounds: int) -> Iterator[Result]:
    """Both time one long prompt, whose nodes are long enough for whole microseconds."""
    runs = [mean_us_by_op([*command, LONG_PROMPT_TOKENS, 1]) for _ in range(rounds)]
    for op, _ in runs[0][1].most_common(TOP_OPS):
        ours = [times[op] for times, _, _ in runs]
        theirs = [times[op] for _, times, _ in runs]
        yield agreement(f"{what}, prefill's {op} against PERF_COUNT", ours, theirs, 5)


def decode_against_perf_count(
    what: str, command: Sequence[object], rounds: int
) -> Iterator[Result]:
    """PERF_COUNT has one mean for all inferences, so the prompt is a single token too.

    It rounds each run down to whole microseconds, and then their mean, so a node's true time is up
    to 2 µs above its figure. Where that range is wider than the target, it can't check an op.
    """
    runs = [mean_us_by_op([*command, 1, TOKENS]) for _ in range(rounds)]
    for op, _ in runs[0][1].most_common(TOP_OPS):
        ours = [times[op] for times, _, _ in runs]
        middles = [times[op] + nodes[op] for _, times, nodes in runs]
        rounding = 100 * runs[0][2][op] / median(middles)
        result = agreement(f"{what}, decode's {op} against PERF_COUNT", ours, middles, 5)
        figure = f"{result.figure}, with ±{rounding:.1f}% from its rounding"
        if rounding < 5:
            yield Result(result.what, figure, result.target, result.met)
        else:
            yield Result(result.what, f"inconclusive: {figure}")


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
            yield from against_timers(what, command, rounds)
            yield from shares_of_ops(what, command, rounds)
            yield from against_perf_count(what, program, rounds)
            yield from decode_against_perf_count(what, program, rounds)
            yield from compare(what, python, 80 * setup.effort, ["openvino", model, back_end])
