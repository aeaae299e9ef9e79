"""Whether decode's limit is near what a plain loop reads, and above what an engine reaches."""

import ctypes
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import BUILD, Result, Setup, record

MOST_OVER_PLAIN_LOOP = 1.5


def passes_a_second(size: int, threads: int) -> float:
    """Of libc's memchr over so many bytes, in equal parts. The best of several rounds."""
    find = ctypes.CDLL(None).memchr
    find.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t]
    passes = max(2, 10**9 // size)
    together = threading.Barrier(threads)

    def rounds(cpu: int) -> list[float]:
        os.sched_setaffinity(0, {cpu})
        part = np.ones(size // threads, np.uint8)
        seconds = []
        for _ in range(8):
            together.wait()
            begin = time.perf_counter()
            for _ in range(passes):
                find(part.ctypes.data, 0, part.size)
            seconds.append(time.perf_counter() - begin)
        return seconds

    with ThreadPoolExecutor(threads) as pool:
        seconds = list(pool.map(rounds, sorted(os.sched_getaffinity(0))[:threads]))
    return passes / float(np.max(seconds, axis=0).min())


def compare(setup: Setup, shape: str, threads: int, cache: str) -> Iterator[Result]:
    loop = [BUILD / "bench/decode_loop", setup.native_library, setup.models / f"{shape}.gguf"]
    report = record([*loop, threads, 2], launcher=["env", f"XDG_CACHE_HOME={cache}"]).report
    if report["limits"] is None:
        raise SystemExit("The machine was too busy to measure its limits.")
    decode = report["phases"]["decode"]
    roofline, tokens = decode["roofline"], decode["tokens"]
    # Not best_tokens_per_second, which is left out where it was beaten.
    limit = 1000 * tokens / roofline["limit_ms"]
    plain = passes_a_second(round(roofline["streamed_bytes"] / tokens), threads)
    speed = decode["tokens_per_second"]
    yield Result(
        f"decode's limit for {shape} on {threads} thread(s), to a plain loop",
        f"{limit / plain:.2f}: {limit:.1f} and {plain:.1f} tokens/s",
        f"at most {MOST_OVER_PLAIN_LOOP}",
        limit <= MOST_OVER_PLAIN_LOOP * plain,
    )
    figure = f"{speed / limit:.2f}: {speed:.1f} tokens/s"
    yield Result("  a native build, to that limit", figure, "at most 1", speed <= limit)


def roofline(setup: Setup) -> Iterator[Result]:
    # The limits are measured anew, so that each ratio is of one machine in one state.
    with tempfile.TemporaryDirectory() as cache:
        for shape in ("135m", "1b"):
            for threads in sorted({1, len(os.sched_getaffinity(0))}):
                yield from compare(setup, shape, threads, cache)
