"""The targets that every engine has: its phases against timers, and what its ops account for."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from harness import Result, record
from sides import agreement


def own_and_report(command: Sequence[object], level: str) -> tuple[Any, Any]:
    """The JSON on the program's last line, and the report."""
    recording = record(command, level)
    return json.loads(recording.stdout.splitlines()[-1]), recording.report


def phases_against_timers(engine: str, command: Sequence[object], rounds: int) -> Iterator[Result]:
    """The program prints prefill_ms and decode_ms."""
    owns, reports = zip(*(own_and_report(command, "phase") for _ in range(rounds)), strict=True)
    for name in ("prefill", "decode"):
        yield agreement(
            f"{engine}, {name} against timers",
            [report["phases"][name]["total_ms"] for report in reports],
            [own[f"{name}_ms"] for own in owns],
            0.5,
        )


def shares_of_ops(engine: str, command: Sequence[object], rounds: int) -> Iterator[Result]:
    of_decode, in_parts = [], []
    for _ in range(rounds):
        report = record(command).report
        decode = report["phases"]["decode"]
        of_decode.append(100 * decode["kernels_ms"] / decode["total_ms"])
        parts = [part for part in report["parts"] if part["phase"] == "decode"]
        in_parts.append(sum(part["percent_of_ops"] for part in parts if part["part"] != "other"))
    for what, percents, target in (("of decode", of_decode, 95), ("in a known part", in_parts, 97)):
        percent = float(np.median(percents))
        yield Result(
            f"{engine}, ops' share {what}", f"{percent:.1f}%", f"{target}%", percent >= target
        )
