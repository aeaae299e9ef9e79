"""The waits at barriers, whose ends lmprof mostly works out, against a timer at both ends."""

from collections import defaultdict
from collections.abc import Iterator

from harness import BUILD, Result, Setup, record

LARGEST_ERROR_PERCENT = 1  # of the threads' time in ops
PRELOAD = f'LD_PRELOAD="$LD_PRELOAD:{BUILD}/bench/libbarrier_timer.so" exec "$@"'


def compare_waits(what: str, command: list[object]) -> Iterator[Result]:
    recording = record(["sh", "-c", PRELOAD, "sh", *command])
    truth = {
        (int(words[1]), words[2]): float(words[3])
        for words in map(str.split, recording.stdout.splitlines())
        if words[:1] == ["waited"]
    }
    reported: dict[tuple[int, str], float] = defaultdict(float)
    all_ms = 0
    for kernel in recording.report["kernels"]:
        if kernel["backend"] != "CPU":  # BLAS has threads of its own
            continue
        for number, thread in enumerate(kernel["threads"]):
            reported[number, kernel["op"]] += thread["wait_ms"]
            all_ms += thread["work_ms"] + thread["wait_ms"]
    error = (
        100 * sum(abs(reported[key] - truth.get(key, 0)) for key in {*truth, *reported}) / all_ms
    )
    ours, theirs = (100 * sum(each.values()) / all_ms for each in (reported, truth))
    yield Result(f"waits, {what}", f"{ours:.2f}% of the threads' time, against {theirs:.2f}%")
    met = error <= LARGEST_ERROR_PERCENT
    target = f"{LARGEST_ERROR_PERCENT}%"
    yield Result("  the errors of each thread and op, added", f"{error:.2f}%", target, met)


def barrier_waits(setup: Setup) -> Iterator[Result]:
    for shape, tokens, threads in (("tiny", 448, 2), ("135m", 256, 2), ("135m", 32, 4)):
        command = setup.completion(shape, "-n", tokens, "-t", threads)
        yield from compare_waits(f"{shape}, {threads} threads", command)
