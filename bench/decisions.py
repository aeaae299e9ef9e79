"""Whether diff, tune and predict reach the right answers on real llama.cpp."""

import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any

from harness import BUILD, LMPROF, Result, Setup, run


def answer(*words: object) -> Any:
    return json.loads(run(LMPROF, *words, "--format", "json").stdout)


def trace(path: Path, command: Sequence[object], level: str = "kernel") -> Path:
    run(LMPROF, "record", "-o", path, "--level", level, "--", *command)
    return path


def latencies(path: Path) -> tuple[float, float]:
    """The first token's, and the mean of the others'."""
    first, *later = (row["latency_ms"] for row in answer("report", path, "--by", "token")["rows"])
    return first, mean(later)


def planted_slowdown(setup: Setup) -> Iterator[Result]:
    command = setup.completion("tiny", "-n", 100, "-t", 1)
    with tempfile.TemporaryDirectory() as folder:
        token_ms = median(latencies(trace(Path(folder, "t"), command))[1] for _ in range(5))

        def ab_test(delay_ms: float) -> Any:
            base, new = (
                f"LD_PRELOAD={BUILD}/fixtures/libslow_op.so SLOW_LAYER=2 SLOW_US={ms * 1000:.0f} "
                + shlex.join(map(str, command))
                for ms in (0, delay_ms)
            )
            return answer(
                "diff", "--run", base, new, "--state", folder, "--budget", 60 * setup.effort
            )

        for percent in (10, 0):
            found = ab_test(token_ms * percent / 100)
            places = {cause["kind"]: cause for cause in reversed(found["causes"])}
            op, layer = places.get("op", {}).get("name"), places.get("layer", {}).get("layer")
            figure = (
                f"{found['verdict']} {found['percent']:+.1f}% [{found['low']:.1f}, "
                f"{found['high']:.1f}] in {found['runs']['new']} pairs"
            )
            if percent:
                is_found = (found["verdict"], op, layer) == ("slower", "SWIGLU", 2)
                yield Result(
                    "diff, 10% planted", f"{figure}: {op}, layer {layer}", "found", is_found
                )
            else:
                is_calm = found["verdict"] in ("same", "inconclusive")
                yield Result("diff, nothing planted", figure, "no alarm", is_calm)


def search(setup: Setup) -> Iterator[Result]:
    parameters = {
        "threads": ["1", "2", "6"],
        "flash": ["on", "off"],
        "cache": ["f16", "q8_0"],
        "top_k": ["0", "40"],
    }
    flags = ["-t", "{threads}", "-fa", "{flash}", "-ctk", "{cache}", "--top-k", "{top_k}"]
    command = [str(word) for word in setup.completion("tiny", "-n", 200, *flags)]
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.toml")
        lines = [f"parameters.{name} = {json.dumps(values)}" for name, values in parameters.items()]
        plan.write_text("\n".join([f"command = {json.dumps(command)}", *lines]))
        tuned = answer("tune", plan, "--state", folder)
        times: dict[int, list[float]] = {}
        for _ in range(5):
            for variant in tuned["variants"]:
                words = [word.format(**variant["parameters"]) for word in command]
                ms = latencies(trace(Path(folder, "t"), words, "phase"))[1]
                times.setdefault(variant["number"], []).append(ms)
    order = sorted(times, key=lambda number: median(times[number]))
    chosen, best = times[tuned["best"]["number"]], times[order[0]]
    share = tuned["runs"] / tuned["exhaustive_runs"]
    figure = f"{tuned['runs']} of {tuned['exhaustive_runs']}: {share:.0%}"
    yield Result("tune's runs, of an exhaustive search's", figure, "50%", share <= 0.5)
    figure = (
        f"number {order.index(tuned['best']['number']) + 1} of {len(order)}, "
        f"{median(chosen) / median(best) - 1:+.1%} against the first"
    )
    yield Result(
        "its winner, in that search", figure, "the best's scatter", median(chosen) <= max(best)
    )


def prediction(setup: Setup) -> Iterator[Result]:
    fitted, tried = (12, 24, 48, 128, 256), (31, 32, 384, 540, 1024)
    held: list[bool] = []
    for shape, flash in (("tiny", "on"), ("tiny", "off"), ("135m", "on")):
        with tempfile.TemporaryDirectory() as folder:
            traces: dict[int, list[Path]] = {}
            for repeat in range(max(3, round(8 * setup.effort))):
                for tokens in (*fitted, *tried):
                    # The generated vocabulary has a token for each byte, and adds four.
                    flags = ["-p", "a" * (tokens - 4), "-n", 16, "-c", 2048, "-fa", flash, "-t", 2]
                    path = trace(
                        Path(folder, f"{tokens}-{repeat}"), setup.completion(shape, *flags)
                    )
                    traces.setdefault(tokens, []).append(path)
            known = [path for tokens in fitted for path in traces[tokens]]
            for tokens in tried:
                predicted = answer("predict", *known, "--prompt", tokens, "--generate", 16)
                measured = zip(*(latencies(path) for path in traces[tokens]), strict=True)
                for name, times in zip(("first_token", "token_latency"), measured, strict=True):
                    error = predicted[name]["ms"] / mean(times) - 1
                    if (low := predicted[name]["low"]) is not None:
                        held += [low <= ms <= predicted[name]["high"] for ms in times]
                    noise = 2 * stdev(times) / mean(times)
                    yield Result(
                        f"predict {shape}, flash {flash}, {tokens} tokens, {name}",
                        f"{error:+.1%} of {mean(times):.1f} ms; noise {noise:.1%}",
                        "5% or the noise",
                        abs(error) <= max(0.05, noise),
                    )
    figure = f"{sum(held)} of {len(held)} runs"
    yield Result("predict's intervals hold", figure, "95%", sum(held) >= 0.95 * len(held))
