"""`record --pid` on real engines under load, against the counts that they give themselves."""

import contextlib
import json
import subprocess
import time
from collections import Counter

import pytest
from attaching import (
    attach,
    attach_at_random_moments,
    attach_command,
    attached,
    kill_after,
    started,
    under_load,
)
from ollama_server import RUNNERS, running
from process_tree import children
from support import LAYERS, SOURCES, assert_adds_up, free_port, kernel_count, wait_until
from test_llama_server import completion, is_ready, request
from test_ollama import generate, home, prefix  # noqa: F401 (fixtures)


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.lmtrace"


def counts_in(row):
    return row["prompt_tokens"], row["generated_tokens"]


def assert_whole_requests_agree(pid, trace, send, clients=1, counts_in=counts_in):
    """send(number) gives the engine's own counts of prompt and generated tokens."""
    with (
        under_load(send, clients) as answers,
        attached(pid, trace, "--level", "kernel") as recording,
    ):
        start = time.monotonic()
        wait_until(
            lambda: sum(begin > start for begin, _, _ in answers) >= 4 * clients, seconds=300
        )
        whole = Counter(counts for begin, _, counts in list(answers) if begin > start)
    rows = recording.rows("request")
    found = Counter(map(counts_in, rows))
    assert whole - found == Counter()
    # Only the requests that were running when lmprof left may be cut short.
    assert (found - Counter(counts for _, _, counts in answers)).total() <= clients
    assert {prompt for prompt, _ in found} <= {counts[0] for _, _, counts in answers}
    result = recording.report()
    assert (result["complete"], result["notes"]) == (True, [])
    assert "graph" not in result["phases"]
    assert_adds_up(result)
    return result


def assert_replies_stay_the_same(pid, trace, send, engine_pid=None):
    with under_load(lambda _: send()) as answers:
        attach_at_random_moments(pid, trace, engine_pid)
    assert len({reply for _, _, reply in answers}) == 1


@contextlib.contextmanager
def llama_server(llama, model, *options, env=None):
    port = free_port()
    command = [llama.folder / "llama-server", "-m", model(), "-t", 1, "-ngl", 0, "-c", 4096]
    address = ("--host", "127.0.0.1", "--port", port)
    with started([*command, *address, *options], stderr=subprocess.DEVNULL, env=env) as server:
        wait_until(lambda: is_ready(port))
        yield server.pid, lambda body: json.load(request(port, "/completion", body))


def test_llama_server_counts(llama, model, trace):
    with llama_server(llama, model, "-np", 2) as (pid, ask):

        def send(number):
            prompt = [1, *range(300, 304 + number % 50)]
            timings = ask(completion(prompt, 30 + number % 37, cache_prompt=False))["timings"]
            return timings["prompt_n"], timings["predicted_n"]

        for _ in range(2):
            result = assert_whole_requests_agree(pid, trace, send, clients=2)
            assert result["segments"][0]["model"]["layers"] == LAYERS["tiny"]
            assert kernel_count(result, op="MUL_MAT") > 0


def test_a_cached_prompt_on_an_idle_server_is_a_request(recent_llama, model, trace):
    with llama_server(recent_llama, model, "-np", 1) as (pid, ask):
        ask(completion([1, 300, 301, 302], 2))
        with attached(pid, trace, "--level", "phase") as recording:
            time.sleep(1)  # the server has to be idle for a moment
            timings = ask(completion([1, 300, 301, 302], 5))["timings"]
    (row,) = recording.rows("request")
    assert (row["reused_tokens"], row["prompt_tokens"], row["generated_tokens"]) == (3, 1, 5)
    assert timings["prompt_n"] == 1


def test_one_recordings_overhead_does_not_limit_the_next(recent_llama, model, trace):
    with llama_server(recent_llama, model, "-np", 1) as (pid, ask):
        # Each prompt has a new size, and the first three take all that 0.1% allows for long.
        with attached(pid, trace, "--max-overhead", 0.1) as limited:
            for length in range(2, 8):
                ask(completion([1, *range(300, 300 + length)], 1, cache_prompt=False))
        assert limited.report()["phases"]["prefill"]["timed_count"] < 6
        with attached(pid, trace) as usual:
            ask(completion([1, *range(300, 320)], 4, cache_prompt=False))
        assert usual.report()["phases"]["decode"]["timed_count"] > 0


def test_llama_server_replies(recent_llama, model, trace):
    body = completion([1, 300, 301], 40, temperature=0, cache_prompt=False)
    with llama_server(recent_llama, model, "-np", 1, "--cache-ram", 0) as (pid, ask):
        assert_replies_stay_the_same(pid, trace, lambda: ask(body)["content"])


@pytest.mark.parametrize("runner", RUNNERS)
def test_ollama_counts(prefix, home, trace, runner):  # noqa: F811
    with running([prefix / "bin/ollama", "serve"], home, runner, quiet=True) as server:

        def send(number):
            answer = generate(
                server, "x" * (number % 20) + f"{number % 7} is", 8 + 2 * (number % 7)
            )
            return answer["prompt_eval_count"], answer["eval_count"]

        # An answer's last token is not evaluated, except mostly by the Go engine.
        def as_ollama_counts(row):
            decoded = row["generated_tokens"]
            last = decoded % 2 if runner == "Go" else 1
            return row["reused_tokens"] + row["prompt_tokens"], decoded + last

        assert_whole_requests_agree(server.process.pid, trace, send, counts_in=as_ollama_counts)
        server.stop()


def test_ollama_replies(prefix, home, trace):  # noqa: F811
    with running([prefix / "bin/ollama", "serve"], home, "Go", quiet=True) as server:
        pid = server.process.pid
        generate(server, "Why?", 12)
        (runner,) = children(pid)
        assert_replies_stay_the_same(
            pid, trace, lambda: generate(server, "Why?", 12)["response"], runner
        )
        server.stop()


@pytest.fixture(scope="module")
def python_loop(torch_python):
    with started([torch_python, SOURCES / "pytorch/generate_loop.py"]) as process:

        def ask(length, count):
            print(length, count, file=process.stdin, flush=True)
            return process.stdout.readline()

        yield process.pid, ask
        assert process.communicate()[0] == "restored\n"


def test_generate_counts(python_loop, trace):
    pid, ask = python_loop

    def send(number):
        length = 3 + number % 13
        return length, len(ask(length, 10 + number % 17).split())

    for _ in range(2):
        result = assert_whole_requests_agree(pid, trace, send)
        decodes = result["phases"]["decode"]["count"]
        assert kernel_count(result, phase="decode", name="aten::embedding") == decodes


def test_a_generate_that_began_just_before_is_no_request(python_loop, trace):
    pid, ask = python_loop
    assert ask(5, -12) == "waiting\n"
    with attached(pid, trace) as recording:
        assert len(ask(0, 0).split()) == 12
        ask(6, 13)
    assert [counts_in(row) for row in recording.rows("request")] == [(6, 13)]


def test_generate_replies(python_loop, trace):
    pid, ask = python_loop
    assert_replies_stay_the_same(pid, trace, lambda: ask(5, 20))


def test_ops_that_outlast_a_killed_recorder_are_no_loss_of_the_next(python_loop, trace):
    """After an arrival in mid-answer, the ops are in no phase that would mark them as earlier."""
    pid, ask = python_loop
    with under_load(lambda _: ask(5, 60)):
        for step in range(10):
            kill_after(0.04 + step / 100, attach_command(pid, trace, "--level", "kernel"))
            assert attach(pid, trace, "--level", "phase", seconds=0.02).report()["losses"] == []


@pytest.fixture
def python_binding(llama_python, model):
    script = """if True:
        import sys, llama_cpp
        engine = llama_cpp.Llama(sys.argv[1], n_threads=1, n_threads_batch=1, verbose=False)
        for line in sys.stdin:
            length, count = map(int, line.split())
            engine.reset()
            made = engine.generate([1, *range(300, 299 + length)], temp=0)
            print(len(list(zip(range(count), made))), flush=True)
    """
    with started([llama_python, "-c", script, model()]) as process:

        def send(number):
            length = 3 + number % 13
            print(length, 10 + number % 17, file=process.stdin, flush=True)
            return length, int(process.stdout.readline())

        yield process.pid, send


def test_llama_cpp_python(python_binding, trace):
    pid, send = python_binding
    assert_whole_requests_agree(pid, trace, send)


def test_the_last_token_before_an_idle_time_counts(python_binding, trace):
    pid, send = python_binding
    send(0)
    with attached(pid, trace) as recording:
        counts = send(1)
    assert list(map(counts_in, recording.rows("request"))) == [counts]
