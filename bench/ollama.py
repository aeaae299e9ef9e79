"""What recording costs on ollama's runners, and how its phases agree with its responses."""

import contextlib
import itertools
import json
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import LMPROF, ROOT, Result, Setup, run
from sides import SIDES, agreement, in_turn, installed, overhead, percent_over

sys.path.append(str(ROOT / "tests/e2e"))
from ollama_server import RUNNERS, Server, running

TOKENS = 24  # ollama gives up on a token that comes 30 times, as a random model's may


@contextlib.contextmanager
def serving(program: Path, home: Path, runner: str, side: str) -> Iterator[Server]:
    """Its trace goes to `home`/SIDE.lmtrace."""
    recorder = [LMPROF, "record", "-o", home / f"{side}.lmtrace", "--level", side, "--"]
    command = [*(recorder if side != "off" else []), program, "serve"]
    with running(command, home, runner, quiet=True) as server:
        yield server
        server.stop(signal.SIGTERM)


def ollama_answers(setup: Setup, home: Path, runner: str) -> dict[str, list[Any]]:
    program = installed("LMPROF_TEST_OLLAMA") / "bin/ollama"
    with contextlib.ExitStack() as stack:
        servers = {s: stack.enter_context(serving(program, home, runner, s)) for s in SIDES}
        (home / "Modelfile").write_text(f"FROM {setup.models.resolve()}/135m.gguf\n")
        variables = (f"{name}={value}" for name, value in servers["off"].environment.items())
        run("env", *variables, program, "create", "model", "-f", home / "Modelfile")
        letters = {side: itertools.cycle("ab") for side in SIDES}  # so that none is in the cache

        def generate(side: str) -> Any:
            options = {"num_predict": TOKENS, "temperature": 0, "top_k": 1, "num_thread": 2}
            answer = servers[side].generate("model", next(letters[side]) * 64, **options)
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
    for runner in RUNNERS:
        with tempfile.TemporaryDirectory() as folder:
            answers = ollama_answers(setup, Path(folder), runner)
            what = f"ollama's {runner} runner, decode"
            yield from overhead(what, answers, lambda a: a["eval_duration"] / a["eval_count"])
            yield from ollama_agreement(Path(folder, "kernel.lmtrace"), answers["kernel"])
