"""Whether `predict --model` foresees models of other shapes, from traces of a 135M one."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from harness import FIXTURE_SOURCES, LMPROF, Result, Setup, run

BOUNDS = {"token_latency": 0.15, "first_token": 0.25, "peak_memory": 0.05}
SHAPES = ("360m", "500m", "1b")
RUNS = 5


def answer(*words: object) -> Any:
    return json.loads(run(LMPROF, *words, "--format", "json").stdout)


def measured(trace: Path) -> dict[str, float]:
    report = answer("report", trace)
    return {
        "token_latency": 1000 / report["generated_per_second"],
        "first_token": report["first_token"]["p50_ms"],
        "peak_memory": report["memory"]["peak_bytes"],
    }


def one_round(setup: Setup, folder: Path) -> Iterator[tuple[str, str, Any, float]]:
    """Each shape and figure, with its prediction and the median of the runs."""
    traces: dict[str, list[Path]] = {}
    for repeat in range(RUNS):
        for shape in ("135m", *SHAPES):
            trace = folder / f"{shape}-{repeat}.lmtrace"
            program = [
                setup.native_python,
                FIXTURE_SOURCES / "one_answer.py",
                setup.models / f"{shape}.gguf",
                128,
                32,
            ]
            run(LMPROF, "record", "-o", trace, "--", *program)
            traces.setdefault(shape, []).append(trace)
    for shape in SHAPES:
        predicted = answer("predict", *traces["135m"], "--model", setup.models / f"{shape}.gguf")
        runs = [measured(trace) for trace in traces[shape]]
        for name in BOUNDS:
            yield shape, name, predicted[name], median(each[name] for each in runs)


def what_if(setup: Setup) -> Iterator[Result]:
    errors: dict[tuple[str, str], list[float]] = {}
    widths: dict[str, list[float]] = {}
    held = []
    for _ in range(max(1, round(4 * setup.effort))):
        with tempfile.TemporaryDirectory() as folder:
            for shape, name, figure, true in one_round(setup, Path(folder)):
                value = figure.get("ms") or figure["bytes"]
                errors.setdefault((shape, name), []).append(value / true - 1)
                held.append(figure["low"] is not None and figure["low"] <= true <= figure["high"])
                widths.setdefault(name, []).append(1 - (figure["low"] or 0) / value)
    for (shape, name), some in errors.items():
        text = ", ".join(f"{error:+.0%}" for error in some)
        yield Result(
            f"{name} of {shape}", text, f"{BOUNDS[name]:.0%}", max(map(abs, some)) <= BOUNDS[name]
        )
    for name, some in widths.items():
        text = f"{median(some):.1%} either way, at most {max(some):.1%}"
        yield Result(
            f"the interval of {name}", text, f"{BOUNDS[name]:.0%}", max(some) <= BOUNDS[name]
        )
    yield Result(
        "the intervals hold", f"{sum(held)} of {len(held)}", "90%", sum(held) >= 0.9 * len(held)
    )
