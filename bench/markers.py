"""What a marker costs beside a Tracy zone, and what PyTorch's hooks cost beside its profiler."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from accuracy import RUNS, within
from harness import BUILD, FIXTURE_SOURCES, Result, Samples, Setup, record, run, with_interval
from spans import WITHOUT_NETWORK, against_reads

MODELS = ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
GENERATE_LOOP = Path(__file__).with_name("generate_loop.py")
TOKENS = 16


def marker_cost(setup: Setup) -> Iterator[Result]:
    recording = record([BUILD / "bench/marker_cost", setup.tracy_library], launcher=WITHOUT_NETWORK)
    reads, empty, unrecorded, a_range, a_kernel, zone, count = np.loadtxt(
        recording.stdout.splitlines()
    ).T
    for table in ("markers", "kernels"):
        if sum(row["count"] for row in recording.report[table]) != count.sum():
            raise SystemExit("the trace does not hold every marker that was timed")
    ns, low, high = with_interval(unrecorded - empty)
    figure = f"{ns:.2f} ns [{low:.2f}, {high:.2f}] more than an empty loop"
    yield Result("a range's begin and end, while nothing records", figure, "1 ns", high <= 1)
    yield against_reads("a recorded range", a_range, reads, 1.4)
    yield against_reads("a recorded kernel", a_kernel, reads)
    times, low, high = with_interval(zone / a_range)
    figure = f"{times:.2f} x a range [{low:.2f}, {high:.2f}], {np.median(zone):.1f} ns"
    yield Result("peer: a Tracy zone, no viewer", figure, "2 x", low >= 2)


def added_percent(output: str) -> Samples:
    without, observed = np.loadtxt(output.splitlines()).T
    return np.asarray(100 * (observed / without - 1))


def generate_agreement(setup: Setup, model: str) -> Iterator[Result]:
    script = [setup.torch_python, FIXTURE_SOURCES / "pytorch/generate.py", model]
    runs = [record(script) for _ in range(RUNS)]
    for phase, calls in (("prefill", slice(1)), ("decode", slice(1, None))):
        errors = []
        for each in runs:
            own_ms = sum(json.loads(each.stdout)["calls_ms"][calls])
            errors.append(100 * (each.report["phases"][phase]["total_ms"] / own_ms - 1))
        yield within(f"{model.partition('/')[2]}, {phase} against its calls", errors, 1)


def generate_overhead(setup: Setup) -> Iterator[Result]:
    pairs = round(50 * setup.effort)
    for model in MODELS:
        yield from generate_agreement(setup, model)
        loop = [setup.torch_python, GENERATE_LOOP, model, TOKENS, pairs]
        recording = record([*loop, "lmprof"])
        if recording.report["phases"]["sampling"]["tokens"] != TOKENS * (pairs + 1):
            raise SystemExit("the trace does not hold exactly the runs that were to be observed")
        ours = with_interval(added_percent(recording.stdout))
        theirs = with_interval(added_percent(run(*loop, "profiler").stdout))
        detailed = with_interval(added_percent(run(*loop[:-1], 8, "detailed").stdout))
        name = model.partition("/")[2]
        for what, (percent, low, high) in (
            ("lmprof", ours),
            ("torch.profiler", theirs),
            ("with shapes, modules and its stop", detailed),
        ):
            yield Result(f"{name}, {what}", f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}]")
        share = ours[0] / theirs[0]
        yield Result(
            "  lmprof's over torch.profiler's", f"{share:.2f}", "1", 0 < theirs[0] > ours[0]
        )
