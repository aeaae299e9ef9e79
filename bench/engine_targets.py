"""The targets that every engine has: how much of decode its ops and their parts account for."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from harness import Result, record


def own_and_report(command: Sequence[object], level: str) -> tuple[Any, Any]:
    """The JSON on the program's last line, and the report."""
    recording = record(command, level)
    return json.loads(recording.stdout.splitlines()[-1]), recording.report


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
