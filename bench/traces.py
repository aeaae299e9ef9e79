"""How large a trace is, and how fast it is read."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import BUILD, LMPROF, PROMPT, Result, Setup, run

SPANS = 100_000_000
TOKENS_AN_HOUR = 130 * 3600
ANSWERS, ANSWER_TOKENS = 3, 500
GENERATE = f"""
import itertools, sys, llama_cpp
model = llama_cpp.Llama(sys.argv[1], n_ctx=1024, n_threads=1, n_threads_batch=1, verbose=False)
for _ in range({ANSWERS}):
    model.reset()
    tokens = model.generate(model.tokenize(b"{PROMPT}"), top_k=1)
    for token in itertools.islice(tokens, {ANSWER_TOKENS}):
        model.detokenize([token])
"""


def record_answer(setup: Setup, trace: Path, shape: str, threads: int) -> None:
    engine = setup.completion(shape, "-n", 128 if shape == "135m" else 448, "-t", threads)
    run(LMPROF, "record", "-o", trace, "--level", "kernel", "--", *engine)


def spans_in(report: str) -> int:
    return sum(k["count"] * len(k["threads"]) for k in json.loads(report)["kernels"])


def trace_size(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "run.lmtrace"
        for shape in ("135m", "tiny"):
            for threads in (1, 2):
                record_answer(setup, trace, shape, threads)
                size = trace.stat().st_size / spans_in(
                    run(LMPROF, "report", trace, "--format", "json").stdout
                )
                what = f"the whole trace, {shape}, {threads} thread(s)"
                yield Result(what, f"{size:.2f} bytes a kernel span and thread", "2.5", size <= 2.5)


def cost_of(words: Sequence[object], cache: Path | None = None) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of lmprof, which has no cache unless it is given one."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache or ""), "HOME": ""}
    with tempfile.TemporaryFile() as errors:
        command = [str(word) for word in (LMPROF, *words)]
        with subprocess.Popen(command, env=environment, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)}: {errors.read().decode()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def time_report(trace: Path) -> tuple[float, float, int]:
    """CPU seconds, peak megabytes and the spans counted, of the quickest of three runs."""
    output = trace.with_suffix(".json")
    seconds, megabytes = min(cost_of(["report", trace, "-o", output]) for _ in range(3))
    return seconds, megabytes, spans_in(output.read_text())


def report_speed(setup: Setup) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        real, long = Path(folder) / "real.lmtrace", Path(folder) / "long.lmtrace"
        for threads in (1, 2):
            record_answer(setup, real, "135m", threads)
            runs = []
            for wanted in (SPANS // 10, SPANS):
                written = int(run(BUILD / "bench/repeat_trace", real, long, wanted).stdout)
                runs.append(time_report(long))
                if runs[-1][2] != written:
                    raise SystemExit(f"the report counts {runs[-1][2]} spans of {written}")
            (short_seconds, _, short_spans), (seconds, megabytes, spans) = runs
            rate = spans / seconds / 1e6
            what = f"report on {spans / 1e6:.0f} million spans, 135m, {threads} thread(s)"
            yield Result(what, f"{rate:.1f} million a second", "20", rate >= 20)
            yield Result(
                "  its peak resident memory", f"{megabytes:.0f} MB", "256 MB", megabytes < 256
            )
            growth = 10 * (seconds / spans) / (short_seconds / short_spans)
            yield Result(
                "  its time, against a tenth of the length", f"{growth:.1f} x", "10 x", growth <= 10
            )


def hour_overview(setup: Setup) -> Iterator[Result]:
    """Of a native build's answers at the default level, repeated to an hour's tokens."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        real, hour = folder / "real.lmtrace", folder / "hour.lmtrace"
        engine = [setup.native_python, "-c", GENERATE, setup.models / "135m.gguf"]
        run(LMPROF, "record", "-o", real, "--", *engine)
        spans = int(run(BUILD / "bench/repeat_trace", real, hour, 1).stdout)
        repeats = TOKENS_AN_HOUR // (ANSWERS * ANSWER_TOKENS)
        run(BUILD / "bench/repeat_trace", real, hour, spans * repeats)

        def report(name: str, *flags: str) -> tuple[float, float]:
            return cost_of(["report", hour, "-o", folder / name, *flags], folder / "cache")

        ten_seconds = ("--time", "1800:1810")
        first, again = report("first"), report("again")
        window, request = report("part", *ten_seconds), report("one", "--request", "500")
        cost_of(["report", hour, "-o", folder / "part of all", *ten_seconds])
        for kept, read in (("again", "first"), ("part", "part of all")):
            if (folder / kept).read_bytes() != (folder / read).read_bytes():
                raise SystemExit("a report from the cache is not that of the full read")
        (index,) = folder.glob("cache/lmprof/summaries/*.index")
        index_mb = index.stat().st_size / 1e6
        what = f"the overview of {TOKENS_AN_HOUR} tokens in {hour.stat().st_size / 1e6:.0f} MB"
    met = again[0] <= 1 and again[1] <= 100
    yield Result(what, "{:.2f} s, {:.0f} MB".format(*again), "1 s, 100 MB", met)
    yield Result("  its first read, as `record` ends", "{:.2f} s, {:.0f} MB".format(*first))
    yield Result("  ten seconds of it, with --time", "{:.2f} s, {:.0f} MB".format(*window))
    yield Result("  one request, with --request", "{:.2f} s, {:.0f} MB".format(*request))
    yield Result("  its index", f"{index_mb:.0f} MB")
