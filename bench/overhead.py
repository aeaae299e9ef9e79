"""What recording costs a real engine: for each token, at start-up, and over a whole run."""

import math
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, LMPROF, Result, Setup, run, validate, with_interval

START_UP_PAIRS = 32


def percent_of(row: Any) -> str:
    low, high = (math.nan if row[end] is None else row[end] for end in ("low", "high"))
    figure = f"{row['percent']:+.2f}% [{low:+.2f}, {high:+.2f}]"
    return f"{figure} of {row['base_ms']:.2f} ms, n = {row['samples']}"


def decode_overhead(setup: Setup) -> Iterator[Result]:
    conda = setup.newest / "../lib/libllama.so"
    # Each for as long as its narrowest target needs.
    for build, library, shape, threads, seconds in (
        ("conda-forge", conda, "tiny", 1, 120),
        ("conda-forge", conda, "tiny", 2, 100),
        ("native", setup.native_library, "135m", 1, 100),
        ("native", setup.native_library, "135m", 2, 150),
    ):
        loop = [BUILD / "bench/decode_loop", library, setup.models / f"{shape}.gguf", threads]
        result = validate("tokens", seconds * setup.effort, [*loop, 5])
        for row in (row for row in result["overhead"] if row["phase"] == "decode"):
            what = f"decode, {build}, {shape}, {threads} thread(s), {row['level']} level"
            of_kernels = 0.15 if threads == 1 else 0.3
            target = of_kernels if row["level"] == "kernel" else 0.1 if shape == "tiny" else None
            verdict = (f"{target}%", row["high"] <= target) if target else ("", True)
            yield Result(what, percent_of(row), *verdict)
        control = result["control"]
        yield Result(
            "  control: off against off",
            percent_of(control),
            "0",
            control["low"] <= 0 <= control["high"],
        )
        yield Result("  events lost", str(result["lost_events"]), "0", result["lost_events"] == 0)
        called, plain = np.loadtxt(run(*loop, 6, "cb_eval").stdout.splitlines()).T
        percent, low, high = (
            100 * math.expm1(log) for log in with_interval(np.log(called / plain))
        )
        yield Result("  peer: cb_eval", f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}]")


def static_overhead(setup: Setup) -> Iterator[Result]:
    programs = Path(os.environ["LMPROF_TEST_STATIC_LLAMA"])
    rows: dict[str, dict[str, Any]] = {"phase": {}, "kernel": {}}
    for build in ("shared", "static"):
        # The program has no flag for its threads.
        engine = [programs / f"llama-simple-{build}", "-m", setup.models / "135m.gguf", "-n", 400]
        result = validate("tokens", 300 * setup.effort, ["env", "OMP_THREAD_LIMIT=1", *engine])
        for row in (row for row in result["overhead"] if row["phase"] == "decode"):
            rows[row["level"]][build] = row
            yield Result(f"decode, {build} llama-simple, {row['level']} level", percent_of(row))
    for level, of in rows.items():
        more = of["static"]["percent"] - of["shared"]["percent"]
        margin = math.hypot(*((row["high"] - row["low"]) / 2 for row in of.values()))
        figure = f"{more:+.2f} points [{more - margin:+.2f}, {more + margin:+.2f}]"
        yield Result(f"  static less shared, {level} level", figure, "0.3", more + margin <= 0.3)


def ms_to_first_output(command: list[object]) -> float:
    begin = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout is not None
        if not process.stdout.read(1):
            raise SystemExit("the engine printed nothing")
        ms = 1000 * (time.perf_counter() - begin)
        process.stdout.read()
    return ms


def start_up(setup: Setup) -> Iterator[Result]:
    engine = setup.completion("tiny", "-n", 2, "-t", 1, "--seed", 1, "--no-display-prompt")
    times: list[list[float]] = [[], []]
    with tempfile.TemporaryDirectory() as folder:
        commands = [engine, [LMPROF, "record", "-o", f"{folder}/trace", "--idle", 0, "--", *engine]]
        for _ in range(START_UP_PAIRS):
            # As after a pause, Linux has to switch its performance events on again.
            time.sleep(1.2)
            for side in random.sample([0, 1], 2):
                times[side].append(ms_to_first_output(commands[side]))
    added, low, high = with_interval(np.subtract(times[1], times[0]))
    figure = f"{added:+.1f} ms [{low:+.1f}, {high:+.1f}] on {np.median(times[0]):.0f} ms"
    yield Result("from the command to llama-completion's first token", figure, "20 ms", high <= 20)


def whole_runs(setup: Setup) -> Iterator[Result]:
    for threads in (1, 2):
        result = validate(
            "runs", 60 * setup.effort, setup.completion("135m", "-n", 32, "-t", threads)
        )
        for row in result["overhead"]:
            yield Result(
                f"{row['phase']}, 135m, {threads} thread(s), {row['level']} level", percent_of(row)
            )
