"""What recording costs on LiteRT-LM, and how it agrees with timers and LiteRT's own profiler."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine_targets import shares_of_ops
from harness import FIXTURE_SOURCES, ROOT, Result, Setup, record, run
from headline import compare
from sides import agreement, installed

PROGRAMS = FIXTURE_SOURCES / "litert"
PROMPT = "a" * 100
TOKENS = 64
TOP_OPS = 5
IN_RUN_PREFILL = ("tokenize", "session-switch", "prefill")
IN_RUN_DECODE = ("decode", "sampling", "detokenize")


def against_timers(command: Sequence[object], rounds: int) -> Iterator[Result]:
    """The prompt's last batch is its last token, which run_decode evaluates."""
    ours, timers = [], []
    for _ in range(rounds):
        recording = record(command, "phase", "batch")
        own, phases = json.loads(recording.stdout)["ms"], recording.report["phases"]
        last_ms = [row for row in recording.report["rows"] if row["phase"] == "prefill"][-1][
            "total_ms"
        ]
        prefill_ms = sum(phases[name]["total_ms"] for name in IN_RUN_PREFILL) - last_ms
        decode_ms = sum(phases[name]["total_ms"] for name in IN_RUN_DECODE) + last_ms
        ours.append((prefill_ms, decode_ms, prefill_ms + decode_ms))
        timers.append((own["prefill"], own["decode"], own["prefill"] + own["decode"]))
    for place, what in enumerate(("run_prefill", "run_decode", "a request")):
        sides = [[times[place] for times in side] for side in (ours, timers)]
        yield agreement(f"LiteRT-LM, {what}'s phases against timers", sides[0], sides[1], 0.5)


def own_ms(summary: str) -> Counter[str]:
    """XNNPACK cuts each time to whole microseconds, which loses half of one on average."""
    total_ms = int(re.findall(r"Timings \(microseconds\): count=\d+ curr=(\d+)", summary)[0]) / 1000
    table = summary.partition("Summary by node type")[2].partition("\n\n")[0]
    row = r"^ *(Delegate/)?(\S.*?) +\d+ +[\d.]+ +([\d.]+)% .* (\d+)$"
    times: dict[str, float] = {
        op: total_ms * float(percent) / 100 + (0.0005 * int(count) if is_inside else 0)
        for is_inside, op, percent, count in re.findall(row, table, re.MULTILINE)
    }
    return Counter(times)


def against_own_profile(model: Path, rounds: int) -> Iterator[Result]:
    """XNNPACK's ops are compared within one run, where both get their times from XNNPACK. LiteRT's
    own kernels are timed in another, since its profiler would count lmprof's hook as part of them.
    """
    python = installed("LMPROF_TEST_OLDER_LITERT_PYTHON")
    command = [python, PROGRAMS / "own_profile.py", model, PROMPT, TOKENS]
    ours, theirs = [], []
    for _ in range(rounds):
        recording, own = record(command), own_ms(run(*command).stdout)
        beside = own_ms(recording.stdout)
        times: Counter[str] = Counter()
        for kernel in recording.report["kernels"]:
            times[kernel["op"]] += kernel["total_ms"]
            if kernel["backend"] == "XNNPACK":
                own[kernel["op"]] = beside[kernel["op"]]
        ours.append(times)
        theirs.append(own)
    for op, _ in theirs[0].most_common(TOP_OPS):
        sides = [[times[op] for times in side] for side in (ours, theirs)]
        name = op.partition(" (")[0]
        yield agreement(f"LiteRT-LM, {name} against its profiler", sides[0], sides[1], 5)


def litert(setup: Setup) -> Iterator[Result]:
    python = installed("LMPROF_TEST_LITERT_PYTHON")
    rounds = max(3, round(7 * setup.effort))
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "135m.litertlm"
        run(python, ROOT / "scripts/models/make_litert_model.py", model, "--shape", "135m")
        command = [python, PROGRAMS / "generate.py", model, "sessions", TOKENS, PROMPT]
        yield from against_timers(command, rounds)
        yield from shares_of_ops("LiteRT-LM", command, rounds)
        yield from against_own_profile(model, rounds)
        yield from compare("LiteRT-LM", python, 160 * setup.effort, ["litert", model])
