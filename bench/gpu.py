"""What timing a GPU launch costs the host, and whether Vulkan's times are the engine's own."""

import os
import re
from collections.abc import Iterator

import numpy as np
from harness import BUILD, Result, Samples, Setup, record, run, with_interval

ROUNDS, LAUNCHES_A_ROUND = 10_000, 100
FLAT_KIB = 1024
PAIRS, TOKENS = 16, 32


def launch_cost(_: Setup) -> Iterator[Result]:
    for api in ("OpenCL", "Vulkan"):
        recording = record([BUILD / f"bench/{api.lower()}_launches", ROUNDS])
        if sum(k["count"] for k in recording.report["kernels"]) != ROUNDS * LAUNCHES_A_ROUND:
            raise SystemExit("the trace does not hold every launch that was timed")
        rounds = np.loadtxt(recording.stdout.splitlines())
        (bare, own, lmprof), memory = rounds[rounds[:, 0] > 0, :3].T, rounds[:, 3:].T
        yield Result(f"{api}: a launch without timestamps", f"{np.median(bare):.0f} ns")
        ns, low, high = with_interval(own - bare)
        yield Result("  the driver's cost for timestamps", f"{ns:+.0f} ns [{low:.0f}, {high:.0f}]")
        ns, low, high = with_interval(lmprof - own)
        yield Result(
            "  lmprof's cost beyond that",
            f"{ns:+.0f} ns [{low:.0f}, {high:.0f}]",
            "1 us",
            high <= 1000,
        )
        for process, sizes in zip(("program", "recorder"), memory, strict=True):
            growth = sizes[-1] - sizes[: ROUNDS // 10].max()
            figure = f"{growth:+.0f} KiB, to {sizes[-1] / 1024:.1f} MiB"
            yield Result(
                f"  {process}'s memory, launch 100,000 to 1,000,000",
                figure,
                "1 MiB",
                growth <= FLAT_KIB,
            )


def logged_ms_a_token(log: str) -> float:
    totals = [float(us) / 1000 for us in re.findall(r"Total time: ([\d.e+]+) us", log)]
    return float(np.mean(totals[-TOKENS:]))


def mean(samples: Samples) -> float:
    return float(samples.mean())


def vulkan_agreement(setup: Setup) -> Iterator[Result]:
    engine = [
        *(setup.newest / "llama-completion", "-m", setup.models / "tiny.gguf", "-p", "hi"),
        *("-n", TOKENS + 1, "-no-cnv", "--ignore-eos", "-ngl", 99, "-c", 256),
    ]
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"
    logged, recorded = [], []
    for _ in range(PAIRS):
        alone = run("env", "GGML_VK_PERF_LOGGER=1", *engine)
        logged.append(logged_ms_a_token(alone.stderr))
        (use,) = (use for use in record(engine).report["gpu_use"] if use["phase"] == "decode")
        recorded.append(use["busy_ms"] / TOKENS)
    for what, runs in (("GGML_VK_PERF_LOGGER", logged), ("lmprof", recorded)):
        yield Result(
            f"GPU time a token, tiny, {what}",
            f"{np.median(runs):.2f} ms (runs {min(runs):.2f} to {max(runs):.2f})",
        )
    difference, low, high = with_interval(100 * np.log(np.divide(recorded, logged)), mean)
    figure = f"{difference:+.1f}% [{low:+.1f}, {high:+.1f}]"
    noise = 100 * float(np.std(np.log(logged), ddof=1))
    target = f"the logger's deviation from run to run, {noise:.1f}%"
    yield Result("  lmprof against the logger", figure, target, abs(difference) <= noise)
