"""Phases against the engines' own timers, and kernels against planted delays and duplicates."""

import json
import math
import subprocess
from collections.abc import Iterator
from statistics import mean, median
from typing import Any

from harness import BUILD, FIXTURE_SOURCES, LMPROF, Result, Setup, record, run, validate

RUNS = 5


def within(what: str, errors: list[float], percent: float) -> Result:
    figure = f"{median(errors):+.3f}% (runs {min(errors):+.3f} to {max(errors):+.3f})"
    return Result(what, figure, f"{percent}%", abs(median(errors)) <= percent)


def alpha_of(row: Any) -> str:
    low, high = row["alpha_low"] or -math.inf, row["alpha_high"]
    return f"{row['alpha']:.3f} [{low:.3f}, {high:.3f}], n = {row['samples']}"


def phase_accuracy(setup: Setup) -> Iterator[Result]:
    for threads in (1, 2):
        command = setup.completion("135m", "-n", 32, "-t", threads)
        result = validate("runs", 45 * setup.effort, command)
        for row in result["accuracy"]:
            what = f"alpha for {row['name']}, 135m, {threads} thread(s)"
            if row["in_verdict"]:
                yield Result(what, alpha_of(row), "99.95", row["alpha"] >= 99.95)
            else:
                yield Result(what, alpha_of(row))
        decode = record(command).report["phases"]["decode"]
        share = 100 * decode["kernels_ms"] / decode["total_ms"]
        yield Result("  kernels' share of decode", f"{share:.2f}%", "99%", share >= 99)


def skewed_clock(_: Setup) -> Iterator[Result]:
    skew = ["env", f"LD_PRELOAD={BUILD}/fixtures/libskewed_clock.so", "SKEW_PERCENT=5"]
    flags = ["--format", "json", "--only", "runs", "--only", "kernels", "--budget", 10]
    result = json.loads(run(*skew, LMPROF, "validate", *flags, passing=(0, 1)).stdout)
    (decode,) = (row for row in result["accuracy"] if row["name"] == "decode")
    delay = max(rows_of(result, "delay"), key=lambda row: row["alpha"])
    for what, row in (("decode", decode), ("the best delay", delay)):
        figure = f"{row['status']}, alpha {alpha_of(row)}"
        is_found = row["status"] == result["verdict"] == "fail" and abs(row["alpha"] - 95) <= 1
        yield Result(f"{what}, with a clock that is 5% fast", figure, "fail, 95 +- 1", is_found)


def rows_of(result: Any, kind: str) -> list[Any]:
    return [row for row in result["accuracy"] if row["kind"] == kind]


def kernel_row(row: Any, remark: str) -> Result:
    times = f"{1000 * row['measured_ms']:.1f} against {1000 * row['truth_ms']:.1f} us"
    return Result(f"  {row['name']} {row['op'] or ''}", f"{alpha_of(row)}; {times}; {remark}")


def kernel_accuracy(setup: Setup) -> Iterator[Result]:
    tinygrad = [setup.tvm_python, FIXTURE_SOURCES / "gpu/tinygrad_transformer.py", 16, 5]
    native = [BUILD / "bench/decode_loop", setup.native_library, setup.models / "135m.gguf"]
    for what, seconds, delay_count, command in (
        ("ggml, conda-forge, 135m", 90, 10, setup.completion("135m", "-n", 128, "-t", 1)),
        ("ggml, native, 135m", 60, 10, [*native, 1, 5]),
        ("ggml, native, 135m, 2 threads", 60, 10, [*native, 2, 5]),
        # With one worker, PoCL leaves a core to the program.
        ("OpenCL, tinygrad", 40, 1, ["env", "POCL_MAX_PTHREAD_COUNT=1", *tinygrad]),
    ):
        result = validate("kernels", seconds * setup.effort, command)
        delays = rows_of(result, "delay")
        yield from (kernel_row(row, row["status"]) for row in delays)
        worst = min((row["alpha"] for row in delays), default=-math.inf)
        is_met = worst >= 99 and len(delays) == delay_count
        figure = f"{worst:.2f} of {len(delays)}"
        yield Result(f"worst alpha by delay, {what}", figure, f"99 of {delay_count}", is_met)

        # LM-Meter's method has no target, since duplicates run from warm caches.
        duplicates = rows_of(result, "kernel")
        for row in duplicates:
            yield kernel_row(row, f"copies {row['duplicates_alpha']:.2f}, {row['status']}")
        alphas = [row["alpha"] for row in duplicates]
        figure = f"mean {mean(alphas):.2f}, worst {min(alphas):.2f}"
        yield Result(f"alpha by duplication, {what}", figure)


def tvm_agreement(setup: Setup) -> Iterator[Result]:
    fixtures, model = FIXTURE_SOURCES / "tvm", setup.models / "tvm_model.so"
    subprocess.run(
        [setup.tvm_python, fixtures / "build_model.py", model], check=True, capture_output=True
    )
    drivers = {
        "Python": [setup.tvm_python, fixtures / "python_driver.py"],
        "C++": [BUILD / "fixtures/mlc_driver"],
    }
    for language, driver in drivers.items():
        errors: dict[str, list[float]] = {}
        for _ in range(RUNS):
            recording = record([*driver, model], by="batch")
            timers, report = json.loads(recording.stdout), recording.report
            for phase in ("prefill", "decode"):
                ms = sum(row["total_ms"] for row in report["rows"] if row["phase"] == phase)
                errors.setdefault(phase, []).append(100 * (ms / sum(timers[phase]) - 1))
            ms = report["phases"]["sampling"]["total_ms"]
            errors.setdefault("sampling", []).append(100 * (ms / sum(timers["sampling"]) - 1))
        for phase, runs in errors.items():
            yield within(f"{phase} against the driver, TVM from {language}", runs, 0.5)
