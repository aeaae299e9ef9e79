"""What one span costs in lmprof and in its peers, as a multiple of two counter reads."""

import subprocess
from collections.abc import Iterator

import numpy as np
from harness import BUILD, Result, Samples, Setup, record, with_interval

PROGRAM = BUILD / "bench/span_cost"
# Tracy listens for a viewer and announces itself.
WITHOUT_NETWORK = ["unshare", "--map-current-user", "--net", "env", "TRACY_NO_SYS_TRACE=1"]


def against_reads(what: str, cost: Samples, reads: Samples, target: float | None = None) -> Result:
    ratio, low, high = with_interval(cost / reads)
    figure = f"{ratio:.2f} x two reads [{low:.2f}, {high:.2f}], {np.median(cost):.1f} ns"
    return Result(what, figure, f"{target} x", high <= target) if target else Result(what, figure)


def peer(what: str, *command: object) -> Result:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    rounds = [line for line in done.stdout.splitlines() if line[:1].isdigit()]
    if done.returncode != 0 or not rounds:
        cause = (done.stderr.strip() or f"exit code {done.returncode}").splitlines()[-1]
        return Result(what, f"not measured here: {cause}")
    reads, cost = np.loadtxt(rounds).T
    return against_reads(what, cost, reads)


def span_cost(setup: Setup) -> Iterator[Result]:
    recording = record([PROGRAM])
    reads, node, with_wait, anew, unhooked, spans = np.loadtxt(recording.stdout.splitlines()).T
    if sum(kernel["count"] for kernel in recording.report["kernels"]) != spans.sum():
        raise SystemExit("the trace does not hold every span that was timed")
    yield Result("two counter reads", f"{np.median(reads):.1f} ns")
    yield Result("the engine's own calls, included below", f"{np.median(unhooked):.1f} ns")
    yield against_reads("a span", node, reads, 1.2)
    yield against_reads("two spans: a node and its barrier wait", with_wait, reads, 2.4)
    yield against_reads("a span, and recognising a graph that is built anew", anew, reads)

    yield peer(
        "peer: a Tracy zone, no viewer", *WITHOUT_NETWORK, PROGRAM, "tracy", setup.tracy_library
    )
    script = (
        f"uprobe:{PROGRAM}:probed {{ @begin[tid] = nsecs; }} "
        f"uretprobe:{PROGRAM}:probed {{ @ns = sum(nsecs - @begin[tid]); }}"
    )
    yield peer(
        "peer: a bpftrace uprobe and uretprobe", "bpftrace", "-e", script, "-c", f"{PROGRAM} uprobe"
    )
