"""Phases against the engines' own timers, and kernels against the time that duplicates add."""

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
            target = 98 if row["name"] == "sampling" else 99.95
            what = f"alpha for {row['name']}, 135m, {threads} thread(s)"
            yield Result(what, alpha_of(row), str(target), row["alpha"] >= target)
        decode = record(command).report["phases"]["decode"]
        share = 100 * decode["kernels_ms"] / decode["total_ms"]
        yield Result("  kernels' share of decode", f"{share:.2f}%", "99%", share >= 99)


def skewed_clock(_: Setup) -> Iterator[Result]:
    skew = ["env", f"LD_PRELOAD={BUILD}/fixtures/libskewed_clock.so", "SKEW_PERCENT=5"]
    flags = ["--format", "json", "--only", "runs", "--budget", 5]
    result = json.loads(run(*skew, LMPROF, "validate", *flags, passing=(0, 1)).stdout)
    (decode,) = (row for row in result["accuracy"] if row["name"] == "decode")
    figure = f"{result['verdict']}, alpha {alpha_of(decode)}"
    is_found = decode["status"] == "fail" and abs(decode["alpha"] - 95) <= 1
    yield Result("validate, with a clock that is 5% fast", figure, "fail, 95 +- 1", is_found)


def kernel_accuracy(setup: Setup) -> Iterator[Result]:
    tinygrad = [setup.tvm_python, FIXTURE_SOURCES / "gpu/tinygrad_transformer.py", 16, 5]
    for what, seconds, command in (
        ("ggml, conda-forge, 135m", 90, setup.completion("135m", "-n", 128, "-t", 1)),
        (
            "ggml, native, 135m",
            30,
            [BUILD / "bench/decode_loop", setup.native_library, setup.models / "135m.gguf", 1, 5],
        ),
        # With one worker, PoCL leaves a core to the program.
        ("OpenCL, tinygrad", 40, ["env", "POCL_MAX_PTHREAD_COUNT=1", *tinygrad]),
    ):
        rows = validate("kernels", seconds * setup.effort, command)["accuracy"]
        for row in rows:
            copies = f"copies {row['duplicates_alpha']:.2f}, {row['status']}"
            times = f"{1000 * row['measured_ms']:.1f} against {1000 * row['truth_ms']:.1f} us"
            yield Result(
                f"  {row['name']} {row['op'] or ''}", f"{alpha_of(row)}; {times}; {copies}"
            )
        alphas = [row["alpha"] for row in rows]
        yield Result(
            f"alpha by duplication, {what}: mean", f"{mean(alphas):.2f}", "98", mean(alphas) >= 98
        )
        yield Result("  worst", f"{min(alphas):.2f}", "95", min(alphas) >= 95)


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
