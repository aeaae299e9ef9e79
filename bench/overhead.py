"""What recording costs: for one span, and for a token on a real engine."""

from collections.abc import Iterator

import numpy as np
from harness import BUILD, Result, Setup, record, with_interval

ROUNDS = 4000


def span_cost(_: Setup) -> Iterator[Result]:
    recording = record([BUILD / "bench/span_cost"])
    reads, node, with_wait, anew, unhooked, spans = np.loadtxt(recording.stdout.splitlines()).T
    if sum(kernel["count"] for kernel in recording.report["kernels"]) != spans.sum():
        raise SystemExit("the trace does not hold every span that was timed")
    yield Result("two counter reads", f"{np.median(reads):.1f} ns")
    yield Result("the engine's own calls, included below", f"{np.median(unhooked):.1f} ns")
    for what, cost, target in (
        ("a span", node, 1.5),
        ("two spans: a node and its barrier wait", with_wait, 3),
        ("a span, and recognising a graph that is built anew", anew, None),
    ):
        ratio, low, high = with_interval(cost / reads)
        figure = f"{ratio:.2f} x two reads [{low:.2f}, {high:.2f}], {np.median(cost):.1f} ns"
        yield (
            Result(what, figure, f"{target} x", high <= target) if target else Result(what, figure)
        )


def decode_overhead(setup: Setup) -> Iterator[Result]:
    release, folder = next(iter(setup.releases.items()))
    program = [BUILD / "bench/paired_decode", folder / "../lib/libllama.so"]
    for level, threads in (("kernel", 1), ("kernel", 2), ("phase", 1)):
        recording = record([*program, setup.models / "tiny.gguf", threads, ROUNDS], level)
        *rounds, recorder_share = recording.stdout.splitlines()
        hooked, plain, control = np.loadtxt(rounds).T
        what = f"decode, {release}, tiny, {threads} thread(s), {level} level"
        percent, low, high = with_interval(100 * np.log(hooked / plain))
        figure = f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}] of {np.median(plain) / 1e6:.2f} ms"
        yield Result(what, figure, "1%", high < 1)
        percent, low, high = with_interval(100 * np.log(control / plain))
        yield Result("  control: off against off", f"{percent:+.2f}% [{low:+.2f}, {high:+.2f}]")
        # A third of the tokens were recorded, so this overstates the part that doesn't grow.
        yield Result(
            "  recorder, were every token recorded", f"{300 * float(recorder_share):.2f}% of a core"
        )
