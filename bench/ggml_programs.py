"""Overhead and phase times on a plain ggml program, whisper.cpp and ollama."""

import contextlib
import ctypes
import functools
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, LMPROF, Result, Setup, record, run
from sides import SIDES, agreement, in_turn, installed, overhead, percent_over

MAKE_WHISPER = Path(__file__).resolve().parents[1] / "scripts/models/make_whisper.py"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
TOKENS = 24  # ollama gives up on a token that comes 30 times, as a random model's may


def log_and_report(command: Sequence[object], side: str) -> tuple[str, Any]:
    if side == "off":
        return run(*command).stderr, None
    recording = record(command, side, by="batch")
    return recording.stderr, recording.report


def ggml_program(setup: Setup) -> Iterator[Result]:
    def graph_ms(sample: tuple[str, Any]) -> list[float]:
        return [int(ns) / 1e6 for ns in re.findall(r"ran in (\d+) ns", sample[0])]

    for way in ("scheduler", "plan"):
        command = [BUILD / "fixtures/ggml_program", way, 100, 2]
        samples = in_turn(24 * setup.effort, functools.partial(log_and_report, command))
        yield from overhead(f"a graph by {way}", samples, lambda s: float(np.median(graph_ms(s))))
        ours = [report["phases"]["graph"]["total_ms"] for _, report in samples["kernel"]]
        theirs = [sum(graph_ms(sample)) for sample in samples["kernel"]]
        yield agreement("  its phases against timers around the calls", ours, theirs, 1)


def whisper(setup: Setup) -> Iterator[Result]:
    def own_ms(timers: Sequence[str], sample: tuple[str, Any]) -> float:
        printed = dict(re.findall(r"(\w+) time = +([\d.]+) ms", sample[0]))
        return sum(float(printed[timer]) for timer in timers)

    with tempfile.TemporaryDirectory() as folder:
        model, sound = Path(folder, "tiny.bin"), Path(folder, "siren.wav")
        run(sys.executable, MAKE_WHISPER, "tiny", model, sound)
        command = [
            *(installed("LMPROF_TEST_WHISPER") / "bin/whisper-cli", "-m", model, "-f", sound),
            *("-t", 2, "--audio-ctx", 256, "--beam-size", 1, "--best-of", 1),
            *("--no-fallback", "--no-timestamps"),
        ]
        samples = in_turn(6 * setup.effort, functools.partial(log_and_report, command))
    decoder = ("prompt", "batchd", "decode")
    yield from overhead("whisper.cpp's encoder", samples, functools.partial(own_ms, ["encode"]))
    yield from overhead("whisper.cpp's decoder", samples, functools.partial(own_ms, decoder))
    recorded = samples["kernel"]
    for phases, timers in ((["encode"], ["encode"]), (["prefill", "decode"], list(decoder))):
        ours = [sum(r["phases"][phase]["total_ms"] for phase in phases) for _, r in recorded]
        theirs = [own_ms(timers, sample) for sample in recorded]
        yield agreement(f"  {' and '.join(phases)} against its own timers", ours, theirs, 1)
    # The phase is the whole call. The timer stops before that frees its buffers.
    ours = [report["phases"]["mel"]["total_ms"] for _, report in recorded]
    theirs = [own_ms(["mel"], sample) for sample in recorded]
    yield Result("  mel against its timer inside the call", percent_over(ours, theirs)[1])


def end_with_the_benchmark() -> None:
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGTERM)


def call(environment: dict[str, str], path: str, body: object = None) -> Any:
    data = json.dumps(body).encode() if body else None
    with OPENER.open(f"http://{environment['OLLAMA_HOST']}/api/{path}", data, 120) as response:
        return json.load(response)


@contextlib.contextmanager
def serving(program: Path, home: Path, runner: str, side: str) -> Iterator[dict[str, str]]:
    """Yields the environment that reaches the server. Its trace goes to `home`/SIDE.lmtrace."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NEW_ENGINE": str(int(runner == "Go")),
    }
    recorder = [LMPROF, "record", "-o", home / f"{side}.lmtrace", "--level", side, "--"]
    server = subprocess.Popen(
        [str(word) for word in (*(recorder if side != "off" else []), program, "serve")],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=end_with_the_benchmark,
    )
    try:
        for _ in range(600):
            with contextlib.suppress(OSError):
                call(environment, "version")
                break
            time.sleep(0.05)
        else:
            raise SystemExit("ollama did not start")
        yield environment
    finally:
        server.terminate()
        server.wait()


def ollama_answers(setup: Setup, home: Path, runner: str) -> dict[str, list[Any]]:
    program = installed("LMPROF_TEST_OLLAMA") / "bin/ollama"
    with contextlib.ExitStack() as stack:
        servers = {s: stack.enter_context(serving(program, home, runner, s)) for s in SIDES}
        (home / "Modelfile").write_text(f"FROM {setup.models.resolve()}/135m.gguf\n")
        variables = (f"{name}={value}" for name, value in servers["off"].items())
        run("env", *variables, program, "create", "model", "-f", home / "Modelfile")
        letters = {side: itertools.cycle("ab") for side in SIDES}  # so that none is in the cache

        def generate(side: str) -> Any:
            options = {"num_predict": TOKENS, "temperature": 0, "top_k": 1, "num_thread": 2}
            prompt = {"model": "model", "prompt": next(letters[side]) * 64, "raw": True}
            answer = call(
                servers[side], "generate", {**prompt, "stream": False, "options": options}
            )
            time.sleep(0.05)  # for the Go engine's spare token
            return answer

        return in_turn(24 * setup.effort, generate)


def ollama_agreement(trace: Path, answers: list[Any]) -> Iterator[Result]:
    batches = json.loads(run(LMPROF, "report", trace, "--format", "json", "--by", "batch").stdout)
    rows = batches["rows"]
    starts = [place for place, row in enumerate(rows) if row["phase"] == "prefill"]
    if len(starts) != len(answers) or batches["lost_events"] > 0:
        raise SystemExit("the trace does not hold exactly the requests that were timed")
    prompts, graphs, spans, wholes = [], [], [], []
    for start, answer in zip(starts, answers, strict=True):
        prompt, *decodes = rows[start : start + answer["eval_count"]]
        prompts.append(prompt["total_ms"])
        graphs.append(sum(row["total_ms"] for row in decodes))
        ends = [row["begin_ms"] + row["total_ms"] for row in (prompt, decodes[-1])]
        spans.append(ends[1] - ends[0])
        wholes.append(ends[1] - prompt["begin_ms"])
    prompt_ms = [answer["prompt_eval_duration"] / 1e6 for answer in answers]
    eval_ms = [answer["eval_duration"] / 1e6 for answer in answers]
    yield agreement("  prefill against prompt_eval_duration", prompts, prompt_ms, 2)
    yield agreement("  decode and its gaps against eval_duration", spans, eval_ms, 2)
    served_ms = [(answer["total_duration"] - answer["load_duration"]) / 1e6 for answer in answers]
    yield agreement("  all graphs and gaps against total less load", wholes, served_ms, 2)
    yield Result("  decode without its gaps", percent_over(graphs, eval_ms)[1])


def ollama(setup: Setup) -> Iterator[Result]:
    for runner in ("llama.cpp", "Go"):
        with tempfile.TemporaryDirectory() as folder:
            answers = ollama_answers(setup, Path(folder), runner)
            what = f"ollama's {runner} runner, decode"
            yield from overhead(what, answers, lambda a: a["eval_duration"] / a["eval_count"])
            yield from ollama_agreement(Path(folder, "kernel.lmtrace"), answers["kernel"])
