"""Phase times against the engines' own timers, and how much of decode the kernels explain."""

import json
import re
import subprocess
from collections.abc import Iterator
from statistics import median

from harness import BUILD, Result, Setup, record

RUNS = 5
COUNTERS = {"prefill": r"prompt eval time =\s*([\d.]+)", "decode": r":\s+eval time =\s*([\d.]+)"}


def within(what: str, errors: list[float], percent: float) -> Result:
    figure = f"{median(errors):+.3f}% (runs {min(errors):+.3f} to {max(errors):+.3f})"
    return Result(what, figure, f"{percent}%", abs(median(errors)) <= percent)


def agreement(setup: Setup) -> Iterator[Result]:
    for release, folder in setup.releases.items():
        program = folder / "llama-completion"
        command = [program if program.exists() else folder / "llama-cli"]
        options = ["-p", "Why is the sky blue?", "-n", "32", "-no-cnv", "--ignore-eos"]
        for threads in (1, 2):
            runs = [
                record([*command, "-m", setup.models / "135m.gguf", *options, "-t", threads])
                for _ in range(RUNS)
            ]
            what = f"{release}, 135m, {threads} thread(s)"
            for phase, pattern in COUNTERS.items():
                errors = [
                    100
                    * (
                        run.report["phases"][phase]["total_ms"]
                        / float(re.findall(pattern, run.stderr)[-1])
                        - 1
                    )
                    for run in runs
                ]
                yield within(f"{phase} against the engine, {what}", errors, 0.1)

            decodes = [run.report["phases"]["decode"] for run in runs]
            shares = [100 * decode["kernels_ms"] / decode["total_ms"] for decode in decodes]
            figure = f"{median(shares):.2f}% (runs {min(shares):.2f} to {max(shares):.2f})"
            # Release 5649 builds its graph anew for each token, which is real host work.
            target = ("99%", median(shares) >= 99) if release != "5649" else ("", True)
            yield Result(f"kernels' share of decode, {what}", figure, *target)


def tvm_agreement(setup: Setup) -> Iterator[Result]:
    fixtures, model = BUILD / "../../tests/fixtures/tvm", setup.models / "tvm_model.so"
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
            run = record([*driver, model], by="batch")
            timers = json.loads(run.stdout)
            for phase in ("prefill", "decode"):
                ms = sum(row["total_ms"] for row in run.report["rows"] if row["phase"] == phase)
                errors.setdefault(phase, []).append(100 * (ms / sum(timers[phase]) - 1))
            ms = run.report["phases"]["sampling"]["total_ms"]
            errors.setdefault("sampling", []).append(100 * (ms / sum(timers["sampling"]) - 1))
        for phase, runs in errors.items():
            yield within(f"{phase} against the driver, TVM from {language}", runs, 0.5)
