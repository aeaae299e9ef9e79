"""Runs that are slow for a known cause, each with the same run after its remedy."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import FIXTURE_SOURCES, LMPROF, ROOT, Setup, run

sys.path.append(str(ROOT / "tests/e2e"))
from ollama_server import running
from server_loads import LlamaServer, llama_server, words

ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Records into the path. Gives the milliseconds that count, unless the case's phases are those.
Run = Callable[[Path], float | None]


@dataclass(frozen=True)
class Case:
    finding: str
    what: str
    slow: Run
    mended: Run
    phases: str = "prefill decode"  # or "between", from the end of loading to that of the run


def recorder(trace: Path) -> list[object]:
    return [LMPROF, "record", "-o", trace, "--"]


def command(*program: object) -> Run:
    def record(trace: Path) -> None:
        run(*recorder(trace), *program)

    return record


def beside_a_busy_loop(other: Run) -> Run:
    def record(trace: Path) -> float | None:
        with subprocess.Popen(
            [*ONE_CPU, "timeout", "60", sys.executable, "-c", "while True: pass"]
        ) as neighbour:
            try:
                return other(trace)
            finally:
                neighbour.terminate()

    return record


def with_type(setup: Setup, kind: str) -> Path:
    """As for SmolLM2, whose width fits no K-quant, the output head is Q8_0."""
    path = setup.models / f"135m-{kind}.gguf"
    if not path.exists():
        flags = ["--allow-requantize", "--output-tensor-type", "q8_0"]
        run(setup.newest / "llama-quantize", *flags, setup.models / "135m.gguf", path, kind)
    return path


def server(setup: Setup, load: Callable[[LlamaServer], float | None], *options: object) -> Run:
    def record(trace: Path) -> float | None:
        program = [
            setup.newest / "llama-server",
            "-m",
            with_type(setup, "Q8_0"),
            "-t",
            2,
            "-ngl",
            0,
        ]
        with llama_server([*recorder(trace), *program, "-c", 4096, *options]) as started:
            return load(started)

    return record


def first_tokens(started: LlamaServer) -> float:
    return 1000 * sum(times[0] for times in started.ask_at_once(4, 64))


def longest_freeze(started: LlamaServer) -> float:
    times = started.interrupt_an_answer(48, 700)
    return 1000 * max(after - before for before, after in itertools.pairwise(times))


def with_clock(*, first: bool) -> Callable[[LlamaServer], None]:
    def load(started: LlamaServer) -> None:
        for minute in range(4):
            clock, text = words(10, 320 + minute), words(300)
            started.ask([*clock, *text] if first else [*text, *clock], 2)

    return load


def ollama(setup: Setup, contexts: Sequence[int]) -> Run:
    def record(trace: Path) -> float:
        program, home = Path(os.environ["LMPROF_TEST_OLLAMA"], "bin/ollama"), trace.parent
        (home / "Modelfile").write_text(f"FROM {with_type(setup, 'Q8_0').resolve()}\n")
        with running([*recorder(trace), program, "serve"], home, quiet=True) as started:
            variables = (f"{name}={value}" for name, value in started.environment.items())
            run("env", *variables, program, "create", "model", "-f", home / "Modelfile")
            begin = time.monotonic()
            for letter, context in zip("abcdefgh", contexts, strict=False):
                started.generate("model", letter * 8, num_ctx=context, num_predict=8, num_thread=2)
            ms = 1000 * (time.monotonic() - begin)
            started.stop()
        return ms

    return record


def onnx(setup: Setup, count: int, *prompts: str, accuracy: int | None = None) -> Run:
    """With an accuracy level, the weights have 4 bits."""
    python = os.environ["LMPROF_TEST_ONNX_PYTHON"]
    model = setup.models / ("135m-onnx" if accuracy is None else f"135m-onnx-int4-{accuracy}")
    if not model.exists():
        flags = [] if accuracy is None else ["--int4", accuracy]
        run(python, ROOT / "scripts/models/make_onnx_model.py", model, "--shape", "135m", *flags)
    return command(python, FIXTURE_SOURCES / "onnxruntime/genai_loop.py", model, count, *prompts)


def cases(setup: Setup) -> Iterator[Case]:
    def llama(shape: str, *options: object, before: Sequence[object] = ()) -> Run:
        return command(*before, *setup.completion(shape, "-ngl", 0, "-t", 2, *options))

    def torch(*arguments: object) -> Run:
        return command(
            setup.torch_python, FIXTURE_SOURCES / "pytorch/slow_ways.py", SMOL, *arguments
        )

    def timed_answer(*ways: str) -> Run:
        program = [setup.torch_python, FIXTURE_SOURCES / "pytorch/slow_ways.py", SMOL, 16, 16]
        return lambda trace: float(run(*recorder(trace), *program, "tokenizer", *ways).stdout)

    def prompt(tokens: int) -> tuple[str, str]:
        return "-p", "a" * (tokens - 4)  # the vocabulary has a token for each byte, and adds four

    q8, q4 = (with_type(setup, kind).stem for kind in ("Q8_0", "Q4_0"))
    wrapper = [
        setup.native_python,
        FIXTURE_SOURCES / "sampling/log_probabilities.py",
        setup.models / "135m.gguf",
        64,
    ]
    outside = "outside-the-model"
    yield Case(
        outside, "log-probabilities", command(*wrapper, "asked"), command(*wrapper), "between"
    )
    yield Case(outside, "stop strings", timed_answer("stop-strings"), timed_answer())
    yield Case(
        "queueing",
        "one slot",
        server(setup, first_tokens, "-np", 1),
        server(setup, first_tokens, "-np", 4),
    )
    frozen, in_pieces = (
        server(setup, longest_freeze, "-np", 2, "-b", size) for size in (2048, 128)
    )
    yield Case("blocked-by-prompt", "700 tokens", frozen, in_pieces)
    early, late = (server(setup, with_clock(first=first), "-np", 1) for first in (True, False))
    yield Case("prompt-reprocessed", "a clock first", early, late, "prefill")
    yield Case("cache-unused", "transformers", torch(128, 12, "no-cache"), torch(128, 12))
    yield Case(
        "model-reloaded", "ollama", ollama(setup, range(512, 3000, 512)), ollama(setup, [512] * 5)
    )
    long = (q4, *prompt(200), "-n", 1)
    yield Case("batch-cliff", "-b 8", llama(*long, "-b", 8), llama(*long))
    short, enough = (llama("135m", "-n", 1, *prompt(tokens)) for tokens in (31, 32))
    yield Case("batch-cliff", "31 tokens", short, enough, "prefill")
    yield Case("slow-data-type", "float16", torch(100, 4, "half"), torch(100, 4))
    yield Case("slow-data-type", "Q4_0", llama(q4, "-n", 48), llama(q8, "-n", 48))
    cached = (q8, *prompt(1200), "-n", 1, "-c", 2048, "-fa", "on")
    yield Case(
        "slow-data-type",
        "a q8_0 KV cache",
        llama(*cached, "-ctk", "q8_0", "-ctv", "q8_0"),
        llama(*cached),
    )
    yield Case(
        "adapter-overhead", "PEFT", torch(16, 48, "adapter"), torch(16, 48, "adapter", "merged")
    )
    yield Case("too-few-threads", "-t 1", llama(q8, "-n", 96, "-t", 1), llama(q8, "-n", 96))
    whole, forty = (llama("wide", "-n", 48, "--top-k", k) for k in (0, 40))
    yield Case("slow-sampling", "--top-k 0", whole, forty, "sampling")
    alone = llama("tiny", "-n", 400, "-t", 1, before=ONE_CPU)
    yield Case("competing-load", "one thread", beside_a_busy_loop(alone), alone, "between")
    on_blas = llama(q8, *prompt(200), "-n", 1, "-t", 1, before=ONE_CPU)
    yield Case("competing-load", "on BLAS", beside_a_busy_loop(on_blas), on_blas)
    crowded = llama("tiny", "-n", 400, "-t", 3, before=ONE_CPU)
    yield Case("oversubscribed", "-t 3", crowded, alone)
    yield Case(
        "oversized-context",
        "-c 131072",
        llama(q8, "-n", 8, "-c", 131072),
        llama(q8, "-n", 8, "-c", 512),
        "load",
    )
    yield from workloads(setup)


def workloads(setup: Setup) -> Iterator[Case]:
    program = [setup.torch_python, FIXTURE_SOURCES / "pytorch/workloads.py", SMOL]
    for finding, name in (
        ("padding", "padding"),
        ("past-the-end", "past-the-end"),
        ("beam-search", "beams"),
        ("cache-unused", "own-loop"),
        ("prompt-reprocessed", "same-start"),
        ("oversized-context", "static-cache"),
        ("training-mode", "gradients"),
        ("long-prompts", "long-prompt"),
        ("one-at-a-time", "one-at-a-time"),
    ):
        yield Case(finding, name, command(*program, name), command(*program, name, "mended"))


def healthy_runs(setup: Setup) -> Iterator[tuple[str, Run]]:
    def native(shape: str, prompt: int, count: int) -> Run:
        program = FIXTURE_SOURCES / "one_answer.py"
        return command(setup.native_python, program, setup.models / f"{shape}.gguf", prompt, count)

    for shape, prompt, count in itertools.product(("135m", "1b"), (16, 200), (16, 64)):
        yield f"native {shape}, {prompt} and {count} tokens", native(shape, prompt, count)
    for name, prompt in itertools.product((SMOL, "distilbert/distilgpt2"), (16, 200)):
        yield (
            f"{name}, {prompt} tokens",
            command(setup.torch_python, FIXTURE_SOURCES / "pytorch/slow_ways.py", name, prompt, 32),
        )
    q8 = with_type(setup, "Q8_0").stem
    for count in (16, 96):
        yield (
            f"llama-completion, {count} tokens",
            command(*setup.completion(q8, "-t", 2, "-n", count)),
        )

    def in_turn(started: LlamaServer) -> None:
        for number in range(6):
            started.ask(words(8, 300 + number), 16)

    def together(started: LlamaServer) -> None:
        started.ask_at_once(2, 48)

    yield "llama-server, in turn", server(setup, in_turn, "-np", 1)
    yield "llama-server, two slots", server(setup, together, "-np", 2)
    yield "ollama", ollama(setup, [512] * 5)
    yield (
        "llama-bench",
        command(
            setup.newest / "llama-bench",
            "-m",
            setup.models / f"{q8}.gguf",
            "-t",
            2,
            "-p",
            64,
            "-n",
            16,
            "-r",
            2,
        ),
    )
    for count in (16, 64):
        yield f"ONNX Runtime, {count} tokens", onnx(setup, count, "Why?")
