"""`lmprof record -- ollama serve`, on both of its runners, against the counts in its responses."""

import json
import os
import random
import re
import shutil
import signal
import string
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from conftest import missing, optional_fixture
from ollama_server import RUNNERS, running
from support import (
    LAYERS,
    assert_adds_up,
    kernel_count,
    record_command,
    report,
    run,
    runs_by_part,
    tokens,
)
from test_ggml_programs import change_layout

BATCH = 32
SETTINGS = {"temperature": 0, "num_thread": 1, "num_ctx": 256, "num_batch": BATCH}


def generate(server, prompt, count, **settings):
    answer = server.generate("tiny", prompt, **{**SETTINGS, "num_predict": count, **settings})
    assert answer["eval_count"] == count  # ollama gives up on a token that comes 30 times
    return answer


@pytest.fixture(scope="module")
def prefix():
    return Path(os.environ.get("LMPROF_TEST_OLLAMA") or missing("ollama"))


@pytest.fixture(scope="module")
def home(prefix, model, tmp_path_factory):
    """A home folder that has the model."""
    folder = tmp_path_factory.mktemp("ollama")
    (folder / "Modelfile").write_text(f"FROM {model()}\n")
    with running([prefix / "bin/ollama", "serve"], folder) as server:
        run(prefix / "bin/ollama", "create", "tiny", cwd=folder, env=server.environment)
        server.stop()
    return folder


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.lmtrace"


@pytest.fixture
def recorded(prefix, home, trace):
    def serve(runner, level="kernel", prefix=prefix, **variables):
        command = record_command(trace, [prefix / "bin/ollama", "serve"], level)
        return running(command, home, runner, **variables)

    return serve


def prompt_of(length, runner, letter="a"):
    """Each letter is a token, after the start token and llama.cpp's three for a leading space."""
    return letter * (length - (1 if runner == "Go" else 4))


def assert_decoded(request, answer, runner):
    # An answer's last token need not be evaluated. But the Go engine has mostly begun on it by the
    # time that it knows the answer to be over.
    spare = request["generated_tokens"] - (answer["eval_count"] - 1)
    assert spare in ((0, 1) if runner == "Go" else (0,))


@pytest.mark.parametrize(("runner", "stop"), [("llama.cpp", signal.SIGINT), ("Go", signal.SIGTERM)])
def test_counts_ops_and_output(prefix, home, recorded, trace, runner, stop):
    # The second prompt ends in a batch of one token. The third has all but that one in the cache.
    prompts = [prompt_of(20, runner), "b" * (BATCH + 1), "b" * (BATCH + 1)]
    with running([prefix / "bin/ollama", "serve"], home, runner) as server:
        expected = [generate(server, prompt, 12)["response"] for prompt in prompts]
        version = server.call("version")["version"]
        server.stop()
    with recorded(runner) as server:
        answers = [generate(server, prompt, 12) for prompt in prompts]
        server.stop(stop)
    assert [answer["response"] for answer in answers] == expected

    result = report(trace, "--by", "request")
    requests = result["rows"]
    assert [row["prompt_tokens"] for row in requests] == [20, BATCH + 1, 1]
    for request, answer in zip(requests, answers, strict=True):
        assert request["reused_tokens"] + request["prompt_tokens"] == answer["prompt_eval_count"]
        assert_decoded(request, answer, runner)
    batches = report(trace, "--by", "batch")["rows"]
    assert [row["tokens"] for row in batches if row["phase"] == "prefill"] == [20, BATCH, 1, 1]
    assert set(result["phases"]) - {"decode-unfinished"} == {"prefill", "decode"}
    assert result["complete"] or runner == "Go"  # which may be stopped in its spare token

    decoded = tokens(result)["decode"]
    assert kernel_count(result, phase="decode", op="MUL_MAT", layer=None) == decoded
    assert kernel_count(result, phase="decode", op="RMS_NORM", layer=None) == decoded
    for layer in range(LAYERS["tiny"]):
        for op in ("ROPE", "RMS_NORM", "SET_ROWS"):
            assert kernel_count(result, phase="decode", op=op, layer=layer) == 2 * decoded
        assert kernel_count(result, phase="decode", name="ffn_up", layer=layer) == decoded
    runs = runs_by_part(result, lambda op: op == "MUL_MAT")
    assert (runs["attention projections"], runs["mlp"]) == (16 * decoded, 12 * decoded)
    assert (runs["output head"], runs["other"]) == (decoded, 0)
    (segment,) = result["segments"]
    engine = segment["engine"]
    assert (engine["name"], engine["runner"]) == ("ollama", runner)
    assert engine["package"] == f"conda package {version}"
    assert segment["settings"]["threads"] == 1
    assert (result["notes"], result["lost_events"], result["exit_code"]) == ([], 0, 0)
    assert not re.search(r"llama\.cpp|-DGGML| -t |-fa ", json.dumps(result["findings"]))
    assert_adds_up(result)


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_answer_that_outgrows_the_context(recorded, trace, runner):
    with recorded(runner, "phase") as server:
        answer = generate(server, prompt_of(250, runner), 20)
        server.stop()
    result = report(trace, "--by", "request")
    (request,) = result["rows"]
    assert result["phases"]["context-shift"]["count"] >= 1
    assert tokens(result)["prefill"] == answer["prompt_eval_count"] == 250
    assert_decoded(request, answer, runner)
    assert (result["kernels"], result["notes"]) == ([], [])


@pytest.mark.parametrize("runner", RUNNERS)
def test_two_requests_at_once(recorded, trace, runner):
    with recorded(runner, OLLAMA_NUM_PARALLEL="2") as server, ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(generate, server, letter * length, 24, num_ctx=1024)
            for letter, length in (("a", 600), ("b", 900))
        ]
        answers = [call.result() for call in calls]
        server.stop()
    result = report(trace, "--by", "request")
    requests = sorted(result["rows"], key=lambda row: row["prompt_tokens"])
    for request, answer in zip(requests, answers, strict=True):
        assert request["reused_tokens"] + request["prompt_tokens"] == answer["prompt_eval_count"]
        assert_decoded(request, answer, runner)
    assert max(row["sequences"] for row in report(trace, "--by", "batch")["rows"]) == 2
    assert_adds_up(result)


@pytest.mark.parametrize("runner", RUNNERS)
def test_two_threads(recorded, trace, runner):
    # Few tokens: ollama's threads spin at barriers, which takes long where they share a core.
    with recorded(runner) as server:
        answer = generate(server, prompt_of(8, runner), 3, num_thread=2)
        server.stop()
    result = report(trace, "--by", "request")
    (request,) = result["rows"]
    assert (request["prompt_tokens"], result["segments"][0]["settings"]["threads"]) == (8, 2)
    assert_decoded(request, answer, runner)
    assert_adds_up(result)


def test_a_client_that_changes_the_context_size_reloads_the_model(recorded, trace):
    with recorded("llama.cpp") as server:
        for context in range(128, 896, 128):
            generate(server, "hi", 2, num_ctx=context)
        server.stop()
    result = report(trace)
    (found,) = (each for each in result["findings"] if each["id"] == "model-reloaded")
    assert "num_ctx" in found["advice"]
    first_load_ms = report(trace, "--by", "request")["rows"][0]["queued_ms"] or 0
    assert found["cost_ms"] == pytest.approx(
        result["wait"]["stages"]["loading"] - first_load_ms, rel=0.1
    )


def test_a_piece_of_a_model_gets_no_tokens(record, tmp_path):
    """Our own program stands in for a runner whose GPU leaves only some layers to the CPU."""
    (runner := tmp_path / "ollama").symlink_to(optional_fixture("ggml_program"))
    result = record([runner, "plan", 2, 1, "runner"]).report()
    assert tokens(result) == {"graph": 0}
    (note,) = result["notes"]
    assert note.startswith("ollama (version unknown) ran graphs that don't lead from tokens")


def test_an_unknown_release_is_named_and_left_alone(prefix, recorded, trace, tmp_path):
    copy = tmp_path / "prefix"
    for folder in ("bin", "lib/ollama", "conda-meta"):
        shutil.copytree(prefix / folder, copy / folder, symlinks=True)
    change_layout(copy / "lib/ollama/libggml-base.so")
    with recorded("llama.cpp", prefix=copy, LD_LIBRARY_PATH=str(prefix / "lib")) as server:
        generate(server, "Why?", 5)
        version = server.call("version")["version"]
        server.stop()
    result = report(trace)
    assert (tokens(result), result["kernels"]) == ({"graph": 0}, [])
    assert result["phases"]["graph"]["count"] == 5
    (note,) = [note for note in result["notes"] if note.startswith("ollama")]
    assert version in note
    assert "prefill, decode and tokens were not observed" in note


def test_a_request_waits_in_the_servers_own_queue(recorded, trace):
    with recorded("llama.cpp", "phase") as server, ThreadPoolExecutor(2) as pool:
        # Each prompt takes many of the recorder's looks at the connections.
        def ask(letter):
            sent = time.time()
            generate(server, letter * 6000, 1, num_ctx=8192, num_batch=512)
            return sent

        sent = sorted(pool.map(ask, "ab"))
        server.stop()
    result = report(trace, "--by", "request")
    first, second = result["rows"]
    for row in (first, second):
        arrived = datetime.fromisoformat(row["time"]).timestamp() - row["queued_ms"] / 1000
        assert sent[0] - 0.02 < arrived < datetime.fromisoformat(first["time"]).timestamp()
    stages = result["wait"]["stages"]
    assert 0 < stages["loading"] <= first["queued_ms"]
    assert stages["queueing"] > first["total_ms"]
    assert result["wait"]["total_ms"] == pytest.approx(
        sum(row["queued_ms"] + row["total_ms"] for row in result["rows"])
    )


def test_prompts_that_differ_only_at_their_start(recorded, trace):
    text = "".join(random.Random(1).choices(string.ascii_lowercase, k=200))
    with recorded("llama.cpp", "phase") as server:
        for start in "ABC":
            generate(server, start + text, 1)
        server.stop()
    shares = report(trace, "--phase", "prefill")["wait"]["avoidable"]
    (evidence,) = [share["evidence"] for share in shares if share["what"] == "repeated prompts"]
    assert 300 < int(evidence.split()[0]) <= 400
