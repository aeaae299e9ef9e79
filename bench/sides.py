"""Runs an engine without lmprof and at both levels, in turn, and compares their times."""

import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import Result, record, run, with_interval

LEVELS = ("phase", "kernel")
SIDES = ("off", *LEVELS)


def installed(variable: str) -> Path:
    if variable not in os.environ:
        raise SystemExit(f"{variable} is not set; scripts/bench installs the engine and sets it")
    return Path(os.environ[variable])


def in_turn(rounds: float, measure: Callable[[str], Any]) -> dict[str, list[Any]]:
    """Each round runs every side, in an order that changes so that none is always first."""
    samples: dict[str, list[Any]] = {side: [] for side in SIDES}
    orders = itertools.cycle(itertools.permutations(SIDES))
    for order in itertools.islice(orders, max(3, round(rounds))):
        for side in order:
            samples[side].append(measure(side))
    return samples


def output_and_phases(command: Sequence[object], side: str) -> tuple[Any, Any]:
    """The program's output, which is JSON, and the report's phases."""
    if side == "off":
        return json.loads(run(*command).stdout), None
    recording = record(command, side)
    return json.loads(recording.stdout), recording.report["phases"]


def percent_over(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, str]:
    percent, low, high = with_interval(100 * (np.array(ours) / np.array(theirs) - 1))
    return percent, f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}]"


def overhead(
    what: str, samples: dict[str, list[Any]], time_of: Callable[[Any], float]
) -> Iterator[Result]:
    times = {side: [time_of(sample) for sample in samples[side]] for side in SIDES}
    for level in LEVELS:
        yield Result(f"{what}, {level} level", percent_over(times[level], times["off"])[1])


def agreement(what: str, ours: Sequence[float], theirs: Sequence[float], target: float) -> Result:
    percent, figure = percent_over(ours, theirs)
    return Result(what, figure, f"{target}%", abs(percent) <= target)
