"""Overhead and phase times on a plain ggml program and on whisper.cpp."""

import functools
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, ROOT, Result, Setup, record, run
from sides import agreement, in_turn, installed, overhead, percent_over

MAKE_WHISPER = ROOT / "scripts/models/make_whisper.py"


def log_and_report(command: Sequence[object], side: str) -> tuple[str, Any]:
    if side == "off":
        return run(*command).stderr, None
    recording = record(command, side, by="batch")
    return recording.stderr, recording.report


def ggml_program(setup: Setup) -> Iterator[Result]:
    def graph_ms(sample: tuple[str, Any]) -> list[float]:
        return [int(ns) / 1e6 for ns in re.findall(r"ran in (\d+) ns", sample[0])]

    for way in ("scheduler", "plan"):
        command = [BUILD / "fixtures/ggml_program", way, 100, 2]
        samples = in_turn(24 * setup.effort, functools.partial(log_and_report, command))
        yield from overhead(f"a graph by {way}", samples, lambda s: float(np.median(graph_ms(s))))
        ours = [report["phases"]["graph"]["total_ms"] for _, report in samples["kernel"]]
        theirs = [sum(graph_ms(sample)) for sample in samples["kernel"]]
        yield agreement("  its phases against timers around the calls", ours, theirs, 1)


def whisper(setup: Setup) -> Iterator[Result]:
    def own_ms(timers: Sequence[str], sample: tuple[str, Any]) -> float:
        printed = dict(re.findall(r"(\w+) time = +([\d.]+) ms", sample[0]))
        return sum(float(printed[timer]) for timer in timers)

    with tempfile.TemporaryDirectory() as folder:
        model, sound = Path(folder, "tiny.bin"), Path(folder, "siren.wav")
        run(sys.executable, MAKE_WHISPER, "tiny", model, sound)
        command = [
            *(installed("LMPROF_TEST_WHISPER") / "bin/whisper-cli", "-m", model, "-f", sound),
            *("-t", 2, "--audio-ctx", 256, "--beam-size", 1, "--best-of", 1),
            *("--no-fallback", "--no-timestamps"),
        ]
        samples = in_turn(6 * setup.effort, functools.partial(log_and_report, command))
    decoder = ("prompt", "batchd", "decode")
    yield from overhead("whisper.cpp's encoder", samples, functools.partial(own_ms, ["encode"]))
    yield from overhead("whisper.cpp's decoder", samples, functools.partial(own_ms, decoder))
    recorded = samples["kernel"]
    for phases, timers in ((["encode"], ["encode"]), (["prefill", "decode"], list(decoder))):
        ours = [sum(r["phases"][phase]["total_ms"] for phase in phases) for _, r in recorded]
        theirs = [own_ms(timers, sample) for sample in recorded]
        yield agreement(f"  {' and '.join(phases)} against its own timers", ours, theirs, 1)
    # The phase is the whole call. The timer stops before that frees its buffers.
    ours = [report["phases"]["mel"]["total_ms"] for _, report in recorded]
    theirs = [own_ms(["mel"], sample) for sample in recorded]
    yield Result("  mel against its timer inside the call", percent_over(ours, theirs)[1])
